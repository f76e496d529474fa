// Package attach stores the images that a user adds to a message.
package attach

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace"
)

// MediaType returns the type of an image that [Fit] reads, from its first bytes. It
// is "" for any other content.
func MediaType(head []byte) string {
	if kind := http.DetectContentType(head); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp"}, kind) {
		return kind
	}
	return ""
}

// Images stores image files in the ledger, scaled to fit.
func Images(ctx context.Context, l *ledger.Ledger, paths []string) ([]events.Image, error) {
	var images []events.Image
	for _, path := range paths {
		folder, name := filepath.Split(path)
		content, err := userfile.ReadBytes(folder+workspace.RealName(folder+".", name), MaxFileSize)
		if err != nil {
			return nil, bus.Invalid("cannot attach the image: %w", err)
		}
		picture, err := Fit(content)
		if err != nil {
			return nil, bus.Invalid("cannot attach %s: %w", path, err)
		}
		blob, err := l.PutBlob(ctx, picture.Data)
		if err != nil {
			return nil, err
		}
		images = append(images, events.Image{Name: filepath.Base(path), MediaType: picture.MediaType, Blob: blob})
	}
	return images, nil
}
