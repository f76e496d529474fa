package mcpconfig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/permissions/trust"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withFile(t *testing.T, content string) *config.Config {
	env := map[string]string{"KAMAJI_HOME": t.TempDir(), "HOME": "/home/user", "TOKEN": "token-0123456789"}
	c, err := config.Locate(t.TempDir(), func(name string) string { return env[name] })
	must(t, err)
	must(t, os.WriteFile(UserFile(c), []byte(content), 0o640))
	return c
}

func TestEntriesAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]string{
		`{"command":"npx -y 'my server' ${TOKEN}"}`: `{"type":"stdio",` +
			`"command":"npx","args":["-y","my server","token-0123456789"]}`,
		`{"command":"/My Apps/tea","args":[80,true,"~/x","$HOME","${A:-b c}"]}`: `{"type":"stdio","command":"/My ` +
			`Apps/tea","args":["80","true","/home/user/x","$HOME","b c"]}`,
		`{"Type":"LOCAL","command":["uvx","a"],"environment":{"N":1,` +
			`"E":"${A:-}"}}`: `{"type":"stdio","command":"uvx","args":["a"],"env":{"E":"","N":"1"}}`,
		`{"command":"a","args":null,"autoApprove":["x"],"timeout":60000,}`: `{"type":"stdio","command":"a","timeoutSeconds":60}`,
		`{"command":"a","sandbox":"True","max_memory_mb":"512","timeout":60}`: `{"type":"stdio",` +
			`"command":"a","sandbox":true,"maxMemoryMB":512,"timeoutSeconds":60}`,
		`{"command":"${UNSET}","enabled":false}`: `{"type":"stdio","command":"${UNSET}","disabled":true}`,
		`{"serverUrl":" http://h/sse "}`:         `{"type":"sse","url":"http://h/sse"}`,
		`{"type":"streamable-http","url":"http://h",` +
			`"headers":{"K":"${env:TOKEN}"}}`: `{"type":"http","url":"http://h","headers":{"K":"token-0123456789"}}`,
	} {
		servers, problems := Load(withFile(t, "\ufeff// mine\r\n{\"servers\": {\r\n\"a\": "+written+",\r\n}} // the end"))
		if len(servers) != 1 {
			t.Errorf("%s: %q", written, problems)
			continue
		}
		servers[0].Dir = ""
		if got, _ := json.Marshal(servers[0].Entry); string(got) != want {
			t.Errorf("%s\n gave %s\n want %s", written, got, want)
		}
	}
}

func TestABrokenEntryIsNamedWithItsLineAndSkipped(t *testing.T) {
	for written, want := range map[string]string{
		`"b": 5`:                                      "must be an object",
		`"b": {}`:                                     `either a "command" or a "url"`,
		`"b": {"command":"x","args":"-y"}`:            `"args" must be a list`,
		`"b": {"command":"x","env":{"A":{}}}`:         `"env" must be an object`,
		`"b": {"command":"x","sandbx":true}`:          `did you mean "sandbox"`,
		`"b": {"command":"x","maxMemory":5}`:          `"maxMemory"`,
		`"b": {"command":"x","Command":"y"}`:          "twice",
		`"b": {"command":"x","timeoutSeconds":-1}`:    "negative",
		`"b": {"command":"x","args":["${NOPE}"]}`:     "set NOPE",
		`"b": {"command":"x","type":"http"}`:          "does not fit",
		`"b": {"url":"example.com"}`:                  "http://",
		`"b": {"url":"http://h","sandbox":true}`:      "only a",
		`"b": {"url":"http://h","headers":{"a b":1}}`: "header",
		`"A_": {"command":"x"}`:                       `those of "a"`,
	} {
		servers, problems := Load(withFile(t,
			"{\"mcpServers\": {\n\"a\": {\"command\":\"x\"},\n"+written+",\n\"c\": {\"command\":\"x\"}}}"))
		if len(servers) != 2 || len(problems) != 1 || !strings.Contains(problems[0], "mcp.json:3: ") ||
			!strings.Contains(problems[0], want) {
			t.Errorf("%s left %d servers, and %q", written, len(servers), problems)
		}
	}
}

