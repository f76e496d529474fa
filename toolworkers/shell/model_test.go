package shell_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/shell"
	"github.com/kamaji/kamaji/workspace/history"
)

// move gives a model's next reply. job is the id of the first job that it was told about.
type move func(job string) events.ModelReplied

func use(name string, input args) move {
	return func(job string) events.ModelReplied {
		encoded, _ := json.Marshal(input)
		return scripted.Use(name, strings.ReplaceAll(string(encoded), "$JOB", job))
	}
}

// play runs a turn in which a model makes some moves, and returns their results.
func play(site *kamajitest.Site, moves ...move) []events.ToolFinished {
	k, session := playSession(site, moves...)
	return kamajitest.Of[events.ToolFinished](k.Events(session))
}

func playSession(site *kamajitest.Site, moves ...move) (*kamajitest.Kamaji, string) {
	k := site.Start(app.Services{Models: scripted.Model{Script: func(
		_ context.Context, request models.Request,
	) (events.ModelReplied, error) {
		made, job := 0, ""
		for _, message := range request.Messages {
			if _, after, found := strings.Cut(message.Text, "[Job "); found && job == "" {
				job, _, _ = strings.Cut(after, " ")
			}
			if message.Role == models.Assistant {
				made++
			}
		}
		if made < len(moves) {
			return moves[made](job), nil
		}
		return scripted.Say("done"), nil
	}}.Open})
	session, _ := k.Run("work")
	return k, session
}

func changed(result events.ToolFinished) (paths []string) {
	for _, change := range result.Changes {
		paths = append(paths, change.Path)
	}
	return paths
}

func TestASlowCommandBecomesAJobThatMustFinish(t *testing.T) {
	shell.SetForegroundLimit(t, time.Millisecond)
	site := kamajitest.NewSite(t)
	const command = gate +
		"; touch between; until [ -e more ]; do sleep 0.01; done; touch last; sleep 600 >/dev/null 2>&1 & false | cat; echo over; exit 3"
	k, session := playSession(site,
		use("bash", args{"command": command}),
		func(job string) events.ModelReplied {
			site.Put("go", "")
			kamajitest.Eventually(t, "the job's first change", func() bool { return site.Has("between") })
			return use("file_write", args{"path": "edited", "content": "a"})(job)
		},
		use("shell_job", args{"id": "$JOB"}),
		use("file_write", args{"path": "more", "content": "a"}),
		use("shell_job", args{"id": "$JOB", "wait": 7200}),
		use("shell_job", args{"id": "$JOB", "stop": true}),
	)
	results := kamajitest.Of[events.ToolFinished](k.Events(session))
	first, look, last, stop := results[0], results[2], results[4], results[5]
	kamajitest.Expect(t, first, ok, "was not stopped", "is running")
	running := events.JobStatus{ID: first.Job.ID, Running: true, MustFinish: true}
	if first.Job != running || look.Job != running || first.ExitCode != nil || first.Job.ID == "" {
		t.Errorf("while it ran, got %+v and %+v", first.Job, look.Job)
	}
	kamajitest.Expect(t, last, failed, "over\n[exit code 3]", "`false` failed", "left something running")
	if last.Job.Running || !last.Job.MustFinish || *last.ExitCode != 3 || len(last.PipeFailures) != 1 {
		t.Errorf("at its end, got %+v", last)
	}
	if !slices.Contains(changed(look), "between") || slices.Contains(changed(look), "edited") ||
		!slices.Equal(changed(last), []string{"last"}) {
		t.Errorf("its changes are %v, then %v", changed(look), changed(last))
	}
	kamajitest.Expect(t, stop, ok, "was stopped")
	_, err := k.History.Undo(t.Context(), history.Request{Session: session, TakeInferred: true})
	kamajitest.Must(t, err)
	if site.Has("between") || site.Has("last") {
		t.Error("undo left what the job made")
	}
}

func TestACallThatNoModelMadeWaits(t *testing.T) {
	shell.SetForegroundLimit(t, time.Nanosecond)
	result := kamajitest.NewSite(t).Start(app.Services{}).Tool("bash", "sleep 0.05; echo over")
	if result.Output != "over\n" || result.Job.ID != "" {
		t.Errorf("got %+v", result)
	}
}

