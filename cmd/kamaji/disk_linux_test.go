package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus/disktest"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

func TestATurnThatFillsTheDiskStopsAndResumes(t *testing.T) {
	t.Parallel()
	disktest.Run(t, func(disk disktest.Disk) {
		u := newUser(t)
		u.Env["KAMAJI_HOME"] = filepath.Join(disk.Path, "state")
		u.playSteps(shell("echo x >> count; cat /dev/zero > "+disk.Filler()+"; seq 5000"), say("went on"))
		u.expect(u.start(free("run", "go")...), exitFailed, "is full", "kamaji resume")
		disk.Free()
		u.expect(u.start("resume"), 0, "went on")
		u.do("verify")
		if u.Get("count") != "x\n" {
			t.Errorf("the command ran %q", u.Get("count"))
		}
	})
}

func TestANearlyFullDiskIsReadAndPruned(t *testing.T) {
	t.Parallel()
	disktest.Run(t, func(disk disktest.Disk) {
		u := newUser(t)
		u.Env["KAMAJI_HOME"] = filepath.Join(disk.Path, "state")
		u.do(free("tool", "shell_execute", "head -c 3000000 /dev/urandom > data")...)
		disk.Fill()
		filler, err := os.Stat(disk.Filler())
		kamajitest.Must(t, errors.Join(err, os.Truncate(disk.Filler(), filler.Size()-512<<10)))
		for _, args := range [][]string{{"sessions"}, {"log", "last"}, {"diff"}, {"export", "last"}, {"verify"}} {
			u.do(args...)
		}
		u.expect(u.start(free("tool", "shell_execute", "touch ran")...), exitFailed, "is full", "prune")
		u.do("forget", "last", "--yes")
		u.do(free("tool", "shell_execute", "rm data")...)
		u.do("verify")
	})
}

func TestAFullWorkspaceKeepsItsFiles(t *testing.T) {
	t.Parallel()
	disktest.Run(t, func(disk disktest.Disk) {
		u, long := newUser(t), strings.Repeat("line\n", 10_000)
		u.Workspace = disk.Path
		u.Put("f", long)
		u.do(free("tool", "file_write", "f|||short")...)
		edit, _, _ := strings.Cut(strings.Split(u.do("sessions"), "\n")[1], " ")
		disk.Fill()
		for _, name := range []string{"file_write", "file_append"} {
			u.expect(u.start(free("tool", name, "f|||"+long)...), exitFailed, "no space left")
		}
		u.expect(u.start("undo", edit), exitFailed, "no space left")
		if u.Get("f") != "short" {
			t.Fatalf("a failed write left %.20q", u.Get("f"))
		}
		disk.Free()
		u.do("undo", edit)
		if u.Get("f") != long {
			t.Errorf("the undo left %.20q", u.Get("f"))
		}
	})
}

func TestAReadOnlyHomeIsNamedWithAWayRoundIt(t *testing.T) {
	t.Parallel()
	disktest.Run(t, func(disk disktest.Disk) {
		u := newUser(t)
		u.playSteps(shell("touch made"), say("hello"))
		u.Env["HOME"], u.Env["KAMAJI_HOME"] = disk.Path, ""
		u.do("run", "hi")
		disk.Protect()
		for _, args := range [][]string{
			{"run", "hi"}, {"sessions"}, {"doctor"}, {"demo"}, {"permissions", "deny", "net(*)"}, {"mcp", "add", "a", "--", "true"},
		} {
			u.expect(u.start(args...), exitFailed, "read-only file system", "KAMAJI_HOME")
		}
		u.do("config")
		u.Env["KAMAJI_HOME"] = u.Home
		u.do(free("run", "hi")...)
		if !u.Has("made") {
			t.Error("the command did not run")
		}
	})
}