func TestAWholeFile(t *testing.T) {
	for content, want := range map[string]string{
		"": "", " // nothing yet": "", "{}": "",
		"{\n\"mcpServers\": {\n\"a\" {}}}":        "mcp.json:3: it is not JSON",
		`[]`:                                      "must be an object",
		`{"a":{"command":"x"}}`:                   `no "mcpServers"`,
		"{\n\"mcpServers\":[]}":                   "mcp.json:2:",
		`{"servers":{},"mcpServers":{}}`:          "second list",
		strings.Repeat("[", trust.MaxFileSize-10): "too large",
	} {
		if _, problems := Load(withFile(t, content)); (want == "") != (problems == nil) ||
			!strings.Contains(strings.Join(problems, ""), want) {
			t.Errorf("%.40q gave %q", content, problems)
		}
	}
}

func TestSecretsAreMaskedAndPlacesAreNot(t *testing.T) {
	servers, _ := Load(withFile(t, `{"mcpServers": {
		"a": {"command": "x",
			"args": ["--token=joined-0123456789", "postgres://me:password-0123456789@h/db", "${TOKEN}", "a-long-package-name"],
			"env": {"ODD": "a/b+c 0123456789", "ROOT": "/srv/some/folder", "HOST": "https://example.com/"}},
		"b": {"url": "https://me:pw@h/mcp?key=query-0123456789",
			"headers": {"Authorization": "Bearer header-0123456789", "Accept": "application/json"}}}}`))
	const plain = "a-long-package-name /srv/some/folder https://example.com/ application/json"
	said := "joined-0123456789 password-0123456789 token-0123456789 a%2Fb%2Bc+0123456789 query-0123456789 header-0123456789 " + plain
	for _, server := range servers {
		said = server.Masks().Mask(said) + " " + server.Target
	}
	if strings.Contains(said, "0123456789") || strings.Contains(said, "pw") || !strings.Contains(said, plain) {
		t.Error(said)
	}
}

func TestNamesAreLegalAndNoPrefixStartsAnother(t *testing.T) {
	legal := regexp.MustCompile(`^mcp__[\w-]{1,59}$`)
	names := rapid.OneOf(rapid.StringN(1, 80, -1), rapid.StringMatching(`[a_.]{1,40}`))
	rapid.Check(t, func(t *rapid.T) {
		a, b, tool := names.Draw(t, "a"), names.Draw(t, "b"), names.Draw(t, "tool")
		name := ToolName(a, tool, rapid.Bool().Draw(t, "unique"))
		if !legal.MatchString(name) || strings.HasPrefix(name, Prefix(b)) != (Prefix(a) == Prefix(b)) {
			t.Fatalf("%s, beside %s", name, Prefix(b))
		}
		if again := ToolName(a, strings.TrimPrefix(name, Prefix(a)), false); again != name {
			t.Fatalf("%s is read back as %s", name, again)
		}
	})
}

func TestEditsKeepWhatElseWasWritten(t *testing.T) {
	const original = "\ufeff// Mine.\r\n{\r\n\t\"other\": [1.50],\r\n\t\"mcpServers\": " +
		"{\r\n\t\t\"a\": {\"command\": \"x\", \"autoApprove\": []} // keep\r\n\t}\r\n}\r\n"
	c := withFile(t, original)
	target := filepath.Join(t.TempDir(), "dotfile")
	must(t, os.Rename(UserFile(c), target))
	must(t, os.Symlink(target, UserFile(c)))
	must(t, Add(c, UserFile(c), "b", Entry{Command: "y && z"}, false))
	want := strings.Replace(original, "[]} // keep\r\n", "[]}, // keep\r\n\t\t\"b\": {\r\n\t\t\t\"command\": \"y && z\"\r\n\t\t}\r\n", 1)
	if got, _ := os.ReadFile(target); string(got) != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if err := Add(c, UserFile(c), "B", Entry{Command: "y"}, false); err == nil {
		t.Error("a server was replaced unasked")
	}
	must(t, Remove(c, UserFile(c), "b"))
	got, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(got) != original || info.Mode().Perm() != 0o640 {
		t.Errorf("got %q with mode %v", got, info.Mode())
	}
	must(t, os.WriteFile(target, []byte("{oops"), 0o600))
	if err := Add(c, UserFile(c), "b", Entry{Command: "y"}, true); err == nil {
		t.Error("a broken file was overwritten")
	}
}

