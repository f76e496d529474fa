package git_test

import (
	"path/filepath"
	"testing"

	kt "github.com/kamaji/kamaji/internal/kamajitest"
)

// gh makes the mock run a script, and keep its arguments in the file "asked".
func (r repository) gh(script string) {
	r.script(filepath.Join(r.bin, "gh"), `printf '[%s]' "$@" > asked; `+script)
}

func TestOpeningAPullRequest(t *testing.T) {
	r := newRepository(t)
	r.gh("echo 'Creating pull request' >&2; echo https://forge.example/o/r/pull/7")
	k := r.start()
	result := k.Tool("git_pr_create", kt.Input{"title": "--web $(touch ran)", "body": "it's\n`here`", "base": "-x", "draft": true})
	same(t, result.Output, "Opened https://forge.example/o/r/pull/7")
	same(t, r.Get("asked"), "[pr][create][--title=--web $(touch ran)][--body=it's\n`here`][--base=-x][--draft]")
	kt.Expect(t, k.Tool("git_pr_create", kt.Input{"title": " "}), failed, "empty")
	r.gh("echo 'aborted: you must first push the current branch to a remote' >&2; exit 1")
	kt.Expect(t, k.Tool("git_pr_create", kt.Input{"title": "t"}), failed, "aborted", "git push -u")
	same(t, r.Get("asked"), "[pr][create][--title=t][--body=]")
}

func TestListingPullRequests(t *testing.T) {
	r := newRepository(t)
	r.gh(`printf %s '[{"number":7,"title":"Mend\n\u001b[2Jit","state":"OPEN","isDraft":true,"headRefName":"fix","baseRefName":"main",` +
		`"url":"https://forge.example/7","author":{"login":"tester"}}]'`)
	k := r.start()
	same(t, k.Tool("git_pr_list", "").Output, "#7 Mend it (open, draft)\n  fix into main, by tester\n  https://forge.example/7\n")
	kt.Expect(t, k.Tool("git_pr_list", kt.Input{"state": "all", "search": "-label:bug", "limit": 1}), ok, "may be more")
	same(t, r.Get("asked"),
		"[pr][list][--state=all][--limit=1][--search=-label:bug][--json=number,title,state,isDraft,headRefName,baseRefName,url,author]")
	r.gh("echo []")
	kt.Expect(t, k.Tool("git_pr_list", ""), ok, "No pull requests")
	r.gh("echo not JSON")
	kt.Expect(t, k.Tool("git_pr_list", ""), failed, "not JSON")
	r.gh("exit 4")
	kt.Expect(t, k.Tool("git_pr_list", ""), failed, "gh auth login")
}

func TestWithoutGh(t *testing.T) {
	r := newRepository(t)
	r.Env["PATH"] = t.TempDir()
	kt.Expect(t, r.start().Tool("git_pr_list", ""), failed, "gh is not installed", "cli.github.com")
}
