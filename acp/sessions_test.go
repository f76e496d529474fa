package acp_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/acp"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestChoicesApplyFromTheNextTurn(t *testing.T) {
	var opened string
	e := start(t, siteIn(t, "ask"), func(ctx context.Context, name string) (models.Model, error) {
		opened = name
		if name == "no/such" {
			return nil, errors.New("there is no provider no")
		}
		return play(write, done)(ctx, name)
	})
	_, err := e.SetSessionMode(t.Context(), sdk.SetSessionModeRequest{SessionId: e.session, ModeId: "unrestricted"})
	kamajitest.Must(t, errors.Join(err, e.set("effort", "high"), e.set("model", scripted.Name)))
	fails(t, e.set("mode", "yolo"), -32602, "yolo", "read-only, ask, dev")
	fails(t, e.set("effort", "extreme"), -32602, "low, medium")
	fails(t, e.set("colour", "red"), -32602, "mode, model and effort")
	has(t, e.set("model", "no/such").Error(), "there is no provider no")
	e.say("go", endTurn)
	e.await(`"currentValue":"unrestricted"`)
	kamajitest.Must(t, errors.Join(e.set("effort", "default"), e.set("mode", "read-only")))
	e.say("again", endTurn)
	turns := kamajitest.Of[events.TurnStarted](e.recorded())
	has(t, asJSON(turns[0].Settings), `"effort":"high"`, `"profile":"unrestricted"`, `"model_chosen":true`)
	if second := turns[1].Settings; second.Effort != "" || second.Rights.Profile != "read-only" || opened != scripted.Name {
		t.Errorf("the second turn has %+v, and the model %q", second, opened)
	}
}

func TestALooserModeWaitsForTheNextTurn(t *testing.T) {
	e := start(t, siteIn(t, "ask"), play(write, write, done, write, done))
	e.permit = func(context.Context, sdk.RequestPermissionRequest) sdk.PermissionOptionId {
		kamajitest.Must(t, e.set("mode", "unrestricted"))
		return "deny"
	}
	e.say("go", endTurn)
	has(t, e.said(), "applies from the next turn")
	e.say("go", endTurn)
	if len(e.asked) != 2 || !e.Has("made.txt") {
		t.Errorf("it asked %d times", len(e.asked))
	}
}

func TestTheEditorsExitEndsCommandsAndLeavesTheTurnToResume(t *testing.T) {
	site := siteIn(t, "unrestricted")
	model := play(scripted.Use("shell_execute", `{"command":"echo $$ > pid; echo going$((1+1)); sleep 600"}`), done)
	e := start(t, site, model)
	go func() {
		_, _ = e.send(sdk.TextBlock("look at"), embedded("file:///notes.txt", "the notes"), picture(t))
	}()
	e.await("going2")
	e.exit()
	pid, err := strconv.Atoi(strings.TrimSpace(site.Get("pid")))
	kamajitest.Must(t, err)
	kamajitest.Eventually(t, "the command to end", func() bool { return syscall.Kill(pid, 0) != nil })

	later := connect(t, site, model)
	kamajitest.Must(t, later.load(e.session, site.Workspace))
	has(t, asJSON(later.received()), "\"look at `/notes.txt`\"", `"mimeType":"image/png"`, "/resume")
	has(t, asJSON(later.calls()), `"status":"failed"`, "unfinished")
	later.say("/resume", endTurn)
	has(t, asJSON(later.calls()), "outcome unknown", "going2")
	has(t, later.said(), "That is all.")
	_, err = later.send(sdk.TextBlock("/resume"))
	fails(t, err, -32602, "no turn is waiting")
}

func TestAQuestionOutlastsTheEditor(t *testing.T) {
	for prompt, asks := range map[string]int{"/resume": 1, "do something else": 0} {
		site := siteIn(t, "ask")
		e := start(t, site, play(write, done))
		asked, _ := e.hold()
		e.meanwhile("go")
		<-asked
		e.exit()

		later := connect(t, site, play(write, done))
		later.session = e.session
		later.picks("Allow")
		_, err := later.ResumeSession(t.Context(), sdk.ResumeSessionRequest{SessionId: e.session, Cwd: site.Workspace})
		kamajitest.Must(t, err)
		later.say(prompt, endTurn)
		if len(later.asked) != asks || site.Has("made.txt") != (asks > 0) || strings.Contains(asJSON(later.received()), "user_message") {
			t.Errorf("%s asked %s, and sent %s", prompt, asJSON(later.asked), asJSON(later.received()))
		}
	}
}

func TestResumeFollowsATurnOfAnotherProcess(t *testing.T) {
	site := siteIn(t, "ask")
	first := start(t, site, play(write, done))
	asked, withdrawn := first.hold()
	stopped := first.meanwhile("go")
	<-asked
	second := connect(t, site, play(done))
	second.picks("Allow")
	kamajitest.Must(t, second.load(first.session, site.Workspace))
	second.say("/resume", endTurn)
	<-withdrawn
	if reason := stopped(); reason != endTurn || !site.Has("made.txt") {
		t.Errorf("it stopped with %q", reason)
	}
}

