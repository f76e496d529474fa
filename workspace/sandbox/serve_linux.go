package sandbox

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The supervisor starts here and not in main, so that any program that uses the sandbox, a test included, can be its
// own. Running in init also keeps the main thread, which cannot exit, from ever being the confined one.
func init() {
	if len(os.Args) > 0 && os.Args[0] == supervisorName && os.Getpid() == 1 {
		serve(os.Stdin)
		syscall.Exit(0)
	}
}

// server is the supervisor's state, in its own process.
type server struct {
	handshake

	// mu is held from a command's start until it is in waiting, so that it is not reaped earlier.
	mu      sync.Mutex
	waiting map[int]running
}

func serve(control *os.File) {
	s := &server{waiting: map[int]running{}}
	// pid 1 gets only the signals that it handles, and Go handles all.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	go func() {
		for range signals {
			s.reap()
		}
	}()
	var layers []layer
	if gob.NewDecoder(control).Decode(&layers) != nil {
		return
	}
	if err := s.setUp(layers); err != nil {
		s.Problem = err.Error()
	}
	if gob.NewEncoder(control).Encode(s.handshake) != nil || s.Problem != "" {
		return
	}
	for {
		request, attached, err := receive(control)
		if err != nil || len(attached) != 1 {
			return
		}
		fds, err := unix.ParseUnixRights(&attached[0])
		if err != nil {
			return
		}
		reply := os.NewFile(uintptr(fds[0]), "reply")
		switch request {
		case requestStart:
			go s.start(reply, fds[1:])
		case requestSocket:
			sendSocket(reply)
		default:
			answer := byte(replyNo)
			if unix.Kill(-1, 0) == nil {
				answer = replyYes
			}
			_ = send(reply, answer, nil)
			_ = reply.Close()
		}
	}
}

// start confines its own thread and forks from it. Mounts, Landlock and
// capabilities all belong to a thread, and this one ends with the goroutine.
func (s *server) start(reply *os.File, fds []int) {
	runtime.LockOSThread()
	defer func() {
		for _, fd := range fds {
			_ = unix.Close(fd)
		}
	}()
	var o startRequest
	err := gob.NewDecoder(reply).Decode(&o)
	if err == nil {
		err = os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNS))
	}
	command := running{reply: reply, gitFolder: o.Layout.GitFolder}
	if err == nil && command.gitFolder != "" {
		command.mounts, err = os.Open("/proc/thread-self/ns/mnt")
	}
	if err == nil {
		err = s.confine(o.Layout)
	}
	outputs := 2
	if o.Extra {
		outputs++
	}
	if err == nil && len(fds) == outputs {
		// Kamaji's own /dev/null is on a mount that could be written to.
		var null int
		if null, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			fds = append(fds, null)
		}
	}
	if err == nil {
		files := []uintptr{uintptr(fds[outputs])}
		for _, fd := range fds[:outputs] {
			files = append(files, uintptr(fd))
		}
		err = s.fork(o, command, files)
	}
	switch {
	case err == nil:
		return
	case errors.Is(err, unix.E2BIG):
		fmt.Fprintf(reply, "%c", replyTooLong)
	case errors.Is(err, errNoOverlay):
		fmt.Fprintf(reply, "%c", replyNoOverlay)
	default:
		fmt.Fprintf(reply, "%c%v", replyNo, err)
	}
	_ = reply.Close()
	_ = command.mounts.Close()
}

func (s *server) fork(o startRequest, command running, files []uintptr) error {
	// This fails inside another sandbox that has a listener. This thread writes no more files.
	var attached []byte
	if listener, err := reportWrites(); err == nil {
		defer func() { _ = unix.Close(listener) }()
		attached = unix.UnixRights(listener)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	attributes := syscall.ProcAttr{Dir: o.Dir, Env: o.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}}
	pid, err := syscall.ForkExec(o.Argv[0], o.Argv, &attributes)
	if err != nil {
		return fmt.Errorf("start %s in %s: %w", o.Argv[0], o.Dir, err)
	}
	// Sending another process's credentials needs a capability that this thread has dropped.
	sent := make(chan error)
	go func() {
		credentials := unix.UnixCredentials(&unix.Ucred{Pid: int32(pid), Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())})
		sent <- send(command.reply, replyYes, append(credentials, attached...))
	}()
	if err := <-sent; err != nil {
		_ = unix.Kill(-pid, unix.SIGKILL)
		return fmt.Errorf("report the command's start: %w", err)
	}
	s.waiting[pid] = command
	if command.mounts != nil {
		go s.protectOnRequest(pid, command.reply)
	}
	return nil
}

// reap collects the commands that have ended, and the orphans that pid 1 inherits.
func (s *server) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if command, ok := s.waiting[pid]; ok {
			delete(s.waiting, pid)
			if unix.Kill(-1, 0) == nil {
				command.protectGitFolder()
			}
			_ = binary.Write(command.reply, binary.NativeEndian, status)
			_ = command.reply.Close()
			go func() { _ = command.mounts.Close() }() // which waits for the kernel to take the mounts down
		}
	}
}

// running is a command that the supervisor has started.
type running struct {
	reply *os.File
	// mounts is the command's mount namespace, and gitFolder a mount in it. Both may be unset.
	mounts    *os.File
	gitFolder string
}

// protectGitFolder makes git's whole folder read-only to what keeps running after its call has returned. Mounts on
// single files are not enough: one on git's config disappears when the user's git replaces that file, and none can
// protect a missing name. It uses its own thread, which ends in the command's namespace.
func (r running) protectGitFolder() {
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

// protectOnRequest waits for a byte from Kamaji, which closes its end once the command has ended.
func (s *server) protectOnRequest(pid int, reply *os.File) {
	if n, _ := reply.Read(make([]byte, 1)); n == 1 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting[pid].protectGitFolder()
	}
}
