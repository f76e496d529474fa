package client_test

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

// frontEnd is what a user can do with any front end. Those that cannot do a thing are not given its scenarios.
type frontEnd interface {
	// start begins a turn in which the call is made.
	start(call events.Call)
	approve(allow bool)
	reply(answer string)
	interrupt()
	shown() string
}

// scenario is a turn of one call, and the result that every front end must agree on.
type scenario struct {
	name    string
	profile string
	call    events.ModelReplied
	// before must be shown before act is called. A scenario with neither needs no person.
	before []string
	act    func(frontEnd)

	state display.State
	after []string
	file  string // the content of made.txt at the end
}

var write = scripted.Use("file_write", `{"path":"made.txt","content":"hello"}`)

var scenarios = []scenario{
	{name: "a write", profile: "unrestricted", call: write, state: display.Done, after: []string{"made.txt"}, file: "hello"},
	{
		name: "a deny rule", profile: "unrestricted", call: scripted.Use("view", `{"path":"private.txt"}`),
		state: display.Denied, after: []string{"read(private.txt)"},
	},
	{
		name: "a failing command", profile: "unrestricted",
		call:  scripted.Use("shell_execute", `{"command":"echo broken$((1+1)); exit 3"}`),
		state: display.Failed, after: []string{"broken2"},
	},
	{
		name: "an approval", profile: "ask", call: write, before: []string{"file_write", "Writes", "made.txt", "Because"},
		act: func(f frontEnd) { f.approve(true) }, state: display.Done, file: "hello",
	},
	{
		name: "a refusal", profile: "ask", call: write, before: []string{"Writes"},
		act: func(f frontEnd) { f.approve(false) }, state: display.Denied, after: []string{"denied", "by the user"},
	},
	{
		name: "a question", profile: "ask", call: scripted.Use("question", `{"question":"Tea or coffee?"}`),
		before: []string{"asks", "Tea or coffee?"},
		act:    func(f frontEnd) { f.reply("tea") }, state: display.Done,
	},
	{
		name: "an interrupt", profile: "unrestricted", call: scripted.Use("shell_execute", `{"command":"echo going$((1+1)); sleep 600"}`),
		before: []string{"going2"}, act: frontEnd.interrupt, state: display.Interrupted, after: []string{"interrupted", "going2"},
	},
}

func TestEveryFrontEndGivesTheSameResults(t *testing.T) {
	for name, open := range map[string]func(*kamajitest.Kamaji) frontEnd{
		"console": openConsole, "dashboard": openDashboard, "page": openPage, "mcp serve": openMCP, "acp": openEditor,
	} {
		for _, s := range scenarios {
			if attended := name != "mcp serve"; attended || s.act == nil {
				t.Run(name+"/"+s.name, func(t *testing.T) { s.run(t, open, attended) })
			}
		}
	}
}

func (s scenario) run(t *testing.T, open func(*kamajitest.Kamaji) frontEnd, attended bool) {
	site := kamajitest.NewSite(t)
	site.Flags["profile"] = []string{s.profile}
	site.Flags["deny"] = []string{"read(private.txt)"}
	model := scripted.Model{Script: scripted.Steps(s.call, scripted.Say("That is all."))}
	k := site.Start(app.Services{Attended: attended, Models: model.Open})
	f := open(k)
	f.start(s.call.Calls[0])
	if s.act != nil {
		see(t, f.shown, s.before)
		if s.state != display.Interrupted {
			awaitStatus(k, client.Waiting)
		}
		s.act(f)
	}
	session := awaitStatus(k, client.Idle)
	see(t, f.shown, s.after)

	var replayed strings.Builder
	tree, printer := display.NewTree(session.ID), console.Printer{Out: &replayed, Detail: console.Conversation}
	for _, event := range k.Events(session.ID) {
		printer.Print(event, tree.Apply(event))
	}
	var transcript strings.Builder
	_, err := k.ReadSessions(t.Context(), []client.Family{{Sessions: []client.Summary{session}}}, console.Transcript(&transcript))
	kamajitest.Must(t, err)
	see(t, replayed.String, s.after)
	see(t, transcript.String, s.after)
	forPeople := []string{replayed.String(), transcript.String()}
	if attended { // an MCP client is another model
		forPeople = append(forPeople, f.shown())
	}
	for _, shown := range forPeople {
		if strings.Contains(shown, "Do not try it another way") || s.state == display.Interrupted && strings.Contains(shown, "failed") {
			t.Errorf("it shows words that are wrong for the user:\n%s", shown)
		}
	}
	var states []display.State
	for _, entry := range tree.Root.Entries {
		if entry.Call != nil {
			state, _ := entry.Call.Status(true)
			states = append(states, state)
		}
	}
	if len(states) != 1 || states[0] != s.state || site.Get("made.txt") != s.file {
		t.Errorf("the calls ended as %v, and the file holds %q", states, site.Get("made.txt"))
	}
}

func awaitStatus(k *kamajitest.Kamaji, want client.Status) (session client.Summary) {
	k.T.Helper()
	kamajitest.Eventually(k.T, "the session to be "+string(want), func() bool {
		session, _ = k.Find(k.T.Context(), client.Last)
		return session.Events > 1 && session.Status == want
	})
	return session
}

func see(t *testing.T, shown func() string, pieces []string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(shown())
		}
	}()
	for _, piece := range pieces {
		kamajitest.Eventually(t, piece, func() bool { return strings.Contains(shown(), piece) })
	}
}
