package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func (u user) playCommand(command string) {
	u.playSteps(scripted.Use("shell_execute", `{"command":`+quoted(command)+`}`), scripted.Say("all done"))
}

func TestTimeTravelOnTheCommandLine(t *testing.T) {
	u := newUser(t)
	u.Put("f", "by hand\n")
	u.playCommand(`cat f; printf 'agent \033[2J\n' >> f; touch "$(printf 'odd\033[2J')"`)
	u.do("run", "--profile", "unrestricted", "add a line")
	for _, args := range [][]string{{"blame", "f"}, {"undo", "--dry-run"}, {"replay", "last"}} {
		if out := u.do(args...); strings.Contains(out, "\x1b") || !strings.Contains(out, "add a line") {
			t.Errorf("%q printed %q", args, out)
		}
	}
	var row struct {
		Line           int
		Session, Agent *string
	}
	must(t, json.Unmarshal([]byte(u.do("blame", "f:2", "--json")), &row))
	if row.Line != 2 || row.Session == nil || *row.Agent != "kamaji" ||
		!strings.Contains(u.do("blame", "f:1", "--json"), `"session":null`) {
		t.Errorf("%+v", row)
	}
	u.expect(u.start("diff", "last"), 0, "+agent")

	recording := filepath.Join(u.Env["HOME"], "session.jsonl")
	u.Put(recording, "\ufeff"+strings.ReplaceAll(u.do("export", "last"), "\n", "\r\n"))
	u.expect(u.start("replay", recording, "--speed", "1000", "--check"), 0, "as this version derives")
	u.expect(u.start("replay", recording, "--speed", "1000"), 0, "all done")
	u.expect(u.start("replay", "last", "--execute"), exitFailed, "grant nothing")
	u.expect(u.start("replay", "last", "--execute", "--profile", "unrestricted"), 0, "1 call gave")
	u.expect(u.start("replay", recording, "--execute", "--profile", "unrestricted"), exitFailed, "+agent")

	u.Put("f", "by hand\nrewritten\n")
	u.expect(u.start("undo"), exitFailed, "conflict  f", "--except")
	u.expect(u.start("undo", "--except", u.Path("f")), exitFailed, "Would undo 1 change", "(inferred)", "--yes")
	u.expect(u.start("undo", "--yes", "--except", u.Path("f")), 0, "Undid 1 change")
	u.expect(u.start("undo"), exitFailed, "nothing to undo")
	u.expect(u.start("redo"), 0, "Redid 1 change")
	for _, args := range [][]string{
		{"blame", "f:3"}, {"blame", "f:0"}, {"blame", "absent"}, {"blame", "."},
		{"fork", "last", "--at", "0"}, {"fork", "last", "--dir", "."},
		{"undo", "--to", "999"}, {"undo", "--to", "-1"}, {"undo", "nosuch"}, {"replay", "absent.jsonl"},
		{"replay", "last", "--speed", "NaN"},
	} {
		u.expect(u.start(args...), exitUsage)
	}
	elsewhere := u.command("undo", *row.Session)
	elsewhere.Dir = u.Env["HOME"]
	must(t, elsewhere.Start())
	u.expect(elsewhere, exitUsage, "belongs to")
}

func TestAConversationGoesOnFromASubfolderAndAfterARename(t *testing.T) {
	u := newUser(t)
	u.Put("sub/f", "one\n")
	must(t, exec.Command("git", "init", "-q", u.Workspace).Run())
	u.playCommand("echo agent >> sub/f")
	u.do(free("run", "first")...)
	top, sessions := u.Workspace, func() int { return strings.Count(u.do("sessions", "--json"), "\n") }
	u.Workspace = u.Path("sub")
	u.playSteps(scripted.Say("went on"))
	u.expect(u.start(free("run", "--continue", "second")...), 0, "the workspace of this session is "+top)
	must(t, os.Rename(top, top+"-renamed"))
	u.Workspace = top + "-renamed/sub"
	u.expect(u.start(free("run", "--continue", "third")...), 0, "goes on here as")
	u.do(free("run", "--continue", "fourth")...)
	if sessions() != 2 {
		t.Errorf("there are %d sessions", sessions())
	}
	u.do("tool", "view", "f")
	u.expect(u.start("diff"), 0, "+agent")
	u.expect(u.start("undo", "--yes", "--except", "typo"), exitUsage, "sub/typo")
}

func TestAnUndoThatLeavesAFileOutFails(t *testing.T) {
	u := newUser(t)
	u.Put(".gitignore", "*.db\nbuild/\n")
	for command, status := range map[string]int{"touch made; mkdir build": 0, "touch made; mkfifo pipe": exitFailed} {
		u.do(free("tool", "shell_execute", command)...)
		u.expect(u.start("undo", "--yes"), status, "Undid 1 change", "Not recorded")
		if u.Has("made") {
			t.Error("what was on record is not undone")
		}
	}
}

func TestUndoAfterAKillDuringACommand(t *testing.T) {
	for _, resume := range []bool{true, false} {
		u := newUser(t)
		u.Put("f", "one\n")
		u.playCommand("echo two > f; touch began; sleep 600")
		running := u.start("run", "--profile", "unrestricted", "go")
		kamajitest.Eventually(t, "the command", func() bool { return u.Has("began") })
		must(t, running.Process.Kill())
		_ = running.Wait()
		if resume {
			u.do("resume")
		}
		kamajitest.Eventually(t, "the diff", func() bool { return strings.Contains(u.do("diff"), "+two") })
		u.expect(u.start("blame", "f"), 0, "kamaji")
		u.do("undo", "--yes")
		if u.Get("f") != "one\n" || u.Has("began") {
			t.Errorf("resumed %t: f is %q", resume, u.Get("f"))
		}
		u.do("replay", "last", "--check")
	}
}

func TestPickPaths(t *testing.T) {
	listed := []events.FileChange{{Path: "a"}, {Path: "b"}, {Path: "c"}}
	for answer, want := range map[string][]string{"1, 3": {"a", "c"}, "2": {"b"}, "0": nil, "4": nil, "1 yes": nil, ",": nil} {
		if got, understood := pickPaths(answer, listed); !slices.Equal(got, want) || understood != (want != nil) {
			t.Errorf("%q: %q, %t", answer, got, understood)
		}
	}
}