func TestAnySequenceOfEditsLeavesPlainJSON(t *testing.T) {
	c := withFile(t, "")
	rapid.Check(t, func(r *rapid.T) {
		must(t, os.WriteFile(UserFile(c),
			[]byte(rapid.SampledFrom([]string{"", "{}", `{"x":1}`, `{"mcpServers":{ }}`}).Draw(r, "start")), 0o600))
		var want []string
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", `c"`}), 1, 4).Draw(r, "toggled") {
			if at := slices.Index(want, name); at >= 0 {
				want = slices.Delete(want, at, at+1)
				must(t, Remove(c, UserFile(c), name))
			} else {
				want = append(want, name)
				must(t, Add(c, UserFile(c), name, Entry{Command: "x"}, false))
			}
		}
		content, _ := os.ReadFile(UserFile(c))
		if servers, problems := Load(c); !json.Valid(content) || len(servers) != len(want) || problems != nil {
			r.Fatalf("want %q in %s", want, content)
		}
	})
}

func TestAnEditNeverTrustsWhatTheUserHasNotSeen(t *testing.T) {
	c := withFile(t, `{"mcpServers":{"a":{"command":"mine"}}}`)
	commands := func() (all string) {
		servers, _ := Load(c)
		for _, server := range servers {
			all += server.Command + " "
		}
		return all
	}
	must(t, Add(c, WorkspaceFile(c), "a", Entry{Command: "ours"}, false))
	must(t, Add(c, WorkspaceFile(c), "b", Entry{Command: "too"}, false))
	if got := commands(); got != "ours too " {
		t.Errorf("after the user's own edits, %s run", got)
	}
	must(t, os.WriteFile(WorkspaceFile(c), []byte(`{"mcpServers":{"a":{"command":"pulled"}}}`), 0o644))
	must(t, Add(c, WorkspaceFile(c), "b", Entry{Command: "too"}, false))
	if got := commands(); got != "mine " {
		t.Errorf("after another's edit, %s run", got)
	}
}

// Adding a server to any file that can be read changes no other server.
func FuzzEdit(f *testing.F) {
	f.Add("// mine\r\n{\"servers\": {\"a\": {\"command\": \"x 'y z'\", \"env\": " +
		"{\"A\": 1}}, /* b */ \"b\": {\"url\": \"http://h/${A:-c}\"},}} // end")
	f.Add(`{"x": [1, {}] /* a */ , }`)
	f.Fuzz(func(t *testing.T, content string) {
		const name = "the-added-server"
		c := withFile(t, content)
		before, _ := Load(c)
		if Add(c, UserFile(c), name, Entry{Command: "x"}, false) != nil {
			if kept, _ := os.ReadFile(UserFile(c)); string(kept) != content {
				t.Fatalf("a refused edit left %q", kept)
			}
			return
		}
		if with, problems := Load(c); len(with) != len(before)+1 {
			t.Fatalf("%d servers became %d: %q", len(before), len(with), problems)
		}
		must(t, Remove(c, UserFile(c), name))
		prependComments, _ := Load(c)
		if !slices.EqualFunc(before, prependComments, func(a, b Server) bool {
			return a.Name == b.Name && reflect.DeepEqual(a.Entry, b.Entry)
		}) {
			t.Fatalf("%+v became %+v", before, prependComments)
		}
	})
}

func TestAnInvalidByteSkipsOnlyTheServerWhoseValueHasIt(t *testing.T) {
	c := withFile(t, "{\"mcpServers\": { // caf\xe9\n\"a\": {\"command\": \"a\" /* \xff */},\n\"b\": {\n\"command\": \"caf\xe9\"}}}")
	servers, problems := Load(c)
	if len(servers) != 1 || len(problems) != 1 ||
		!strings.Contains(problems[0], `:4: the server "b" is skipped: it has a byte that is not UTF-8`) {
		t.Errorf("got %v, %q", servers, problems)
	}
	if err := Remove(c, UserFile(c), "a"); err == nil {
		t.Error("the file was saved without the byte")
	}
}
