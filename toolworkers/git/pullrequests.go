package git

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	githubTimeout    = 2 * time.Minute
	defaultListLimit = 30
)

type createInput struct {
	Title string `json:"title"`
	Body  string `json:"body,omitempty"`
	Base  string `json:"base,omitempty" jsonschema:"branch to merge into; default the repository's main one"`
	Head  string `json:"head,omitempty" jsonschema:"branch with the changes; default the current one"`
	Draft bool   `json:"draft,omitempty"`
}

type listInput struct {
	State  string `json:"state,omitempty" jsonschema:"default open"`
	Author string `json:"author,omitempty" jsonschema:"a login, or @me"`
	Base   string `json:"base,omitempty"`
	Search string `json:"search,omitempty" jsonschema:"in GitHub's search syntax"`
	Limit  int    `json:"limit,omitempty" jsonschema:"default 30"`
}

type pullRequest struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	State  string `json:"state"`
	Draft  bool   `json:"isDraft"`
	Head   string `json:"headRefName"`
	Base   string `json:"baseRefName"`
	URL    string `json:"url"`
	Author struct {
		Login string `json:"login"`
	} `json:"author"`
}

const pullRequestFields = "number,title,state,isDraft,headRefName,baseRefName,url,author"

// option joins a value to its flag, so that it is never read as a flag. An
// empty value gives no option.
func option(args []string, flag, value string) []string {
	if value == "" {
		return args
	}
	return append(args, flag+"="+value)
}

func (in createInput) args() []string {
	args := []string{"pr", "create", "--title=" + in.Title, "--body=" + in.Body}
	args = option(option(args, "--base", in.Base), "--head", in.Head)
	if in.Draft {
		args = append(args, "--draft")
	}
	return args
}

func (in listInput) args() []string {
	args := []string{"pr", "list", "--state=" + cmp.Or(in.State, "open"), "--limit=" + strconv.Itoa(cmp.Or(in.Limit, defaultListLimit))}
	args = option(option(option(args, "--author", in.Author), "--base", in.Base), "--search", in.Search)
	return append(args, "--json="+pullRequestFields)
}

// ghEffects returns the effects of gh, which needs the network and the user's login.
func (t tools) ghEffects(args []string) events.Effects {
	return events.Effects{Command: t.gh.Line(args), Unsandboxed: true}
}

func (t tools) pullRequestCreate() *tool.Tool {
	return tool.Define(tool.Definition[createInput]{
		Name: "git_pr_create", Family: family, Kind: tool.Command,
		Description: "Open a GitHub pull request from a pushed branch, with gh. Use it only when the user asks for one.",
		Subject:     func(in createInput) string { return in.Title },
		Effects: func(_ *tool.Call, in createInput) (events.Effects, error) {
			if strings.TrimSpace(in.Title) == "" {
				return events.Effects{}, errors.New("the title is empty; say what the pull request does")
			}
			return t.ghEffects(in.args()), nil
		},
		Run: t.runCreate,
	})
}

type created struct {
	URL string `json:"url"`
}

func (t tools) runCreate(ctx context.Context, call *tool.Call, in createInput) (tool.Result, error) {
	output, err := t.gh.Output(ctx, process.Command{Argv: in.args(), Scope: call.Scope(), Timeout: githubTimeout})
	if _, timedOut := errors.AsType[program.TimeoutError](err); timedOut {
		err = fmt.Errorf("%w; it may have been opened, so look with git_pr_list before you try again", err)
	}
	if err != nil {
		return tool.Result{}, withRemedy(err)
	}
	output = strings.TrimSpace(text.Clean(output))
	address := output[strings.LastIndexByte(output, '\n')+1:]
	return tool.Result{Output: "Opened " + address, Metadata: created{URL: address}}, nil
}

func withRemedy(err error) error {
	const needsLogin = 4 // gh's exit code
	failure, _ := errors.AsType[program.Failure](err)
	switch {
	case failure.Code == needsLogin:
		return fmt.Errorf("%w\nThe user has to sign in with `gh auth login`, or set GH_TOKEN.", err)
	case strings.Contains(failure.Stderr, "must first push"):
		return fmt.Errorf("%w\nPush it with `git push -u origin HEAD`, then make this call again.", err)
	}
	return err
}

func (t tools) pullRequestList() *tool.Tool {
	return tool.Define(tool.Definition[listInput]{
		Name: "git_pr_list", Family: family, Kind: tool.Command,
		Description: "List the repository's GitHub pull requests, with gh.",
		Refine:      refine.Enum("state", "open", "closed", "merged", "all").And(refine.Range("limit", 1, 200)),
		Subject:     func(in listInput) string { return in.State + " " + in.Search },
		Effects:     func(_ *tool.Call, in listInput) (events.Effects, error) { return t.ghEffects(in.args()), nil },
		Run:         t.runList,
	})
}

type listed struct {
	PullRequests []pullRequest `json:"pull_requests"`
}

func (t tools) runList(ctx context.Context, call *tool.Call, in listInput) (tool.Result, error) {
	output, err := t.gh.Output(ctx, process.Command{Argv: in.args(), Scope: call.Scope(), Timeout: githubTimeout})
	if err != nil {
		return tool.Result{}, withRemedy(err)
	}
	var found listed
	if err := json.Unmarshal([]byte(output), &found.PullRequests); err != nil {
		return tool.Result{}, fmt.Errorf("gh answered %q, which is not a list of pull requests; it may need an update",
			text.OneLine(output, 200))
	}
	var out strings.Builder
	for _, pr := range found.PullRequests {
		if pr.Draft {
			pr.State += ", draft"
		}
		fmt.Fprintf(&out, "#%d %s (%s)\n  %s into %s, by %s\n  %s\n",
			pr.Number, text.OneLine(pr.Title, 256), strings.ToLower(pr.State), pr.Head, pr.Base, pr.Author.Login, pr.URL)
	}
	if len(found.PullRequests) == cmp.Or(in.Limit, defaultListLimit) {
		out.WriteString("There may be more; raise limit to see them.\n")
	}
	return tool.Result{Output: cmp.Or(text.Clean(out.String()), "No pull requests match"), Metadata: found}, nil
}
