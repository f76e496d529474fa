package events

import (
	"crypto/sha256"
	"encoding/hex"
)

// Blob refers to a body that the ledger stores once, beside the events.
type Blob struct {
	Hash string `json:"hash"`
	Size int64  `json:"size"`
}

// Image is a picture that a user attached or a tool returned.
type Image struct {
	Name      string `json:"name,omitempty"`
	MediaType string `json:"media_type"`
	Blob      Blob   `json:"blob"`
}

// ContentHash identifies a body or a file's content: its SHA-256, in hex.
func ContentHash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// OutputIDLength is the length of a [ToolFinished.OutputID].
const OutputIDLength = 12

// OutputID names the whole output and its images by their content. The read_output tool takes it.
func (f ToolFinished) OutputID() string {
	hash := f.Full.Hash
	if len(hash) < OutputIDLength {
		content := []byte(f.Output)
		for _, image := range f.Images {
			content = append(content, image.Blob.Hash...)
		}
		hash = ContentHash(content)
	}
	return hash[:OutputIDLength]
}

// BlobsOf lists the stored bodies that a payload refers to. Export, import,
// verify and forget know of no others, so a payload that holds a [Blob] must
// have a Blobs method that returns it.
func BlobsOf(data Payload) []Blob {
	if referrer, ok := data.(interface{ Blobs() []Blob }); ok {
		return referrer.Blobs()
	}
	return nil
}

// Blobs lists the attached images.
func (m UserMessage) Blobs() []Blob { return imageBlobs(m.Images) }

// Blobs lists the whole output, the images and the contents of changed files.
func (f ToolFinished) Blobs() []Blob {
	blobs := append(imageBlobs(f.Images), f.FileHistory.Blobs()...)
	if f.Full.Hash != "" {
		blobs = append(blobs, f.Full)
	}
	return blobs
}

// Blobs lists the contents of changed files that are not in the event itself.
func (h FileHistory) Blobs() []Blob {
	var blobs []Blob
	listed := map[Blob]bool{}
	for _, body := range h.Bodies {
		if body.Blob.Hash != "" && !listed[body.Blob] {
			blobs = append(blobs, body.Blob)
			listed[body.Blob] = true
		}
	}
	return blobs
}

func imageBlobs(images []Image) []Blob {
	var blobs []Blob
	for _, image := range images {
		blobs = append(blobs, image.Blob)
	}
	return blobs
}
