// Package disktest gives a test a small disk of its own, to fill or to make read-only.
package disktest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const folderVariable = "KAMAJI_TEST_DISK"

// Disk is a file system of 16 MiB.
type Disk struct {
	Path string
	t    *testing.T
}

// Run runs a top-level test again in namespaces of its own, where it can mount
// without being root, and calls test there. It skips where there are none.
func Run(t *testing.T, test func(Disk)) {
	if folder := os.Getenv(folderVariable); folder != "" {
		if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, "size=16m"); err != nil {
			t.Skip("cannot mount:", err)
		}
		test(Disk{Path: folder, t: t})
		return
	}
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	command.Env = append(os.Environ(), folderVariable+"="+t.TempDir())
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := command.CombinedOutput()
	if command.ProcessState == nil || strings.Contains(string(output), "--- SKIP") {
		t.Skipf("this needs a user namespace: %v %s", err, output)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// Filler is the file that Fill writes and Free removes.
func (d Disk) Filler() string { return filepath.Join(d.Path, "filler") }

// Fill leaves no room.
func (d Disk) Fill() {
	d.t.Helper()
	if err := os.WriteFile(d.Filler(), make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk gave %v", err)
	}
}

// Free gives the room back.
func (d Disk) Free() {
	d.t.Helper()
	if err := os.Remove(d.Filler()); err != nil {
		d.t.Fatal(err)
	}
}

// Protect makes the disk read-only, for root too.
func (d Disk) Protect() {
	d.t.Helper()
	if err := syscall.Mount("", d.Path, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, ""); err != nil {
		d.t.Fatal(err)
	}
}