func TestSessionsAreListedAndKeptToTheirFolders(t *testing.T) {
	site := siteIn(t, "unrestricted")
	site.Put("../other/README", "")
	link := site.Path("../link")
	kamajitest.Must(t, os.Symlink("other", link))
	e := start(t, site, play(write, done))
	first := e.session
	e.say("the first", endTurn)
	created, err := e.newSession(link)
	kamajitest.Must(t, err)
	e.session = created.SessionId
	e.say("the second", endTurn)
	has(t, asJSON(e.calls()[1]), link+"/made.txt")

	for folder, want := range map[string]string{"": "the second,the first,", link: "the second,", "/nowhere": ""} {
		listed, err := e.ListSessions(t.Context(), sdk.ListSessionsRequest{Cwd: &folder})
		kamajitest.Must(t, err)
		var titles string
		for _, session := range listed.Sessions {
			titles += *session.Title + ","
		}
		if titles != want {
			t.Errorf("in %q are %s", folder, titles)
		}
	}
	fails(t, e.load(first, link), -32602, "belongs to "+site.Workspace)
	_, err = e.CloseSession(t.Context(), sdk.CloseSessionRequest{SessionId: first})
	kamajitest.Must(t, err)
	_, err = e.send(sdk.TextBlock("go"))
	fails(t, err, -32002, "not open")
	fails(t, e.load(first, link), -32602, "belongs to "+site.Workspace)
	kamajitest.Must(t, e.load(first, site.Workspace))
	e.say("/compact", endTurn)
	if !site.Has("../other/made.txt") || kamajitest.Of[events.TurnStarted](e.recorded())[1].Goal != events.GoalCompact {
		t.Error(asJSON(e.recorded()))
	}
}

func TestTheListComesInPages(t *testing.T) {
	e := connect(t, siteIn(t, "ask"), nil)
	k := e.Play(done)
	for range 101 {
		k.Run("go")
	}
	first, err := e.ListSessions(t.Context(), sdk.ListSessionsRequest{})
	kamajitest.Must(t, err)
	rest, err := e.ListSessions(t.Context(), sdk.ListSessionsRequest{Cursor: first.NextCursor})
	if err != nil || len(first.Sessions) != 100 || len(rest.Sessions) != 1 || rest.NextCursor != nil {
		t.Errorf("the pages have %d and %d sessions: %v", len(first.Sessions), len(rest.Sessions), err)
	}
}

func TestBadRequestsAreRefusedAndTheSessionGoesOn(t *testing.T) {
	site := siteIn(t, "ask")
	e := start(t, site, play(done))
	for want, block := range map[string]sdk.ContentBlock{
		"empty": sdk.TextBlock(" "), "not text, an image": sdk.AudioBlock("AAAA", "audio/wav"),
		"not base64": sdk.ImageBlock("!", "image/png"), "cannot attach image 1": sdk.ImageBlock("AAAA", "image/png"),
		"takes nothing": sdk.TextBlock("/resume now"),
	} {
		_, err := e.send(block)
		fails(t, err, -32602, want)
	}
	_, err := e.send(sdk.TextBlock(strings.Repeat("a", 10<<20)))
	fails(t, err, -32600, "10 MiB")
	e.say("go", endTurn)

	for _, folder := range []string{"work", site.Path("missing")} {
		_, err = e.newSession(folder)
		fails(t, err, -32602, "absolute path")
	}
	fails(t, e.load("0000", site.Workspace), -32002)
	fails(t, e.load("last", site.Workspace), -32002, "whole id")
	_, err = e.ListSessions(t.Context(), sdk.ListSessionsRequest{Cursor: new("x")})
	fails(t, err, -32602, "cursor")
}

func TestEveryMalformedLineIsAnswered(t *testing.T) {
	served := options(nil, nil, nil)
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	served.In, served.Out = in, out
	defer requests.Close()
	go func() { _ = acp.Serve(t.Context(), served) }()
	lines := bufio.NewScanner(replies)
	for line, want := range map[string]string{
		"hello":                       `"id":null,"error":{"code":-32700`,
		"[]":                          `"id":null,"error":{"code":-32600`,
		"{}":                          `"id":null,"error":{"code":-32600`,
		`{"id":7,"method":1}`:         `"id":7,"error":{"code":-32600`,
		`{"id":8,"method":"no/such"}`: `"id":8,"error":{"code":-32601`,
		"\n\uFEFF" + `{"id":9,"method":"initialize","params":{"protocolVersion":7}}` + "\r": `"protocolVersion":1`,
	} {
		_, err := io.WriteString(requests, line+"\n")
		kamajitest.Must(t, err)
		lines.Scan()
		has(t, lines.Text(), want)
	}
}
