// Package kamajitest runs a whole Kamaji in a test: the real bus, ledger, tools
// and permissions, in scratch folders, with a scripted model.
package kamajitest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models/scripted"
)

// Site is a home and a workspace, on which any number of processes can be started.
type Site struct {
	T         testing.TB
	Home      string
	Workspace string
	// Env and Flags are read by each Start. The profile is unrestricted unless changed.
	Env   map[string]string
	Flags map[string][]string
}

// NewSite makes empty folders, which are removed when the test ends.
func NewSite(t testing.TB) *Site {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	site := &Site{T: t, Home: filepath.Join(root, "state"), Workspace: filepath.Join(root, "work")}
	user := filepath.Join(root, "user")
	Must(t, os.Mkdir(site.Workspace, 0o755))
	Must(t, os.Mkdir(user, 0o755))
	site.Env = map[string]string{"KAMAJI_HOME": site.Home, "HOME": user, "PATH": os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM": "1"}
	site.Env["KAMAJI_LSP"] = config.LSPOff // so that no test depends on which language servers are installed
	site.Flags = map[string][]string{"profile": {"unrestricted"}}
	return site
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Put writes a file in the workspace, or at an absolute path.
func (s *Site) Put(name, content string) {
	s.T.Helper()
	Must(s.T, os.MkdirAll(filepath.Dir(s.Path(name)), 0o755))
	Must(s.T, os.WriteFile(s.Path(name), []byte(content), 0o644))
}

// Get reads a file, and gives "" for one that is not there.
func (s *Site) Get(name string) string {
	content, _ := os.ReadFile(s.Path(name))
	return string(content)
}

// Has reports whether a file is there.
func (s *Site) Has(name string) bool {
	_, err := os.Lstat(s.Path(name))
	return err == nil
}

// Path returns a file's absolute path.
func (s *Site) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Workspace, name)
}

// Environ is Env as a process gets it.
func (s *Site) Environ() []string {
	var environ []string
	for name, value := range s.Env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// Kamaji stands for one process.
type Kamaji struct {
	*app.App
	*Site
}

// Start starts the services, which stop when the test ends.
func (s *Site) Start(services app.Services) *Kamaji {
	s.T.Helper()
	c, err := config.Load(s.Workspace, func(name string) string { return s.Env[name] }, s.Flags)
	Must(s.T, err)
	c.Environ = s.Environ()
	a, err := app.Open(s.T.Context(), c)
	Must(s.T, err)
	s.T.Cleanup(a.Close)
	services.Environ = s.Environ()
	if services.Models == nil {
		services.Models = scripted.Model{Script: scripted.Steps()}.Open
	}
	Must(s.T, a.Serve(services))
	return &Kamaji{App: a, Site: s}
}

// Play starts the services with a model that gives these replies in each session.
func (s *Site) Play(replies ...events.ModelReplied) *Kamaji {
	s.T.Helper()
	return s.Start(app.Services{Models: scripted.Model{Script: scripted.Steps(replies...)}.Open})
}

// Request returns a request for a turn in a new session.
func (k *Kamaji) Request(prompt string) protocol.TurnRequest {
	request := k.Turn(k.NewSession(), events.GoalAnswer)
	request.Message.Text = prompt
	return request
}

// Do runs a turn to its end.
func (k *Kamaji) Do(request protocol.TurnRequest) protocol.Outcome {
	k.T.Helper()
	outcome, err := k.Client.Run(context.Background(), request)
	Must(k.T, err)
	return outcome
}

// Run runs one turn in a new session, and returns the session's id too.
func (k *Kamaji) Run(prompt string) (string, protocol.Outcome) {
	k.T.Helper()
	request := k.Request(prompt)
	return request.Session, k.Do(request)
}

// Tool makes one call by hand. input is text as a person would type it, or a
// value to encode as JSON.
func (k *Kamaji) Tool(name string, input any) events.ToolFinished {
	k.T.Helper()
	typed, ok := input.(string)
	if !ok {
		encoded, err := json.Marshal(input)
		Must(k.T, err)
		typed = string(encoded)
	}
	call, err := client.CallByHand(name, typed)
	Must(k.T, err)
	request := k.Turn(k.NewSession(), events.GoalCalls)
	request.Calls = []events.Call{call}
	return k.Do(request).Results[0]
}

// Events returns the events of a top-level session and its children.
func (k *Kamaji) Events(root string) []events.Event {
	k.T.Helper()
	recorded, err := k.Ledger.Events(context.Background(), ledger.Tree(root))
	Must(k.T, err)
	return recorded
}

// Of returns the payloads of one type.
func Of[P events.Payload](recorded []events.Event) []P {
	var payloads []P
	for _, event := range recorded {
		if data, ok := event.Data.(P); ok {
			payloads = append(payloads, data)
		}
	}
	return payloads
}

// Eventually waits for a condition. Its deadline only ends a test that hangs.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
