package ledger

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// fataler is what testing and rapid have in common.
type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openIn(dir string) (*Ledger, error) {
	b, err := bus.Open(filepath.Join(dir, "bus"))
	if err != nil {
		return nil, err
	}
	l, err := Open(context.Background(), b, Options{Dir: filepath.Join(dir, "ledger")})
	if err != nil {
		b.Close()
	}
	return l, err
}

// home is a state folder with a ledger open on it.
type home struct {
	*Ledger
	t    testing.TB
	path string
}

func newHome(t testing.TB) *home { return homeAt(t, t.TempDir()) }

func homeAt(t testing.TB, dir string) *home {
	t.Helper()
	l, err := openIn(dir)
	must(t, err)
	h := &home{Ledger: l, t: t, path: dir}
	t.Cleanup(func() { h.bus.Close() })
	return h
}

// offline runs change while no server has the store.
func (h *home) offline(change func()) {
	h.t.Helper()
	h.bus.Close()
	change()
	l, err := openIn(h.path)
	must(h.t, err)
	h.Ledger = l
}

// add commits each payload by itself.
func (h *home) add(root, session string, payloads ...events.Payload) {
	h.t.Helper()
	w, err := h.Claim(h.t.Context(), root, session, func(Commit) {})
	must(h.t, err)
	defer w.Close()
	for _, data := range payloads {
		_, err := w.Stage("kamaji", data)
		must(h.t, err)
		_, err = w.Commit(h.t.Context())
		must(h.t, err)
	}
}

var started = events.SessionStarted{Workspace: "/project", Kind: events.KindChat}

func userMessages(texts ...string) []events.Payload {
	var payloads []events.Payload
	for _, text := range texts {
		payloads = append(payloads, events.UserMessage{Text: text})
	}
	return payloads
}

// session records a new session, in which the n-th text is event n+1.
func (h *home) session(texts ...string) string {
	h.t.Helper()
	id := uuid.NewString()
	h.add(id, id, slices.Insert(userMessages(texts...), 0, events.Payload(started))...)
	return id
}

func (h *home) child(root string, texts ...string) string {
	h.t.Helper()
	id, start := uuid.NewString(), started
	start.Parent, start.Root = root, root
	h.add(root, id, slices.Insert(userMessages(texts...), 0, events.Payload(start))...)
	return id
}

// output adds a result whose whole output is a body.
func (h *home) output(session, body string) events.Blob {
	h.t.Helper()
	blob, err := h.PutBlob(h.t.Context(), []byte(body))
	must(h.t, err)
	h.add(session, session, events.ToolFinished{Call: "c", Tool: "shell", Status: events.StatusOK, Full: blob})
	return blob
}

func (h *home) wantTexts(session string, want ...string) {
	h.t.Helper()
	recorded, err := h.Events(h.t.Context(), Session(session))
	must(h.t, err)
	var got []string
	for _, event := range recorded {
		if message, ok := event.Data.(events.UserMessage); ok {
			got = append(got, message.Text)
		}
	}
	if !slices.Equal(got, want) {
		h.t.Fatalf("the session says %.60q, want %.60q", got, want)
	}
}

func (h *home) verify() Report {
	h.t.Helper()
	report, err := h.Verify(h.t.Context(), All())
	must(h.t, err)
	return report
}

func wantDamage(t testing.TB, report Report, session string, seq uint64, problem string) {
	t.Helper()
	if len(report.Damage) != 1 || report.Damage[0].Session != session || report.Damage[0].Seq != seq ||
		!strings.Contains(report.Damage[0].Problem, problem) {
		t.Fatalf("found %v, want only event %d of %s: %s", report.Err(), seq, session, problem)
	}
}

func wantError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func (h *home) export(scope Filter) []byte {
	h.t.Helper()
	var file bytes.Buffer
	report, err := h.Export(h.t.Context(), scope, &file)
	must(h.t, errors.Join(err, report.Err()))
	return file.Bytes()
}

func (h *home) load(file []byte) Imported {
	h.t.Helper()
	done, err := h.Import(h.t.Context(), bytes.NewReader(file))
	must(h.t, err)
	return done
}

func (h *home) forget(roots ...string) {
	h.t.Helper()
	must(h.t, h.Forget(h.t.Context(), roots, func([]string) error { return nil }))
}

func (h *home) ids() []string {
	h.t.Helper()
	list, err := h.Sessions(h.t.Context())
	must(h.t, err)
	var ids []string
	for _, summary := range list {
		ids = append(ids, summary.ID)
	}
	return ids
}

// holders lists the files that hold a text.
func (h *home) holders(text string) []string {
	var paths []string
	_ = filepath.WalkDir(h.path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}

// edit rewrites each block that holds a text. at is where it first occurs.
func (h *home) edit(text string, change func(block []byte, at int) []byte) {
	h.t.Helper()
	blocks := slices.DeleteFunc(h.holders(text), func(path string) bool { return filepath.Ext(path) != ".blk" })
	if len(blocks) == 0 {
		h.t.Fatalf("no block holds %q", text)
	}
	for _, path := range blocks {
		block, err := os.ReadFile(path)
		must(h.t, err)
		must(h.t, os.WriteFile(path, change(block, bytes.Index(block, []byte(text))), 0o600))
	}
}

func flipBit(block []byte, at int) []byte {
	block[at] ^= 1
	return block
}

// recordStart finds the record that an offset of a block lies in.
func recordStart(block []byte, at int) int {
	const beforeSubject = 22
	return bytes.LastIndex(block[:at], []byte(subjectPrefix)) - beforeSubject
}

func (h *home) streamFile(names ...string) string {
	return filepath.Join(append([]string{h.path, "bus", "jetstream", "$G", "streams", streamName}, names...)...)
}
