package agents_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/history"
)

const secretValue = "zq7Kx2-made-up-9Lm4"

// wantNotStored searches all of Kamaji's state: the ledger, the spool and the snapshots.
func wantNotStored(t *testing.T, site *kamajitest.Site, text string) {
	t.Helper()
	kamajitest.Must(t, filepath.WalkDir(site.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
				t.Errorf("%s holds %q", path, text)
			}
		}
		return nil
	}))
}

func TestASecretVariableIsMaskedAndItsFileIsUndoneWithoutIt(t *testing.T) {
	site := kamajitest.NewSite(t)
	site.Env["DEPLOY_TOKEN"], site.Env["POSTGRES_PASSWORD"] = secretValue, "postgres"
	original := "token: " + secretValue + "\nPOSTGRES_PASSWORD: postgres\nimage: postgres\n"
	site.Put("compose.yml", original)
	site.Put("AGENTS.md", "Use "+secretValue)
	k := site.Play(shell("echo ${#DEPLOY_TOKEN}; env; cat compose.yml; echo more >>compose.yml"),
		shell("echo POSTGRES_PASSWORD=postgres >own"), scripted.Say("done"))
	id, _ := k.Run("deploy with " + secretValue)
	output := kamajitest.Of[events.ToolFinished](k.Events(id))[0].Output
	for _, want := range []string{"19\n", "DEPLOY_TOKEN=[masked:DEPLOY_TOKEN]",
		"POSTGRES_PASSWORD: [masked:POSTGRES_PASSWORD]\nimage: postgres"} {
		if !strings.Contains(output, want) {
			t.Errorf("the result lacks %q:\n%s", want, output)
		}
	}
	if got := site.Get("own"); got != "POSTGRES_PASSWORD=postgres\n" {
		t.Errorf("what the model wrote itself became %q", got)
	}
	k.Close()

	delete(site.Env, "DEPLOY_TOKEN")
	k = site.Play()
	if result := k.Tool("file_write",
		map[string]string{"file_path": "new", "content": "[masked:DEPLOY_TOKEN]"}); result.Status != events.StatusError {
		t.Errorf("a mask was written: %s", result.Output)
	}
	_, err := k.History.Undo(t.Context(), history.Request{Session: id, TakeInferred: true})
	if err != nil || site.Get("compose.yml") != original {
		t.Errorf("undo gave %q, %v", site.Get("compose.yml"), err)
	}
}

func TestAFileThatWasOnlyWrittenStaysOutOfTheRecordAndIsUndone(t *testing.T) {
	for name, c := range map[string]struct {
		file, profile string
		reply         events.ModelReplied
	}{
		"an append":   {".env", "ask", scripted.Use("file_append", `{"file_path": ".env", "content": "PORT=1\n"}`)},
		"a command":   {".env", "dev", shell("echo PORT=1 >>.env")},
		"a deny rule": {"private/a", "unrestricted", shell("echo PORT=1 >>private/a")},
	} {
		t.Run(name, func(t *testing.T) {
			site := kamajitest.NewSite(t)
			site.Flags = map[string][]string{"profile": {c.profile}, "allow": {"write(.env)"}, "deny": {"read(private)"}}
			original := "A=" + secretValue + "\nB=2\n"
			site.Put(c.file, original)
			k := site.Play(c.reply, scripted.Say("done"))
			id, _ := k.Run("go")
			session, err := k.Ledger.Find(t.Context(), id, "")
			kamajitest.Must(t, err)
			diff, err := k.History.Diff(t.Context(), session)
			if err != nil || !strings.Contains(diff.String(), "the file is protected") {
				t.Errorf("the diff is %q, %v", diff, err)
			}
			site.Put(c.file, "MINE="+secretValue+"\n"+site.Get(c.file))
			_, err = k.History.Undo(t.Context(), history.Request{Session: id, TakeInferred: true})
			if want := "MINE=" + secretValue + "\n" + original; err != nil || site.Get(c.file) != want {
				t.Errorf("undo gave %q, %v", site.Get(c.file), err)
			}
			_, err = k.History.Redo(t.Context(), history.Request{Session: id})
			if err != nil || !strings.HasSuffix(site.Get(c.file), "PORT=1\n") {
				t.Errorf("redo gave %q, %v", site.Get(c.file), err)
			}
			wantNotStored(t, site, secretValue)
		})
	}
}

