package toolworkers_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/tooldoc"
)

var rewriteReference = flag.Bool("write-reference", false, "rewrite docs/tools.md from the registry")

func TestTheReferenceIsCurrent(t *testing.T) {
	const page, seam = "../docs/tools.md", "<!-- The rest is generated: go test ./toolworkers -run Reference -write-reference -->\n"
	written, err := os.ReadFile(page)
	kt.Must(t, err)
	reference, err := tooldoc.Reference(registered(kt.NewSite(t).Start(app.Services{})))
	kt.Must(t, err)
	manual, generated, _ := strings.Cut(strings.ReplaceAll(string(written), "\r\n", "\n"), seam)
	switch {
	case *rewriteReference:
		kt.Must(t, os.WriteFile(page, []byte(manual+seam+reference), 0o644))
	case generated != reference:
		t.Error("docs/tools.md is stale; regenerate it with: go test ./toolworkers -run Reference -write-reference")
	}
}
