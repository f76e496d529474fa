package history

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

const (
	// Small files travel inside their event, and so cost no synced write of their own.
	maxInlineFile  = 16 << 10
	maxInlineTotal = 64 << 10
	// Small files beyond that share blobs, so that a thousand cost one write.
	bundleSize = 4 << 20
)

// addBodies adds the content that the changes name, unless held says that the session
// has it, or it is withheld or large. A file whose content cannot be stored is named as left out.
func (s *site) addBodies(ctx context.Context, found *events.FileHistory, held func(hash string) bool) {
	w := bodyWriter{site: s, ctx: ctx, held: held, room: s.Store.Room(), added: map[string]bool{}, failures: map[string]error{}}
	withheld := withheldHashes(*found)
	for _, change := range found.Changes {
		// A file that comes or goes costs its own size anyway, and fewer writes if it is whole.
		modified := change.Before.Hash != "" && change.After.Hash != ""
		for _, state := range [...]events.FileState{change.Before, change.After} {
			if state.Hash != "" && !state.Large && !withheld[state.Hash] && w.isNew(state.Hash) {
				w.failures[state.Hash] = w.addFile(state.Hash, modified)
			}
		}
	}
	w.flush()
	found.Bodies = append(found.Bodies, w.bodies...)
	for _, change := range found.Changes {
		if err := cmp.Or(w.failures[change.Before.Hash], w.failures[change.After.Hash]); err != nil && len(found.LeftOut) < maxLeftOut {
			left := events.LeftOut{Path: change.Path, Reason: notStored + err.Error(), Kind: events.LeftOutNotStored}
			found.LeftOut = append(found.LeftOut, left)
		}
	}
}

// bodyWriter makes the bodies of one event. It adds a body only after all its parts.
type bodyWriter struct {
	*site
	ctx      context.Context
	held     func(hash string) bool
	bodies   []events.FileBody
	added    map[string]bool
	failures map[string]error // by the hash of a file
	inline   int
	room     snapshot.Room // at the start

	bundle  []byte
	bundled []events.FileBody
}

func (w *bodyWriter) isNew(hash string) bool { return !w.added[hash] && !w.held(hash) }

func (w *bodyWriter) add(body events.FileBody) {
	w.bodies, w.added[body.Of] = append(w.bodies, body), true
}

func (w *bodyWriter) addFile(hash string, inParts bool) error {
	exact, err := w.content(w.ctx, hash)
	if err != nil {
		return err
	}
	// Masking comes first, since a cut may fall inside a secret.
	switch content := w.options.Secrets.Mask(exact); {
	case len(content) > snapshot.MaxChunk && inParts:
		parts, err := snapshot.Split(strings.NewReader(content), w)
		if err != nil {
			return err
		}
		return w.List(snapshot.ParseHash(hash), parts)
	case len(content) > maxInlineFile:
		return w.addBlob(hash, []byte(content))
	case w.inline+len(content) <= maxInlineTotal:
		w.inline += len(content)
		w.add(inlineBody(hash, []byte(content)))
	default:
		if len(w.bundle) >= bundleSize || !w.room.Fits(int64(len(w.bundle)+len(content))) {
			w.flush()
		}
		w.bundled, w.added[hash] = append(w.bundled, events.FileBody{Of: hash, Offset: len(w.bundle), Length: len(content)}), true
		w.bundle = append(w.bundle, content...)
	}
	return nil
}

// Chunk gives each a blob of its own, which the ledger then stores once for all sessions.
func (w *bodyWriter) Chunk(hash snapshot.Hash, content []byte) error {
	if !w.isNew(hash.String()) {
		return nil
	}
	return w.addBlob(hash.String(), content)
}

func (w *bodyWriter) List(hash snapshot.Hash, parts []snapshot.Hash) error {
	if body := (events.FileBody{Of: hash.String()}); w.isNew(body.Of) {
		for _, part := range parts {
			body.Parts = append(body.Parts, part.String())
		}
		w.add(body)
	}
	return nil
}

func (w *bodyWriter) addBlob(hash string, content []byte) error {
	blob, err := w.putBlob(content)
	if err == nil {
		w.add(events.FileBody{Of: hash, Blob: blob, Length: len(content)})
	}
	return err
}

// putBlob leaves the room that the events themselves need.
func (w *bodyWriter) putBlob(content []byte) (events.Blob, error) {
	if !w.Store.Room().Fits(int64(len(content))) {
		return events.Blob{}, snapshot.ErrNoRoom
	}
	return w.options.Ledger.PutBlob(w.ctx, content)
}

func (w *bodyWriter) flush() {
	if len(w.bundled) == 0 {
		return
	}
	blob, err := w.putBlob(w.bundle)
	for _, body := range w.bundled {
		body.Blob, w.failures[body.Of] = blob, err
		if err == nil {
			w.add(body)
		}
	}
	w.bundle, w.bundled = nil, nil
}

// withheldHashes returns the content of the withheld files, which stays withheld
// under another name, as after a move. Empty content is no secret.
func withheldHashes(files events.FileHistory) map[string]bool {
	hashes := map[string]bool{}
	withheld := slices.Sorted(slices.Values(files.Withheld))
	for _, change := range files.Changes {
		if _, listed := slices.BinarySearch(withheld, change.Path); listed {
			hashes[change.Before.Hash], hashes[change.After.Hash] = true, true
		}
	}
	delete(hashes, "")
	delete(hashes, events.ContentHash(nil))
	return hashes
}

func inlineBody(hash string, content []byte) events.FileBody {
	if utf8.Valid(content) {
		return events.FileBody{Of: hash, Text: string(content)}
	}
	return events.FileBody{Of: hash, Data: content}
}
