package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models/scripted"
)

func (u user) listed(filters ...string) []ledger.Summary {
	u.T.Helper()
	var list []ledger.Summary
	for line := range strings.Lines(u.do(append([]string{"sessions", "--json"}, filters...)...)) {
		list = append(list, ledger.Summary{})
		must(u.T, json.Unmarshal([]byte(line), &list[len(list)-1]))
	}
	return list
}

// stateWith lists the files of the state folder that hold a text.
func (u user) stateWith(text string) (paths []string) {
	must(u.T, filepath.WalkDir(u.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(u.Get(path), text) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// playFamily scripts a session with a changed file, a large body and a child.
func (u user) playFamily() {
	u.play(func(prompt string) []events.ModelReplied {
		if strings.Contains(prompt, "child's task") {
			return []events.ModelReplied{scripted.Say("The staging port is 48213.")}
		}
		return []events.ModelReplied{
			scripted.Use("file_write", `{"file_path":"notes.txt","content":"written by the agent\n"}`),
			scripted.Use("shell_execute", `{"command":"i=0; while [ $i -lt 4000 ]; do echo a long line of output $i; i=$((i+1)); done"}`),
			scripted.Use("task", `{"agent":"chihiro","prompt":"the child's task"}`),
			scripted.Say("All done."),
		}
	})
}

func TestExportVerifyAndImportElsewhere(t *testing.T) {
	u, other := newUser(t), newUser(t)
	u.playFamily()
	u.do("run", "--profile", "unrestricted", "pay 100")
	root, exported := u.listed()[0].ID, u.do("export", "last")
	var report ledger.Report
	must(t, json.Unmarshal([]byte(u.do("verify", "--json")), &report))
	u.expect(u.start("verify", root[:8]), 0, "Intact: 2 sessions", "this ledger's key", "It does not show")
	u.expect(u.start("export", "last", "--markdown"), 0, "> pay 100", "- Works for: `"+root, "> The staging port is 48213.")
	u.expect(u.start("export"), 2, "--all")

	other.Put("good.jsonl", exported)
	other.Put("bad.jsonl", strings.Replace(exported, "pay 100", "pay 900", 1))
	other.expect(other.start("verify", "good.jsonl", "--signer", report.Signer), 0, "another ledger's key, "+report.Signer)
	other.expect(other.start("verify", "good.jsonl", "--signer", "0123"), 1, "signed by key 0123")
	other.expect(other.start("verify", "bad.jsonl"), 1, root, "was altered")
	other.expect(other.start("verify", "absent.jsonl"), 2, "no such file")
	other.expect(other.start("import", "bad.jsonl"), 1, "nothing was imported")
	piped := other.command("import", "-")
	piped.Stdin = strings.NewReader(exported)
	must(t, piped.Start())
	other.expect(piped, 0, root, "grant nothing here")
	other.expect(other.start("import", "good.jsonl"), 0, "0 events added")
	if other.do("log", root, "--json") != u.do("log", root, "--json") {
		t.Fatal("the imported session differs")
	}
	other.expect(other.start("recall", "staging", "port"), 0, "Nothing matches")
	other.expect(other.start("recall", "--all", "staging", "port"), 0, "48213")
}

func TestForgetAsksAndThenErases(t *testing.T) {
	u := newUser(t)
	u.playFamily()
	u.do("run", "--profile", "unrestricted", "private-9034")
	list := u.listed()
	root, child := list[0].ID, list[1].ID
	u.Put(filepath.Join(u.Home, "spool", child+".call"), "private-9034, cut off by a crash")

	u.expect(u.start("forget", root), 2, "--yes")
	u.expect(u.start("forget", root, "--dry-run"), 0, "Would erase 2 sessions")
	u.expect(u.start("forget", child, "--yes"), 2, "kamaji forget "+root)
	u.expect(u.start("sessions", "prune", "--older-than", "1d", "--yes"), 0, "No session is that old")
	u.expect(u.start("sessions", "prune", "--older-than", "0h", "--yes"), 0, "Erased 2 sessions")
	for _, text := range []string{"private-9034", "48213", "line of output", "written by the agent"} {
		if files := u.stateWith(text); len(files) > 0 {
			t.Errorf("%q is still in %v", text, files)
		}
	}
	u.expect(u.start("verify"), 0, "0 sessions")
}

func TestADamagedSessionIsNamedAndBlocksNothing(t *testing.T) {
	u := newUser(t)
	u.playSteps(scripted.Say("fine"))
	u.do("run", "first")
	u.do("run", "--continue", "marker-4471")
	u.do("run", "--continue", "third")
	damaged := u.listed()[0].ID
	for _, path := range u.stateWith("marker-4471") {
		must(t, os.WriteFile(path, bytes.ReplaceAll([]byte(u.Get(path)), []byte("marker-4471"), []byte("marker-4470")), 0o600))
	}
	u.expect(u.start("verify"), 1, "session "+damaged+" is damaged: event", "kamaji fork "+damaged, "set-aside")
	u.expect(u.start("sessions"), 0, "damaged")
	u.expect(u.start("run", "--continue", "more"), 1, "kamaji verify")
	u.do("run", "a new one")
	var report ledger.Report
	must(t, json.Unmarshal(u.expect(u.start("verify", "--json"), 1).out.Bytes(), &report))
	fork := u.do("fork", damaged, "--at", fmt.Sprint(report.Damage[0].Seq-1))
	u.do("run", "--session", strings.TrimSpace(fork), "it goes on in a fork")
	u.Put("backup.jsonl", u.expect(u.start("export", "--all"), 1, "only what is intact").out.String())
	u.do("forget", damaged, "--yes")
	u.do("import", "backup.jsonl")
	u.do("run", "--session", damaged, "it goes on")
	u.expect(u.start("verify"), 0, "3 sessions")
}

func TestAges(t *testing.T) {
	const day = 24 * time.Hour
	for written, want := range map[string]time.Duration{
		"12h": 12 * time.Hour, "30D": 30 * day, " 1.5 days ": 36 * time.Hour, "1 week": 7 * day, "99999999999w": 36500 * day,
	} {
		if got, err := parseAge(written); err != nil || got != want {
			t.Errorf("%q is %v, %v", written, got, err)
		}
	}
	for _, written := range []string{"", "30", "6m", "-1d", "d", "1d2h", "1e9d"} {
		if got, err := parseAge(written); err == nil {
			t.Errorf("%q was taken for %v", written, got)
		}
	}
}

// BenchmarkManySessions times whole processes on a ledger with that many sessions.
func BenchmarkManySessions(b *testing.B) {
	for _, count := range []int{0, 100, 1000} {
		u := newUser(b)
		k := u.Play(scripted.Say("fine"))
		for n := range count {
			k.Run(fmt.Sprint("Please look into the failure of test number ", n))
		}
		k.Close()
		u.playSteps(scripted.Say("fine"))
		u.do("sessions")
		for _, args := range [][]string{{"sessions"}, {"run", "hello"}} {
			b.Run(fmt.Sprint(args[0], "/sessions=", count), func(b *testing.B) {
				var cpu time.Duration
				for b.Loop() {
					done := u.expect(u.start(args...), 0).ProcessState
					cpu += done.UserTime() + done.SystemTime()
				}
				b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}
