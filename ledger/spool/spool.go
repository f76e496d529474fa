// Package spool keeps a running call's output: in memory for its result, on disk
// for a resume after a crash, and live for whoever watches.
package spool

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const (
	// Output beyond twice this size loses its middle.
	keptAtEachEnd = 8 << 20
	// Live output is sent at most this often, and only its last maxLive bytes.
	liveInterval = 40 * time.Millisecond
	maxLive      = 8 << 10
)

// Folder holds the spool files. They are not synced: they must survive a process crash,
// but a power cut may lose them, since they are only a hint to the model.
type Folder string

func (f Folder) path(session, call string) string {
	return filepath.Join(string(f), url.PathEscape(session+"."+call))
}

// Read returns what a call had written when its process ended.
func (f Folder) Read(session, call string) string {
	content, _ := os.ReadFile(f.path(session, call)) // there is no file until there is output
	return text.Clean(string(content))
}

// Remove deletes a call's file.
func (f Folder) Remove(session, call string) { _ = os.Remove(f.path(session, call)) }

// Open starts a call's output. live is called from another goroutine.
func (f Folder) Open(session, call string, keys secrets.Set, live func(string)) *Output {
	return &Output{path: f.path(session, call), secrets: keys, live: live}
}

// Output is one call's output, as clean text with secrets masked.
type Output struct {
	path    string
	secrets secrets.Set
	live    func(string)

	mu          sync.Mutex
	cleaner     text.Cleaner
	pending     string // what may be the start of a secret
	head        []byte
	dropped     int
	tail        []byte
	file        *os.File
	unpublished string
	timer       *time.Timer
	closed      bool
}

// Write never fails: a full disk must not make a command fail in a new way.
func (o *Output) Write(piece []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return len(piece), nil
	}
	clean := o.secrets.Mask(o.pending + o.cleaner.Clean(piece))
	safe := len(clean) - o.secrets.Unfinished(clean)
	clean, o.pending = clean[:safe], clean[safe:]
	if clean != "" {
		o.store(clean)
		o.publish(clean)
	}
	return len(piece), nil
}

func (o *Output) store(clean string) {
	if o.file == nil && os.MkdirAll(filepath.Dir(o.path), 0o700) == nil {
		o.file, _ = os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	}
	_, _ = o.file.WriteString(clean)
	if len(o.head) < keptAtEachEnd {
		o.head = append(o.head, clean...)
		return
	}
	o.tail = append(o.tail, clean...)
	if len(o.tail) > 2*keptAtEachEnd {
		kept := text.Tail(string(o.tail), keptAtEachEnd)
		o.dropped += len(o.tail) - len(kept)
		o.tail = append(o.tail[:0], kept...)
		_ = o.file.Truncate(int64(len(o.head)))
		_, _ = o.file.WriteString(o.droppedNote() + kept)
	}
}

func (o *Output) droppedNote() string {
	if o.dropped == 0 {
		return ""
	}
	return fmt.Sprintf("\n[... %d bytes were not kept ...]\n", o.dropped)
}

func (o *Output) publish(clean string) {
	o.unpublished = text.Tail(o.unpublished+text.Tail(clean, maxLive), maxLive)
	if o.timer != nil {
		return
	}
	o.timer = time.AfterFunc(liveInterval, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if !o.closed {
			o.live(o.unpublished)
		}
		o.unpublished, o.timer = "", nil
	})
}

// Text returns the output so far.
func (o *Output) Text() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	cleaner := o.cleaner
	return string(o.head) + o.droppedNote() + string(o.tail) + o.pending + cleaner.Flush()
}

// Close drops all later writes. The file stays until it is removed.
func (o *Output) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed, o.head, o.tail = true, nil, nil
	_ = o.file.Close()
}
