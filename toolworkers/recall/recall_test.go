package recall_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/ledger/memory"
	"github.com/kamaji/kamaji/models/scripted"
)

func wantFound(t *testing.T, result events.ToolFinished, text string, want bool) {
	t.Helper()
	if result.Status != events.StatusOK || strings.Contains(result.Output, text) != want {
		t.Fatalf("want %q found: %v; got %s:\n%s", text, want, result.Status, result.Output)
	}
}

func TestRecallKeepsToItsWorkspaceAndForgets(t *testing.T) {
	site := kamajitest.NewSite(t)
	elsewhere := *site
	elsewhere.Workspace = filepath.Dir(site.Workspace) + "/user"
	elsewhere.Play(scripted.Say("The staging port is 11111.")).Run("which port?")
	k := site.Play(scripted.Say("The staging port is 48213."))
	id, _ := k.Run("which port?")

	found := k.Tool("recall", "staging port")
	wantFound(t, found, "48213", true)
	wantFound(t, found, "11111", false)
	kamajitest.Must(t, k.Forget(t.Context(), []ledger.Family{{Root: id}}))
	wantFound(t, k.Tool("recall", "staging port"), "Nothing recorded", true)
	if result := k.Tool("recall", "?!"); result.Status != events.StatusError || !strings.Contains(result.Output, "no word") {
		t.Fatalf("%+v", result)
	}
}

func TestOfItsOwnSessionAnAgentFindsWhatWasCompacted(t *testing.T) {
	k := kamajitest.NewSite(t).Play()
	id := k.NewSession().ID
	record := func(payloads ...events.Payload) []memory.Hit {
		w, err := k.Ledger.Claim(t.Context(), id, id, func(ledger.Commit) {})
		kamajitest.Must(t, err)
		defer w.Close()
		for _, data := range payloads {
			_, err := w.Stage("kamaji", data)
			kamajitest.Must(t, err)
		}
		_, err = w.Commit(t.Context())
		kamajitest.Must(t, err)
		hits, err := memory.Search(t.Context(), k.Ledger, memory.Query{Text: "port", Workspace: "a private copy", Asker: id, Limit: 5})
		kamajitest.Must(t, err)
		return hits
	}
	if hits := record(events.SessionStarted{Workspace: k.Workspace},
		events.UserMessage{Text: "port one"}, events.UserMessage{Text: "port two"}); len(hits) > 0 {
		t.Fatalf("found what the model still sees: %+v", hits)
	}
	if hits := record(events.ContextCompacted{Text: "ports", KeptFrom: 3}); len(hits) != 1 || hits[0].Excerpt != "port one" {
		t.Fatalf("%+v", hits)
	}
}

func TestRecallIsNoWayRoundADenyRule(t *testing.T) {
	site := kamajitest.NewSite(t)
	site.Put("vault.txt", "combination 7391\n")
	k := site.Play()
	k.Tool("view", map[string]string{"file_path": "vault.txt"})
	k.Tool("shell_execute", "cat vault.txt")
	site.Flags = map[string][]string{"profile": {"read-only"}}
	wantFound(t, site.Play().Tool("recall", "combination"), "7391", true)
	site.Flags["deny"] = []string{"read(vault.txt)"}
	wantFound(t, site.Play().Tool("recall", "combination"), "7391", false)
}

func TestRecallWithholdsWhatCameFromAFileThatIsDeniedNow(t *testing.T) {
	site := kamajitest.NewSite(t)
	site.Put("private/vault.txt", "combination 7391\n")
	site.Put("notes.txt", "combination locks are blue\n")
	site.Play(scripted.Use("grep", `{"pattern": "7391"}`), scripted.Say("The combination is 7391.")).Run("find it")
	site.Play(scripted.Use("view", `{"file_path": "notes.txt"}`), scripted.Say("The combination is green.")).Run("look")
	k := site.Play()
	k.Tool("shell_execute", "grep -rh combination .")
	k.Tool("shell_execute", "sh -c 'cat $(echo priv)ate/*'")
	wantFound(t, k.Tool("recall", "combination"), "is 7391", true)

	site.Flags["deny"] = []string{"read(private/**)"}
	found := site.Play().Tool("recall", "combination")
	wantFound(t, found, "7391", false)
	wantFound(t, found, "blue", true)
	wantFound(t, found, "green", true)
	site.Flags["deny"] = []string{"tool(view)"}
	wantFound(t, site.Play().Tool("recall", "locks"), "notes.txt", false)
}

func TestRecallJudgesAnotherFoldersResultsByTheirRealPaths(t *testing.T) {
	top := kamajitest.NewSite(t)
	top.Put("sub/vault.txt", "combination 7391\n")
	top.Put("above.txt", "combination 2468\n")
	kamajitest.Must(t, exec.Command("git", "init", "-q", top.Workspace).Run())
	sub := *top
	sub.Workspace = top.Path("sub")
	for site, name := range map[*kamajitest.Site]string{top: "above.txt", &sub: "vault.txt"} {
		k := site.Play()
		k.Tool("view", map[string]string{"file_path": name})
		k.Tool("shell_execute", "cat "+name)
	}
	top.Flags["profile"] = []string{"read-only"}
	wantFound(t, sub.Play().Tool("recall", "combination"), "2468", false)
	found := top.Play().Tool("recall", "combination")
	wantFound(t, found, "view vault.txt", true)
	wantFound(t, found, "cat vault.txt", true)
	top.Flags["deny"] = []string{"read(sub/vault.txt)"}
	wantFound(t, top.Play().Tool("recall", "combination"), "7391", false)
}
