package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type site struct {
	*testing.T
	*Config // its folders
	env     map[string]string
}

func newSite(t *testing.T) site {
	env := map[string]string{"KAMAJI_HOME": t.TempDir()}
	c, err := Locate(t.TempDir(), func(name string) string { return env[name] })
	must(t, err)
	return site{t, c, env}
}

func (s site) put(path, content string) {
	must(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.T, os.WriteFile(path, []byte(content), 0o644))
}

func (s site) load(flags map[string][]string) *Config {
	s.Helper()
	c, err := Load(s.Workspace, s.Getenv, flags)
	must(s.T, err)
	return c
}

func TestEachLayerBeatsTheOneBelowAndListsAddUp(t *testing.T) {
	s := newSite(t)
	s.put(s.UserFile(), "model = 'user'\nagent = 'user'\ncheck = 'user'\nmax-steps = 5\ndeny = ['read(a)']\n[providers.one]\napi = 'chat'")
	s.put(s.WorkspaceFile(), "model = 'workspace'\nagent = 'workspace'\nmax-steps = 0\ndeny = []\n[providers.two]\napi = 'chat'")
	must(t, s.Trust().Accept(s.OwnFiles()))
	s.env["KAMAJI_MODEL"] = "environment"
	if c := s.load(nil); c.Model != "environment" || c.Agent != "workspace" || c.Check != "user" || c.MaxSteps != 0 ||
		len(c.Providers) != 2 || c.Profile != "ask" {
		t.Errorf("%+v", c.Settings)
	}
	c := s.load(map[string][]string{"model": {"flag"}, "deny": {"read(b)"}})
	if c.Model != "flag" || !slices.Equal(c.Deny, []string{"read(a)", "read(b)"}) || c.Rules[0].Source != s.UserFile() ||
		c.FromFile("model") || !c.FromFile("agent") {
		t.Errorf("%+v from %v", c.Settings, c.Sources)
	}
}

func TestAWorkspacesConfigWaitsForTrustAndAgainOnceItChanges(t *testing.T) {
	s := newSite(t)
	expect := func(profile, notice string) {
		t.Helper()
		if c := s.load(nil); c.Profile != profile || !strings.Contains(c.Notice(), notice) || (notice == "") != (c.Notice() == "") {
			t.Errorf("the profile is %s, and the notice %q", c.Profile, c.Notice())
		}
	}
	s.put(s.WorkspaceFile(), "not even TOML")
	expect("ask", ".kamaji/config.toml (new)")
	s.put(s.WorkspaceFile(), "profile = 'dev'")
	must(t, s.Trust().Accept(s.OwnFiles()))
	expect("dev", "")
	s.put(s.WorkspaceFile(), "profile = 'unrestricted'")
	expect("ask", ".kamaji/config.toml (changed)")
	s.env["KAMAJI_HOME"] = filepath.Dir(s.WorkspaceFile()) // now it is the user's own
	expect("unrestricted", "")
}

func TestAFileReadsAsPeopleSaveIt(t *testing.T) {
	s := newSite(t)
	const clean = "profile = \"dev\"\nallow = [\"shell(go test)\"]\nmax-cost = 2.0\n"
	s.put(s.UserFile(), clean)
	want := s.load(nil).Settings
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"Profile = ' DEV '\nALLOW = ['shell(go test)',]\nmax-cost = 2",
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
	} {
		s.put(s.UserFile(), saved)
		if !reflect.DeepEqual(s.load(nil).Settings, want) {
			t.Errorf("%q: %+v", saved, s.load(nil).Settings)
		}
	}
}

