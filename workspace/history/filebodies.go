package history

import (
	"context"
	"strings"

	"github.com/kamaji/kamaji/events"
)

// Bodies holds the content of files as events carry it, with secrets masked.
type Bodies struct {
	bodies map[string]events.FileBody
	blob   func(ctx context.Context, hash string) ([]byte, error)

	bundleHash string // the last blob that was read, which the next file may share
	bundle     []byte
}

// NewBodies takes a way to load the blobs that the events refer to.
func NewBodies(blob func(ctx context.Context, hash string) ([]byte, error)) *Bodies {
	return &Bodies{bodies: map[string]events.FileBody{}, blob: blob}
}

// Add takes in those of an event.
func (b *Bodies) Add(event events.Event) {
	var files events.FileHistory
	switch data := event.Data.(type) {
	case events.ToolFinished:
		files = data.FileHistory
	case events.FilesChanged:
		files = data.FileHistory
	case events.FilesUndone:
		files = data.FileHistory
	case events.FilesRedone:
		files = data.FileHistory
	}
	for _, body := range files.Bodies {
		b.bodies[body.Of] = body
	}
}

// Content fails if no event has carried it.
func (b *Bodies) Content(ctx context.Context, hash string) (string, error) {
	var content strings.Builder
	parts := maxParts
	err := b.join(ctx, &content, hash, &parts)
	return content.String(), err
}

// An imported body may list itself, or one part a great many times.
const (
	maxParts  = 1 << 13
	maxJoined = 8 * events.MaxFileBody // masks make content longer
)

func (b *Bodies) join(ctx context.Context, content *strings.Builder, hash string, partsLeft *int) error {
	body, recorded := b.bodies[hash]
	*partsLeft--
	if !recorded || *partsLeft < 0 || content.Len() > maxJoined {
		return errNoContent
	}
	for _, part := range body.Parts {
		if err := b.join(ctx, content, part, partsLeft); err != nil {
			return err
		}
	}
	if body.Blob.Hash == "" {
		content.WriteString(body.Text + string(body.Data))
		return nil
	}
	if body.Blob.Hash != b.bundleHash {
		bundle, err := b.blob(ctx, body.Blob.Hash)
		if err != nil {
			return err
		}
		b.bundleHash, b.bundle = body.Blob.Hash, bundle
	}
	if body.Offset < 0 || body.Length < 0 || body.Length > len(b.bundle)-body.Offset {
		return errNoContent
	}
	content.Write(b.bundle[body.Offset : body.Offset+body.Length])
	return nil
}