func TestInstructionsThatLinkToAHiddenFileAreNotUsed(t *testing.T) {
	for name, link := range map[string]func(target, name string) error{"symbolic": os.Symlink, "hard": os.Link} {
		for _, target := range []string{".env", "private/notes.md"} {
			t.Run(name+" to "+target, func(t *testing.T) {
				site := kamajitest.NewSite(t)
				site.Flags = map[string][]string{"deny": {"read(private)"}}
				site.Put(target, "---\ndescription: "+secretValue+"\n---\n"+secretValue)
				site.Put(".kamaji/agents/.keep", "")
				kamajitest.Must(t, link(site.Path(target), site.Path("AGENTS.md")))
				kamajitest.Must(t, link(site.Path(target), site.Path(".kamaji/agents/helper.md")))
				if _, outcome := site.Play(scripted.Say("done")).Run("go"); outcome.Answer != "done" {
					t.Errorf("%+v", outcome)
				}
				wantNotStored(t, site, secretValue)
			})
		}
	}
}

func TestASideQuestionIsForgottenWithItsSession(t *testing.T) {
	site := kamajitest.NewSite(t)
	k := site.Play(scripted.Say("done"))
	id, _ := k.Run("remember " + secretValue)
	other, _ := k.Run("something else")
	aside := k.Request("what was that?")
	aside.Aside, aside.About = true, id
	k.Do(aside)
	families, err := k.Ledger.WithSideQuestions(t.Context(), []ledger.Family{{Root: id}})
	kamajitest.Must(t, err)
	kamajitest.Must(t, k.Forget(t.Context(), families))
	wantNotStored(t, site, secretValue)
	if len(k.Events(other)) == 0 {
		t.Error("another session was erased")
	}
}

func TestAResumeObeysADenyRuleThatCameLater(t *testing.T) {
	for _, reply := range []events.ModelReplied{scripted.Use("view", `{"file_path": "private/a"}`), scripted.Use("grep",
		`{"pattern": "A="}`)} {
		site := kamajitest.NewSite(t)
		site.Put("private/a", "A="+secretValue)
		model := scripted.Model{Script: scripted.Steps(reply, scripted.Say("done"))}
		var k *kamajitest.Kamaji
		var request protocol.TurnRequest
		k = site.Start(app.Services{Models: model.Open, OnCommit: func(bool) error {
			if len(kamajitest.Of[events.ToolStarted](k.Events(request.Session))) > 0 {
				return errCrash
			}
			return nil
		}})
		request = k.Request("go")
		if _, err := protocol.RunTurn.Call(t.Context(), k.Bus, request); err == nil {
			t.Fatal("it did not crash")
		}
		k.Close()
		site.Flags["deny"] = []string{"read(private/**)"}
		k = site.Start(app.Services{Models: model.Open})
		ended(k, request.Session, k.Do(k.Resume(request.Session)), events.ReasonDone)
		wantNotStored(t, site, secretValue)
	}
}

func TestAQuestionShowsNothingOfAProtectedFile(t *testing.T) {
	site := kamajitest.NewSite(t)
	site.Put(".env", "A="+secretValue+"\nPORT=1\n")
	k := site.Play()
	planned, err := protocol.PlanCall.Call(t.Context(), k.Bus, protocol.Job{
		Call:   events.Call{Name: "edit", Input: []byte(`{"file_path": ".env", "old_string": "=1", "new_string": "=2"}`)},
		Access: protocol.Access{Workspace: site.Workspace, Rights: events.Rights{Profile: "ask"}}, OutputLimit: 1000,
	})
	if err != nil || strings.Contains(planned.Diff, secretValue) || !strings.Contains(planned.Diff, "new_string: =2") {
		t.Errorf("%+v, %v", planned, err)
	}
}
