package ledger

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/events"
)

const smallDiskVariable = "LEDGER_TEST_SMALL_DISK"

// onSmallDisk runs the test again in namespaces of its own, and returns a tmpfs
// there. In the outer run it returns "".
func onSmallDisk(t *testing.T) string {
	if dir := os.Getenv(smallDiskVariable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
			t.Skip("cannot mount:", err)
		}
		return dir
	}
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	command.Env = append(os.Environ(), smallDiskVariable+"="+t.TempDir())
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
	return ""
}

func TestAFullDiskIsNamedAndLeftBehind(t *testing.T) {
	disk := onSmallDisk(t)
	if disk == "" {
		return
	}
	h := homeAt(t, filepath.Join(disk, "state"))
	client, id, filler := homeAt(t, h.path), h.session("before"), filepath.Join(disk, "filler")
	want := []string{"before"}
	for _, writer := range []*home{client, h} {
		w, err := writer.Claim(t.Context(), id, id, func(Commit) {})
		must(t, err)
		wantError(t, os.WriteFile(filler, make([]byte, 16<<20), 0o600), "no space")
		_, err = w.Stage("kamaji", events.UserMessage{Text: strings.Repeat("refused ", 10_000)})
		must(t, err)
		_, err = w.Commit(t.Context())
		wantError(t, err, "is full")
		w.Close()
		_, err = openIn(h.path)
		wantError(t, err, "free some room")

		must(t, os.Remove(filler))
		writer.add(id, id, userMessages("after")...)
		want = append(want, "after")
		writer.wantTexts(id, want...)
		must(t, writer.verify().Err())
	}
}
