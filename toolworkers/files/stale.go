package files

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

func plannedFor(call *tool.Call, path string) (events.Edit, bool) {
	at := slices.IndexFunc(call.Planned, func(edit events.Edit) bool { return edit.Path == path })
	if at < 0 {
		return events.Edit{}, false
	}
	return call.Planned[at], true
}

// requireKnown refuses to destroy content that the agent, or whoever approved the
// call, has not seen. A deletion is explicit, so it needs no read.
func (sf *seenFiles) requireKnown(call *tool.Call, next *draft, mayRead func(path string) bool) error {
	old := next.old
	nothingLost := len(old.content) == 0 || next.afterHash() == old.version
	if nothingLost || next.action != overwriting && next.action != deleting {
		return nil
	}
	known, seen := call.Seen[old.path]
	since := "you last read it"
	if !seen && next.action == overwriting && !call.Scripted {
		return contentFree(fmt.Errorf("not written: %s exists, and you have not read it. "+
			"View it first, or use replace_in_file, or choose another name", old.name()))
	}
	if !seen || next.moved { // a move keeps the content, so only the approved version matters
		planned, found := plannedFor(call, old.path)
		known, seen, since = planned.Before, found, "this call was planned"
	}
	if !seen || known == old.version {
		return nil
	}
	if old.large { // the agent may know it by its hash, having written it
		if hash, _ := workspace.Hash(call.Workspace, old.path); hash == known {
			return nil
		}
	}
	what := fmt.Sprintf("It was modified at %s, and now has %d bytes.", modified(old.info), old.info.Size)
	if content, cached := sf.find(known); cached && !old.large && old.encoding.IsText() && mayRead(old.path) {
		before, _, _ := textfile.DecodeAs(content, old.encoding)
		diff := workspace.Diff(old.name(), []byte(before), []byte(old.text))
		what += "\n" + text.Clip(call.Secrets.Mask(strings.ToValidUTF8(diff, "\ufffd")), maxDiffShown)
	}
	return fmt.Errorf("not written: %s has changed since %s. View it again and keep that change, or use replace_in_file. %s",
		old.name(), since, what)
}

const maxCachedSize, maxCachedFiles, maxCacheBytes = 256 << 10, 256, 4 << 20

// seenFiles caches the content that agents last saw. The ledger has only hashes, which
// are enough to refuse a stale overwrite; the content lets the refusal show a diff.
type seenFiles struct {
	mu    sync.Mutex
	files []cachedFile // oldest first
	bytes int
}

type cachedFile struct {
	hash    string
	content []byte
}

// remember caches content and returns its hash.
func (sf *seenFiles) remember(content []byte) string {
	hash := events.ContentHash(content)
	if _, cached := sf.find(hash); cached || len(content) > maxCachedSize {
		return hash
	}
	sf.mu.Lock()
	defer sf.mu.Unlock()
	sf.files = append(sf.files, cachedFile{hash, content})
	sf.bytes += len(content)
	for len(sf.files) > maxCachedFiles || sf.bytes > maxCacheBytes {
		sf.bytes -= len(sf.files[0].content)
		sf.files = slices.Delete(sf.files, 0, 1)
	}
	return hash
}

func (sf *seenFiles) find(hash string) ([]byte, bool) {
	sf.mu.Lock()
	defer sf.mu.Unlock()
	for _, c := range sf.files {
		if c.hash == hash {
			return c.content, true
		}
	}
	return nil, false
}

// versionStamp replaces the hash of a file above maxInMemory, which is too slow to compute for every page.
func versionStamp(info workspace.Info) string { return fmt.Sprintf("%d@%d", info.Size, info.ModTime) }