func TestAFileThatWasPrintedWholeCountsAsRead(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	files := map[string]string{"a": "one\ntwo\n", "sub/b c": "\tthree\r\n", "sub/d.go": "four", "empty": ""}
	for name, content := range files {
		site.Put(name, content)
	}
	cases := []struct{ command, workdir, want string }{
		{"cat {a,empty}", "", "a,empty"}, {"cat -n 'b c' 2>&1", "sub", "sub/b c"}, {`cd sub && nl -ba b\ c | sed -n 1,5p`, "", "sub/b c"},
		{"sed -n '1,9p' a; echo; head -n 1 sub/*.go", "", "a,sub/d.go"},
		{"tail -2 < ../a", "sub", "a"}, {"touch other; cat a | head", "", "a"},
		{"head -1 a; tail -1 a", "", "a"}, {"head -1 a", "", ""}, {"tail -1 a", "", ""},
		{"sed -n 2p a", "", ""}, {"cat a | head -1", "", ""}, {"head -c 2 sub/d.go", "", ""},
		{"cat " + site.Path("a") + " missing", "", "a"},
		{"cat a | wc -l", "", ""}, {"cat a > copy; echo one", "", ""}, {"false && cat a", "", ""}, {"grep one a", "", ""},
		{"x=$(cat a); echo one", "", ""}, {"head -n 0 a", "", ""}, {`cd "$PWD/sub"; cat a; echo one`, "", ""},
	}
	var moves []move
	for _, c := range cases {
		moves = append(moves, use("bash", args{"command": c.command, "workdir": c.workdir}))
	}
	for i, result := range play(site, moves...) {
		if got := strings.Join(slices.Sorted(maps.Keys(result.Seen)), ","); got != cases[i].want {
			t.Errorf("%s: saw %q, want %q", cases[i].command, got, cases[i].want)
		}
		for name, hash := range result.Seen {
			if hash != events.ContentHash([]byte(files[name])) {
				t.Errorf("%s: the hash of %s is not its content's", cases[i].command, name)
			}
		}
	}
}

func TestALineThatOnlyChangesItsShellSaysSo(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Put("sub/bin/activate", "")
	noted := []string{"cd sub", "cd sub && pwd", "export A=1", ". sub/bin/activate", "cd sub; A=1"}
	var moves []move
	for _, command := range append(noted, "cd sub && ls", "cd missing", "export A=1; echo $A", "export", "pwd") {
		moves = append(moves, use("bash", args{"command": command}))
	}
	for i, result := range play(site, moves...) {
		if strings.Contains(result.Output, "does not carry over") != (i < len(noted)) {
			t.Errorf("%s: got %q", result.Title, result.Output)
		}
	}
}

func TestATimeoutThatMayBeMillisecondsEndsTheCallButNotTheCommand(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	got := play(site, use("bash", args{"command": "sleep 600", "timeout": 1000}),
		use("shell_job", args{"id": "$JOB", "wait": 1000}), use("shell_job", args{"id": "$JOB", "stop": true}))
	kamajitest.Expect(t, got[0], ok, "after 1 s, and was not stopped", "in seconds")
	kamajitest.Expect(t, got[1], ok, "is running")
	kamajitest.Expect(t, got[2], ok, "was stopped")
}

func TestAScriptsTimeoutIsSeconds(t *testing.T) {
	t.Parallel()
	result := kamajitest.NewSite(t).Start(app.Services{}).Tool("bash", args{"command": "sleep 1.2; echo over", "timeout": 1000})
	if result.Output != "over\n" {
		t.Errorf("got %+v", result)
	}
}

func TestAPatchAmongOtherCommandsRunsNothing(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	got := play(site,
		use("bash", args{"command": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n+a\n*** End Patch\nEOF\ntouch b"}))
	kamajitest.Expect(t, got[0], failed, "not run", "apply_patch tool")
	if site.Has("a") || site.Has("b") {
		t.Error("part of it ran")
	}
}
