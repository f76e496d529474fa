package sandbox

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// A supervisor is this program run again, as pid 1 of new user, pid, network, IPC and mount namespaces. It starts an
// instance's commands, so that they share its loopback and none pays for new namespaces or Go's start-up. When its
// control socket closes it exits, and the kernel kills every process that is left.
//
// A request is one byte on the control socket, with a socket for the reply and the command's files attached.
const (
	supervisorName = "kamaji-sandbox"

	// requestStart is followed by a startRequest on the reply socket. The reply is replyYes, with the command's credentials
	// and seccomp listener attached, and later its wait status; or replyNo and the reason; or replyTooLong or
	// replyNoOverlay.
	requestStart   = 's'
	requestBusy    = 'b'
	requestSocket  = 'n' // the reply is replyYes, with a TCP socket of the instance's network attached
	replyYes       = 'y'
	replyNo        = 'n'
	replyTooLong   = 'l'
	replyNoOverlay = 'd'
)

// handshake is a supervisor's answer to the layers that it is sent first. Problem is set if set-up failed.
type handshake struct {
	Problem  string
	Landlock int
	OwnProc  bool
}

// startRequest is sent as gob, which preserves names that are not UTF-8.
type startRequest struct {
	Argv, Env []string
	Dir       string
	Layout    layout
	// Extra is set if descriptor 3 is attached. The order is stdout, stderr, descriptor 3, and then stdin if there is
	// one.
	Extra bool
}

var errSupervisorGone = errors.New("its first process has ended")

// supervisor is Kamaji's handle on that process.
type supervisor struct {
	handshake
	command *exec.Cmd
	control *os.File
}

func startSupervisor(layers []layer) (*supervisor, error) {
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{supervisorName},
		Dir: "/", Env: []string{"GOMAXPROCS=1"}, Stdin: theirs,
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:      true,
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE},
		},
	}
	if err := command.Start(); err != nil {
		_ = control.Close()
		return nil, fmt.Errorf("cannot make namespaces (%w)", errors.Unwrap(err))
	}
	_ = theirs.Close()
	sup := &supervisor{command: command, control: control}
	if gob.NewEncoder(control).Encode(layers) != nil || gob.NewDecoder(control).Decode(&sup.handshake) != nil {
		err = errSupervisorGone
	} else if sup.Problem != "" {
		err = errors.New(sup.Problem)
	}
	if err != nil {
		sup.close()
		return nil, err
	}
	return sup, nil
}

// close returns when every process in the instance is gone.
func (sup *supervisor) close() {
	_ = sup.control.Close()
	_ = sup.command.Process.Kill()
	_ = sup.command.Wait()
}

// request sends a request, and returns the socket for its reply.
func (sup *supervisor) request(request byte, files ...*os.File) (*os.File, error) {
	reply, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	attached := []int{int(theirs.Fd())}
	for _, file := range files {
		if file != nil {
			attached = append(attached, int(file.Fd()))
		}
	}
	if err = unix.SetsockoptInt(int(reply.Fd()), unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err == nil {
		if send(sup.control, request, unix.UnixRights(attached...)) != nil {
			err = errSupervisorGone
		}
	}
	if err != nil {
		_ = reply.Close()
		return nil, err
	}
	return reply, nil
}

// busy reports whether any process is left in the instance.
func (sup *supervisor) busy() bool {
	reply, err := sup.request(requestBusy)
	if err != nil {
		return !errors.Is(err, errSupervisorGone)
	}
	defer reply.Close()
	answer, _, _ := receive(reply)
	return answer == replyYes
}

func (sup *supervisor) start(program Program, view layout) (Child, error) {
	reply, err := sup.request(requestStart, program.Files[1], program.Files[2], program.Extra, program.Files[0])
	if err != nil {
		return Child{}, err
	}
	request := startRequest{Argv: program.Argv, Env: program.Env, Dir: program.Dir, Layout: view, Extra: program.Extra != nil}
	pid, listener, err := sendStart(reply, request)
	if err != nil {
		_ = reply.Close()
		return Child{}, err
	}
	protect := func() { _, _ = reply.Write([]byte{replyYes}) } // after the command has ended, this is done already
	return Child{PID: pid, ProtectGitFolder: protect, listener: listener, Wait: func() syscall.WaitStatus {
		defer reply.Close()
		status := Killed // if no status arrives, it died with the supervisor
		_ = binary.Read(reply, binary.NativeEndian, &status)
		return status
	}}, nil
}

// sendStart sends a request, and returns the command's pid in Kamaji's namespace, which the kernel puts in the
// credentials.
func sendStart(reply *os.File, o startRequest) (pid, listener int, _ error) {
	if gob.NewEncoder(reply).Encode(o) != nil {
		return 0, 0, errSupervisorGone
	}
	answer, attached, err := receive(reply)
	switch {
	case err != nil:
		return 0, 0, fmt.Errorf("no reply from its first process: %w", err)
	case answer == replyTooLong:
		return 0, 0, unix.E2BIG
	case answer == replyNoOverlay:
		return 0, 0, errNoOverlay
	case answer != replyYes:
		reason, _ := io.ReadAll(reply)
		return 0, 0, errors.New(string(reason))
	}
	for i := range attached {
		if credentials, err := unix.ParseUnixCredentials(&attached[i]); err == nil {
			pid = int(credentials.Pid)
		} else if fds, err := unix.ParseUnixRights(&attached[i]); err == nil {
			listener = fds[0]
		}
	}
	if pid == 0 {
		return 0, 0, errors.New("its first process did not name the command")
	}
	return pid, listener, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(fds[0]), "sandbox"), os.NewFile(uintptr(fds[1]), "sandbox"), nil
}

func send(socket *os.File, message byte, attached []byte) error {
	for {
		if err := unix.Sendmsg(int(socket.Fd()), []byte{message}, attached, nil, unix.MSG_NOSIGNAL); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func receive(socket *os.File) (message byte, attached []unix.SocketControlMessage, err error) {
	var one [1]byte
	var space [128]byte
	for {
		n, used, _, _, err := unix.Recvmsg(int(socket.Fd()), one[:], space[:], unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, nil, err
		case n == 0:
			return 0, nil, io.EOF
		}
		attached, err = unix.ParseSocketControlMessage(space[:used])
		return one[0], attached, err
	}
}
