package ledger

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus/disktest"
	"github.com/kamaji/kamaji/events"
)

func TestAFullDiskIsNamedAndLeftBehind(t *testing.T) {
	disktest.Run(t, func(disk disktest.Disk) {
		h := homeAt(t, filepath.Join(disk.Path, "state"))
		client, id := homeAt(t, h.path), h.session("before")
		want := []string{"before"}
		for _, writer := range []*home{client, h} {
			w, err := writer.Claim(t.Context(), id, id, func(Commit) {})
			must(t, err)
			disk.Fill()
			_, err = w.Stage("kamaji", events.UserMessage{Text: strings.Repeat("refused ", 10_000)})
			must(t, err)
			_, err = w.Commit(t.Context())
			wantError(t, err, "is full")
			w.Close()
			_, err = openIn(h.path)
			wantError(t, err, "free some room")

			disk.Free()
			writer.add(id, id, userMessages("after")...)
			want = append(want, "after")
			writer.wantTexts(id, want...)
			must(t, writer.verify().Err())
		}
	})
}
