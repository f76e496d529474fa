package main

import (
	"encoding/json"
	"testing"

	"github.com/kamaji/kamaji/bus/natstest"
	"github.com/kamaji/kamaji/events"
)

func TestAnIsolatedTaskFromTheCommandLine(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.play(func(string) []events.ModelReplied {
		return []events.ModelReplied{shell("echo a > a; echo b > b"), say("did"), shell("rm blocker"), say("fixed")}
	})
	u.expect(u.start(free("run", "--isolate", "--check", "test ! -e blocker", "go")...), 0, "changed 2 files in a private", "kamaji accept")
	u.expect(u.start("accept", "last", "--send-back"), 2, "no accept has failed")
	u.expect(u.start("accept", "last", "--except", "c"), 2, "did not change c")
	u.expect(u.start("accept", "last", "--message", "m"), 2, "needs --branch")
	u.expect(u.start("accept", "last", "--branch", "b"), 2, "not in a git repository")
	u.expect(u.start("accept", "last", "--check", ""), 2, "needs a command")
	u.expect(u.start("forget", "last", "--dry-run"), 0, "never accepted")
	u.expect(u.start("discard", "last"), 2, "--yes")
	u.Put("blocker", "")
	u.expect(u.start("accept", "last"), 1, "the check fails on the merged files", "--send-back")
	u.expect(u.start("accept", "last", "--send-back"), 0, "fixed")
	if u.Has("a") || !u.Has("blocker") {
		t.Fatal("the workspace changed before the task was accepted")
	}
	var result acceptResult
	must(t, json.Unmarshal([]byte(u.do("accept", "last", "--except", "./b", "--json")), &result))
	if !result.Accepted || len(result.Changes) != 2 || !u.Has("a") || u.Has("b") || u.Has("blocker") {
		t.Errorf("the accept gave %+v", result)
	}
	u.expect(u.start("discard", "last", "--yes"), 2, "already accepted")
	u.expect(u.start(free("replay", "last", "--check", "--execute")...), 0, "gave the recorded result")
	u.expect(u.start("undo"), 0, "waits for review again")
	u.expect(u.start("discard", "last", "--yes"), 0, "Discarded")
}

func TestARemoteTaskIsAcceptedBesideItsWorker(t *testing.T) {
	m := newTeamOf(t, runs("echo a > a"), say("did"))
	m.Env["KAMAJI_NATS_URL"] = natstest.Server(t, natstest.JetStream) // no supplied role may accept
	m.service("serve", unbounded...)
	m.service("worker", unbounded...)
	m.expect(m.run("--isolate", "--profile", "unrestricted", "--check", "test -f a"), 0, "private copy")
	if m.Has("a") {
		t.Fatal("the workspace changed before the task was accepted")
	}
	m.expect(m.start("accept", "last"), 0, "the check passed")
	if m.Get("a") != "a\n" {
		t.Errorf("the accepted file holds %q", m.Get("a"))
	}
}
