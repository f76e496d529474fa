package agents_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

func TestATaskDoesNotWriteThroughALinkedDependency(t *testing.T) {
	t.Parallel()
	k := sandboxedSite(t).Start((&recordingModel{script: obey}).services())
	k.Put(".gitignore", "node_modules\n")
	k.Put("node_modules/big", "")
	kamajitest.Must(t, os.Truncate(k.Path("node_modules/big"), events.MaxFileBody+1))
	w := isolate(k, "printf x >> node_modules/big; wc -c < node_modules/big > size", "")
	w.accept(client.AcceptRequest{}, nil)
	equal(t, "the size in the copy", k.Get("size"), fmt.Sprintln(events.MaxFileBody+2))
	equal(t, "the size of the user's file", len(k.Get("node_modules/big")), events.MaxFileBody+1)
}
