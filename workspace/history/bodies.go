package history

import (
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/pathglob"
	"github.com/kamaji/kamaji/internal/secrets"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

const (
	// Small files travel inside their event, and so cost no synced write of their own.
	maxInlineFile  = 16 << 10
	maxInlineTotal = 64 << 10
	// Small files beyond that share blobs, so that a thousand cost one write.
	bundleSize = 4 << 20
)

// addBodies adds the content that the changes name, unless held says that the
// session has it, or it is withheld. A file whose content cannot be stored is named as left out.
func (s *site) addBodies(ctx context.Context, found *events.FileHistory, held func(hash string) bool) {
	var bundle []byte
	var bundled []events.FileBody
	failures, inline := map[string]error{}, 0
	flush := func() {
		blob, err := s.options.Ledger.PutBlob(ctx, bundle)
		for _, body := range bundled {
			if body.Blob, failures[body.Of] = blob, err; err == nil {
				found.Bodies = append(found.Bodies, body)
			}
		}
		bundle, bundled = nil, nil
	}
	withheld := withheldHashes(*found)
	for _, hash := range hashesOf(found.Changes) {
		if held(hash) || withheld[hash] {
			continue
		}
		content, err := s.Store.Content(snapshot.ParseHash(hash))
		content = []byte(s.options.Secrets.Mask(string(content)))
		switch small := len(content) <= maxInlineFile; {
		case err != nil:
			failures[hash] = err
		case small && inline+len(content) <= maxInlineTotal:
			inline += len(content)
			found.Bodies = append(found.Bodies, inlineBody(hash, content))
		case small:
			bundled = append(bundled, events.FileBody{Of: hash, Offset: len(bundle), Length: len(content)})
			if bundle = append(bundle, content...); len(bundle) >= bundleSize {
				flush()
			}
		default:
			body := events.FileBody{Of: hash, Length: len(content)}
			if body.Blob, failures[hash] = s.options.Ledger.PutBlob(ctx, content); failures[hash] == nil {
				found.Bodies = append(found.Bodies, body)
			}
		}
	}
	if len(bundled) > 0 {
		flush()
	}
	for _, change := range found.Changes {
		if err := errors.Join(failures[change.Before.Hash], failures[change.After.Hash]); err != nil && len(found.LeftOut) < maxLeftOut {
			found.LeftOut = append(found.LeftOut, events.LeftOut{Path: change.Path, Reason: "its content was not stored: " + err.Error()})
		}
	}
}

// withheldHashes returns the content of the withheld files, which stays withheld
// under another name, as after a move. Empty content is no secret.
func withheldHashes(files events.FileHistory) map[string]bool {
	hashes := map[string]bool{}
	for _, change := range files.Changes {
		if slices.Contains(files.Withheld, change.Path) {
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

// hashesOf lists each content that the changes name, once.
func hashesOf(changes []events.FileChange) []string {
	var hashes []string
	seen := map[string]bool{"": true}
	for _, change := range changes {
		for _, hash := range [...]string{change.Before.Hash, change.After.Hash} {
			if !seen[hash] {
				hashes, seen[hash] = append(hashes, hash), true
			}
		}
	}
	return hashes
}

var errNoContent = errors.New("its content is not on record")

var errWithheld = errors.New("the file is protected, so its content is kept only in the snapshots of the machine that changed it")

var errMasked = errors.New("its recorded content is damaged, or holds a secret that is neither in this machine's snapshots nor in the environment")

// library finds content by its hash: in what it was given, in the bodies of
// events, or in a locked store.
type library struct {
	*History
	bodies map[string]events.FileBody
	store  *snapshot.Store // may be nil
	given  map[string]string
	// withheld holds the hashes of the content that may be restored, and not shown or recorded.
	withheld map[string]bool

	bundleHash string // the last blob that was read, which the next file may share
	bundle     []byte
}

func (h *History) newLibrary() *library {
	return &library{History: h, bodies: map[string]events.FileBody{}, given: map[string]string{}, withheld: map[string]bool{}}
}

// library reads from the site's store too, so the site must stay locked.
func (s *site) library(shelves *library) *library {
	if shelves == nil {
		shelves = s.newLibrary()
	}
	shelves.store = s.Store
	return shelves
}

func (l *library) give(content string) (hash string) {
	hash = events.ContentHash([]byte(content))
	l.given[hash] = content
	return hash
}

// exact returns the very content with a hash, and never a mask in place of a secret.
func (l *library) exact(ctx context.Context, hash string) (string, error) {
	content, err := l.stored(ctx, hash)
	if err != nil || hash == "" || events.ContentHash([]byte(content)) == hash {
		return content, err
	}
	if l.store != nil {
		if kept, err := l.store.Content(snapshot.ParseHash(hash)); err == nil && events.ContentHash(kept) == hash {
			return string(kept), nil
		}
	}
	if content = l.options.Secrets.Unmask(content); events.ContentHash([]byte(content)) != hash {
		return "", errMasked
	}
	return content, nil
}

// shown returns content that is fit to be shown, with secrets masked.
func (l *library) shown(ctx context.Context, hash string) (string, error) {
	if l.isWithheld(hash) {
		return "", errWithheld
	}
	content, err := l.stored(ctx, hash)
	return l.options.Secrets.Mask(content), err
}

// isWithheld is false for content that another call was allowed to record.
func (l *library) isWithheld(hash string) bool {
	_, recorded := l.bodies[hash]
	return l.withheld[hash] && !recorded
}

// withheldAmong lists the changes of an undo or a merge that are to or from withheld
// content, or are to a secret file, which may hold more than any call has seen.
func (l *library) withheldAmong(root string, changes []events.FileChange) (paths []string) {
	secret := pathglob.New(root, secrets.FilePatterns()...)
	for _, change := range changes {
		if l.isWithheld(change.Before.Hash) || l.isWithheld(change.After.Hash) || secret.Covers(change.Path) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

func (l *library) stored(ctx context.Context, hash string) (string, error) {
	if content, given := l.given[hash]; given || hash == "" {
		return content, nil
	}
	body, recorded := l.bodies[hash]
	if !recorded && l.store != nil {
		if content, err := l.store.Content(snapshot.ParseHash(hash)); err == nil {
			return string(content), nil
		}
	}
	switch {
	case !recorded && l.withheld[hash]:
		return "", errWithheld
	case !recorded:
		return "", errNoContent
	case body.Blob.Hash == "":
		return body.Text + string(body.Data), nil
	case body.Blob.Hash != l.bundleHash:
		bundle, err := l.options.Ledger.Blob(ctx, body.Blob.Hash)
		if err != nil {
			return "", err
		}
		l.bundleHash, l.bundle = body.Blob.Hash, bundle
	}
	if body.Offset < 0 || body.Length < 0 || body.Length > len(l.bundle)-body.Offset {
		return "", errNoContent
	}
	return string(l.bundle[body.Offset : body.Offset+body.Length]), nil
}
