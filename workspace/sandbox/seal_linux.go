package sandbox

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// A mount on git's config goes when the user's own git replaces that file, and none
// can protect a name that does not exist. So what runs on after its call has
// returned loses the right to write in git's folder at all.

// running is a command that the keeper has started.
type running struct {
	reply *os.File
	// mounts is the command's mount namespace, and gitFolder a mount in it. Both may be unset.
	mounts    *os.File
	gitFolder string
}

// seal uses a thread of its own, which ends in the command's namespace.
func (r running) seal() {
	if r.mounts == nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Unshare(unix.CLONE_FS) != nil || unix.Setns(int(r.mounts.Fd()), unix.CLONE_NEWNS) != nil {
			return
		}
		if setReadOnly(r.gitFolder, 0) != nil { // a file in it is open for writing
			_ = bindReadOnly(r.gitFolder, r.gitFolder)
		}
	}()
	<-done
}

// sealOnRequest waits for a byte from Kamaji, which closes its end once the command has ended.
func (s *server) sealOnRequest(pid int, reply *os.File) {
	if n, _ := reply.Read(make([]byte, 1)); n == 1 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting[pid].seal()
	}
}