func TestAnErrorNamesTheLineAndTheRemedy(t *testing.T) {
	s := newSite(t)
	for content, parts := range map[string][]string{
		"\nengine = 'a'":                           {":2:", `no setting "engine"`, "model, "},
		"max_steps = 1":                            {":1:", "write max-steps"},
		"[providers.a]\nprofile = 'dev'":           {":2:", "above the first [table]"},
		"\nmodel = gpt":                            {":2:", "in quotes"},
		"\n\ndeny = 'read(a)'":                     {":3:", "wrong kind", `deny = ["`},
		"max-steps = '5'":                          {":1:", "max-steps = 10"},
		"\nprofile = 'yolo'":                       {":2:", "read-only, ask, dev"},
		"# max-cost\nmax-cost = -1":                {":2:", "zero or more"},
		"deny = [\n  'read(a)',\n  'read(b',\n]":   {":3:", "column 7"},
		"deny = ['read(a)']\nDeny = ['read(b)']\n": {":1:", "set twice"},
		strings.Repeat("#", maxFileSize+1):         {"limit", "make it smaller"},
	} {
		s.put(s.UserFile(), content)
		_, err := Load(s.Workspace, s.Getenv, nil)
		for _, part := range append(parts, s.UserFile()) {
			if !errors.As(err, &bus.InvalidError{}) || !strings.Contains(err.Error(), part) {
				t.Errorf("%.40q: %v, want %q", content, err, part)
			}
		}
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	s := newSite(t)
	for key, value := range map[string]string{"max-steps": "1.5", "max-cost": "NaN", "effort": "lots", "allow": "go test"} {
		if _, err := Load(s.Workspace, s.Getenv, map[string][]string{key: {value}}); err == nil ||
			!strings.HasPrefix(err.Error(), "--"+key+": ") {
			t.Errorf("--%s %s: %v", key, value, err)
		}
	}
}

func TestTheFoldersFollowXDG(t *testing.T) {
	env := map[string]string{"HOME": "/home/u", "XDG_STATE_HOME": "/state", "XDG_CONFIG_HOME": "relative"}
	c, err := Locate(t.TempDir(), func(name string) string { return env[name] })
	must(t, err)
	if c.ConfigDir != "/home/u/.config/kamaji" || c.StateDir != "/state/kamaji" {
		t.Error(c.ConfigDir, c.StateDir)
	}
	if _, err := Locate(t.TempDir(), func(string) string { return "" }); err == nil || !strings.Contains(err.Error(), "KAMAJI_HOME") {
		t.Error(err)
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	must(t, err)
	for _, key := range Keys() {
		if !strings.Contains(string(page), "| `"+key.Name+"` |") || !strings.Contains(string(page), key.Env) {
			t.Errorf("docs/configuration.md lacks %s", key.Name)
		}
	}
}

func TestAChangeToTheWorkspacesConfigLiftsNoDenyRule(t *testing.T) {
	s := newSite(t)
	s.put(s.WorkspaceFile(), "deny = ['read(a)']\nallow = ['shell(make)']")
	must(t, s.Trust().Accept(s.OwnFiles()))
	for changed, want := range map[string]string{"<<<<<<< HEAD": "read(a)", "deny = ['read(a)']": "read(a)",
		"deny = ['read(b)']": "read(a) read(b)"} {
		s.put(s.WorkspaceFile(), changed)
		if c := s.load(nil); strings.Join(c.Deny, " ") != want || len(c.Allow) > 0 {
			t.Errorf("after a change to %q: %v", changed, c.Rules)
		}
	}
	s.put(s.WorkspaceFile(), "deny = ['read(b)']")
	must(t, s.Trust().Accept(s.OwnFiles()))
	if c := s.load(nil); !slices.Equal(c.Deny, []string{"read(b)"}) {
		t.Errorf("once trusted again: %v", c.Deny)
	}
}

func TestBeforeTrustAWorkspacesConfigOnlyRestricts(t *testing.T) {
	s := newSite(t)
	s.put(s.UserFile(), "profile = 'dev'\nmax-cost = 0\nmax-depth = 2")
	s.put(s.WorkspaceFile(), "profile = 'read-only'\ndeny = ['read(a)']\ndisabled-tools = ['web']\nmax-steps = 9\nmax-cost = 1.5\n"+
		"max-depth = 5\nmax-agents = 0\nallow = ['net(*)']\nmodel = 'a/b'\nagent = 'moe'\ncheck = 'make'")
	want := defaults()
	want.Profile = "read-only"
	want.Deny, want.DisabledTools = []string{"read(a)"}, []string{"web"}
	want.MaxSteps, want.MaxCost, want.MaxDepth = 9, 1.5, 2
	if got := s.load(nil).Settings; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := s.load(map[string][]string{"profile": {"dev"}}).Profile; got != "dev" {
		t.Errorf("the flag gave %s", got)
	}
	for _, broken := range []string{"deny = ['read(a)'", "denied = ['read(a)']", "profile = 'readonly'", strings.Repeat("#", 2<<20)} {
		s.put(s.WorkspaceFile(), broken)
		if _, err := Load(s.Workspace, s.Getenv, nil); err == nil || !strings.Contains(err.Error(), "fix or remove it") {
			t.Errorf("%.20q: got %v", broken, err)
		}
	}
}

func TestPastedCharactersAndEmptyChoicesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"model =\u00a0'a'": ":1:8: U+00A0", "\nmodel = “a”": ":2:9: U+201C", "profile = ''": `"" is not one of`,
		`deny = ['read(private\plans)']`: "put / between",
	} {
		if err := Check("config.toml", []byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
	must(t, Check("config.toml", []byte(`effort = ""`+"\n"+`deny = ['read(a\\b\*)']`)))
}

func TestAnInvalidByteMattersOnlyInAValue(t *testing.T) {
	const comments = "# caf\xe9\nmodel = \"ollama/é\" # \xff\n"
	must(t, Check("c.toml", []byte(comments+"deny = [\n  \"read(a)\", # \xe9\n]\n")))
	for _, rest := range []string{"\ncheck = 'caf\xe9'\n", "deny = [\"read(a)\",\n  \"read(caf\xe9)\"]\n", "\n[providers.\"caf\xe9\"]\n"} {
		if err := Check("c.toml", []byte(comments+rest)); err == nil ||
			!strings.HasPrefix(err.Error(), "c.toml:4: it has a byte that is not UTF-8") {
			t.Errorf("%q: got %v", rest, err)
		}
	}
}
