package self_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/self"
)

const (
	ok     = events.StatusOK
	failed = events.StatusError
	denied = events.StatusDenied
)

// described returns the tools whose schemas a search gave, in order.
func described(k *kt.Kamaji, query string) []string {
	var names []string
	for _, match := range regexp.MustCompile(`(?m)^(\w+): .*\n  input: \{`).FindAllStringSubmatch(k.Tool(self.SearchName,
		query).Output, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestSearchPutsTheRightToolFirst(t *testing.T) {
	k := kt.NewSite(t).Start(app.Services{})
	for query, want := range map[string]string{
		"open a pull request": "git_pr_create", "list PRs": "git_pr_list", "Docker": "container", "ask the user": "question",
		"who changed this line?": "git_blame", "stop a background job": "shell_job", "committing staged changes": "git_commit",
		"read a web page": "fetch", "past sessions": "recall",
	} {
		if got := described(k, query); len(got) == 0 || got[0] != want || len(got) > 6 {
			t.Errorf("%q found %v, want %s first", query, got, want)
		}
	}
	if got := described(k, "Git_Diff, webfetch"); !slices.Equal(got, []string{"git_diff", "fetch"}) {
		t.Errorf("two names found %v", got)
	}
	for _, query := range []string{"", "xyzzy", "the"} {
		result := k.Tool(self.SearchName, query)
		kt.Expect(t, result, ok, "web: fetch, download, sourcegraph\n")
		kt.Lacks(t, result, self.CallName)
	}
}

func TestACallThroughThePairIsTheInnerCall(t *testing.T) {
	site := kt.NewSite(t)
	site.Put("f", "content")
	k := site.Start(app.Services{})
	for _, input := range []string{
		`{"name":"file_read","input":{"path":"f"}}`, `{"name":"file_read","input":"f"}`, `{"name":"file_read","input":"{\"path\":\"f\"}"}`,
		`{"tool":"File-Read","arguments":{"path":"f"}}`, `{"name":"` + self.CallName + `","input":{"name":"file_read","input":"f"}}`,
	} {
		if result := k.Tool(self.CallName, input); result.Tool != "file_read" || result.Output != "content" {
			t.Errorf("%s: %s gave %q", input, result.Tool, result.Output)
		}
	}
	kt.Expect(t, k.Tool(self.CallName, `{"name":"get_current_directory"}`), ok, site.Workspace)
	kt.Expect(t, k.Tool(self.CallName, `{"name":"get_current_directory","input":null}`), ok, site.Workspace)
	for input, want := range map[string]string{
		`{}`: "name", `{"name":""}`: "name of the tool", `{"name":"file_read","path":"f"}`: `no argument "path"`,
		`{"name":"file_raed"}`: "did you mean file_read?", `{"name":"file_read","input":{"bogus":1}}`: "invalid input for file_read",
	} {
		kt.Expect(t, k.Tool(self.CallName, input), failed, want)
	}
}

func TestAnAgentPagesThroughAClippedResult(t *testing.T) {
	site := kt.NewSite(t)
	var whole strings.Builder
	for n := range 20_000 {
		fmt.Fprintf(&whole, "línea %d\n", n)
	}
	site.Put("long", whole.String())
	printing := scripted.Use("shell_execute", `{"command":"cat long"}`)
	k := site.Play(printing)
	session, _ := k.Run("go")
	clipped := kt.Of[events.ToolFinished](k.Events(session))[0]
	kt.Lacks(t, clipped, "línea 10000\n")
	var named struct{ ID string }
	kt.Must(t, json.Unmarshal([]byte(regexp.MustCompile(`\{"id":"\w+"\}`).FindString(clipped.Output)), &named))

	finding := scripted.Use(self.OutputName, `{"id":"`+named.ID+`","find":"10000"}`)
	k = site.Play(finding, printing, finding)
	session, _ = k.Run("go")
	results := kt.Of[events.ToolFinished](k.Events(session))
	kt.Expect(t, results[0], failed, "no output has the id") // it is another session's
	kt.Expect(t, results[2], ok, "Go on with offset")
	if !strings.HasPrefix(results[2].Output, "línea 10000\n") || results[2].Full.Hash != "" {
		t.Errorf("the page starts %.40q, and its clipping is %v", results[2].Output, results[2].Full)
	}
	kt.Expect(t, k.Tool(self.OutputName, named.ID), ok, whole.String())
	kt.Expect(t, k.Tool(self.OutputName, ""), failed, "no output has the id")
}
