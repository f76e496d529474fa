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

// The keeper takes over here and not in main, so that any program that uses the
// sandbox, a test among them, can be its own. It also keeps the main thread,
// which cannot exit, from ever being the one that is confined.
func init() {
	if len(os.Args) > 0 && os.Args[0] == keeperName && os.Getpid() == 1 {
		serve(os.Stdin)
		syscall.Exit(0)
	}
}

// server is the keeper's end.
type server struct {
	greeting

	// mu is held from a command's start until it is in waiting, so that it is not
	// reaped before.
	mu      sync.Mutex
	waiting map[int]running
}

func serve(control *os.File) {
	s := &server{waiting: map[int]running{}}
	// A first process gets only the signals that it handles, and Go handles all.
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
	if err := s.furnish(layers); err != nil {
		s.Problem = err.Error()
	}
	if gob.NewEncoder(control).Encode(s.greeting) != nil || s.Problem != "" {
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
		if request == askStart {
			go s.start(reply, fds[1:])
			continue
		}
		if request == askSocket {
			sendSocket(reply)
			continue
		}
		answer := byte(replyNo)
		if unix.Kill(-1, 0) == nil {
			answer = replyYes
		}
		_ = send(reply, answer, nil)
		_ = reply.Close()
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
	var o order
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
	case errors.Is(err, errNoDraft):
		fmt.Fprintf(reply, "%c", replyNoDraft)
	default:
		fmt.Fprintf(reply, "%c%v", replyNo, err)
	}
	_, _ = reply.Close(), command.mounts.Close()
}

func (s *server) fork(o order, command running, files []uintptr) error {
	// There is none inside another sandbox that listens. This thread writes no more files.
	var attached []byte
	if listener, err := reportWrites(); err == nil {
		defer func() { _ = unix.Close(listener) }()
		attached = unix.UnixRights(listener)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pid, err := syscall.ForkExec(o.Argv[0], o.Argv, &syscall.ProcAttr{Dir: o.Dir, Env: o.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
	if err != nil {
		return fmt.Errorf("start %s in %s: %w", o.Argv[0], o.Dir, err)
	}
	// Naming another process takes a capability, which this thread has given up.
	told := make(chan error)
	go func() {
		credentials := unix.UnixCredentials(&unix.Ucred{Pid: int32(pid), Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())})
		told <- send(command.reply, replyYes, append(credentials, attached...))
	}()
	if err := <-told; err != nil {
		_ = unix.Kill(-pid, unix.SIGKILL)
		return fmt.Errorf("report the command's start: %w", err)
	}
	s.waiting[pid] = command
	if command.mounts != nil {
		go s.sealOnRequest(pid, command.reply)
	}
	return nil
}

// reap collects the commands that have ended, and the orphans that fall to a
// first process.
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
				command.seal()
			}
			_ = binary.Write(command.reply, binary.NativeEndian, status)
			_ = command.reply.Close()
			go func() { _ = command.mounts.Close() }() // which waits for the kernel to take the mounts down
		}
	}
}
