package ledger_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// Each folder of testdata holds a ledger and an export as a release wrote them.
// They are never changed: a release that changes a format adds a folder.
var newFixture = flag.String("new-fixture", "", "record `NAME` in testdata with this build")

const (
	fixtureWorkspace = "/tmp/kamaji-fixture"
	fixturePrompt    = "Note the port, count to 14000, and have it checked."
)

var must = kamajitest.Must

func TestEveryFixtureOpensVerifiesAndResumes(t *testing.T) {
	stores, err := filepath.Glob("testdata/*/ledger.zip")
	if err != nil || len(stores) == 0 {
		t.Fatal("there is no fixture", err)
	}
	for _, store := range stores {
		exported, err := os.ReadFile(filepath.Join(filepath.Dir(store), "export.jsonl"))
		must(t, err)
		export, err := ledger.ReadExport(bytes.NewReader(exported))
		must(t, err)
		t.Run(store, func(t *testing.T) {
			site := kamajitest.NewSite(t)
			archive, err := zip.OpenReader(store)
			must(t, err)
			defer archive.Close()
			must(t, os.CopyFS(site.Home, archive))
			goOn(t, site, export, func(k *kamajitest.Kamaji) {
				id := newest(k, func(s ledger.Summary) bool { return s.Status == ledger.Interrupted }).ID
				if outcome := k.Do(protocol.TurnRequest{Session: id, Resume: true}); outcome.Reason != events.ReasonDone {
					t.Fatalf("the resumed turn ended with %+v", outcome)
				}
			})
		})
		t.Run(filepath.Dir(store)+"/export.jsonl", func(t *testing.T) {
			goOn(t, kamajitest.NewSite(t), export, func(k *kamajitest.Kamaji) {
				_, err := k.Ledger.Import(t.Context(), bytes.NewReader(exported))
				must(t, err)
			})
		})
	}
}

func newest(k *kamajitest.Kamaji, matches func(ledger.Summary) bool) ledger.Summary {
	session, found, err := k.Ledger.Newest(k.T.Context(), fixtureWorkspace, matches)
	if err != nil || !found {
		k.T.Fatal("the fixture lacks a session", err)
	}
	return session
}

func goOn(t *testing.T, site *kamajitest.Site, export *ledger.Export, prepare func(*kamajitest.Kamaji)) {
	sent := make(chan models.Request, 2)
	k := site.Start(app.Services{Models: scripted.Model{Script: func(_ context.Context,
		request models.Request) (events.ModelReplied, error) {
		sent <- request
		return scripted.Say("Going on."), nil
	}}.Open})
	prepare(k)
	recorded := k.Events(export.Roots[0])
	if !slices.EqualFunc(recorded, export.Events, func(a, b events.Event) bool { return a.Hash == b.Hash }) {
		t.Fatal("the ledger and the export differ")
	}
	if unknown := kamajitest.Of[events.Unknown](recorded); len(unknown) > 0 {
		t.Fatalf("%s is no longer known", unknown[0].Type)
	}
	results := kamajitest.Of[events.ToolFinished](recorded)
	if body, err := k.Ledger.Blob(t.Context(), results[1].Full.Hash); len(results[0].Changes) != 1 ||
		!bytes.Contains(body, []byte("\n7000\n")) {
		t.Fatalf("the change is %+v, and the body has %d bytes, %v", results[0].Changes, len(body), err)
	}
	for len(sent) > 0 {
		<-sent
	}
	request := k.Turn(newest(k, func(s ledger.Summary) bool { return s.ID == export.Roots[0] }), events.GoalAnswer)
	request.Workspace, request.Message.Text = fixtureWorkspace, "And now?"
	if outcome := k.Do(request); outcome.Answer != "Going on." {
		t.Fatalf("the next turn ended with %+v", outcome)
	}
	if history := (<-sent).Messages; len(history) != 10 || !strings.HasPrefix(history[0].Text, fixturePrompt) {
		t.Fatalf("the model was sent %d messages, starting with %+v", len(history), history[0])
	}
	report, err := k.Ledger.Verify(t.Context(), ledger.All())
	must(t, errors.Join(err, report.Err()))
	if len(report.SetAside) > 0 {
		t.Fatalf("the store's format was taken for damage: %v", report.SetAside)
	}
}

func TestRecordANewFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("give -new-fixture NAME")
	}
	dir, site := filepath.Join("testdata", *newFixture), kamajitest.NewSite(t)
	must(t, os.MkdirAll("testdata", 0o755))
	must(t, os.Mkdir(dir, 0o755))
	must(t, os.Mkdir(fixtureWorkspace, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(fixtureWorkspace) })
	site.Workspace = fixtureWorkspace

	// A turn that a crash cut off, and a commit that is larger than a message.
	crashing := site.Start(app.Services{OnCommit: func(stored bool) error {
		return map[bool]error{true: errors.New("crashed")}[stored]
	}})
	_, _ = protocol.RunTurn.Call(t.Context(), crashing.Bus, crashing.Request("A turn that was cut off."))
	large := crashing.NewSession().ID
	w, err := crashing.Ledger.Claim(t.Context(), large, large, func(ledger.Commit) {})
	must(t, err)
	for _, data := range []events.Payload{events.SessionStarted{Workspace: fixtureWorkspace},
		events.UserMessage{Text: strings.Repeat("x", bus.MaxBody)}} {
		_, err = w.Stage("kamaji", data)
		must(t, err)
	}
	_, err = w.Commit(t.Context())
	must(t, err)
	w.Close()
	crashing.Close()

	parent := scripted.Steps(
		scripted.Use("file_write", `{"file_path":"notes.txt","content":"port = 48213\n"}`),
		scripted.Use("shell_execute", `{"command":"seq 1 14000"}`),
		scripted.Use("task", `{"agent":"chihiro","prompt":"Check the note."}`),
		scripted.Say("All done."))
	k := site.Start(app.Services{Models: scripted.Model{Script: func(ctx context.Context,
		request models.Request) (events.ModelReplied, error) {
		if strings.HasPrefix(request.Messages[0].Text, fixturePrompt) {
			return parent(ctx, request)
		}
		return scripted.Say("The note is right."), nil
	}}.Open})
	root, _ := k.Run(fixturePrompt)
	var exported bytes.Buffer
	_, err = k.Ledger.Export(t.Context(), ledger.Tree(root), &exported)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "export.jsonl"), exported.Bytes(), 0o644)))
	k.Close()
	must(t, os.WriteFile(filepath.Join(dir, "ledger.zip"), zipLedger(t, site.Home), 0o644))
}

// zipLedger takes the streams and the heads, and leaves out the private key.
func zipLedger(t *testing.T, home string) []byte {
	var zipped bytes.Buffer
	archive, files := zip.NewWriter(&zipped), os.DirFS(home)
	for _, dir := range []string{"bus/jetstream", "ledger/heads"} {
		must(t, fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(files, name)
			must(t, err)
			file, err := archive.Create(name)
			must(t, err)
			_, err = file.Write(content)
			return err
		}))
	}
	must(t, archive.Close())
	return zipped.Bytes()
}
