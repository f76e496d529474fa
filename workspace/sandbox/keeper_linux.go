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

// A keeper is this program run again, as the first process of new user, process,
// network, IPC and mount namespaces. It starts a box's commands, so that they
// share its loopback and none pays for a namespace or for Go's start-up. When
// its control socket closes it exits, and the kernel kills all that is left.
//
// A request is one byte on the control socket, with a socket for the reply and
// the command's files attached.
const (
	keeperName = "kamaji-sandbox"

	// askStart is followed by an order on the reply socket. The reply is replyYes
	// with the command's credentials and its writes' listener attached and, in time, its wait status; or
	// replyNo and the reason; or replyTooLong or replyNoDraft.
	askStart     = 's'
	askBusy      = 'b'
	replyYes     = 'y'
	replyNo      = 'n'
	replyTooLong = 'l'
	replyNoDraft = 'd'
)

// greeting is what a keeper, which is first sent its layers, prints once it is set up, or has failed to be.
type greeting struct {
	Problem  string
	Landlock int
	OwnProc  bool
}

// order travels as gob, which keeps a name that is not UTF-8 as it is.
type order struct {
	Argv, Env []string
	Dir       string
	Layout    layout
	// Extra is set if descriptor 3 is attached. It follows the two outputs, and the
	// input, if there is one, comes last.
	Extra bool
}

var errKeeperGone = errors.New("its first process has ended")

// keeper is Kamaji's end.
type keeper struct {
	greeting
	command *exec.Cmd
	control *os.File
}

func startKeeper(layers []layer) (*keeper, error) {
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName},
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
	k := &keeper{command: command, control: control}
	if gob.NewEncoder(control).Encode(layers) != nil || gob.NewDecoder(control).Decode(&k.greeting) != nil {
		err = errKeeperGone
	} else if k.Problem != "" {
		err = errors.New(k.Problem)
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

// close returns when every process in the box is gone.
func (k *keeper) close() {
	_ = k.control.Close()
	_ = k.command.Process.Kill()
	_ = k.command.Wait()
}

// ask sends a request, and returns the socket for its reply.
func (k *keeper) ask(request byte, files ...*os.File) (*os.File, error) {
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
		if send(k.control, request, unix.UnixRights(attached...)) != nil {
			err = errKeeperGone
		}
	}
	if err != nil {
		_ = reply.Close()
		return nil, err
	}
	return reply, nil
}

// busy reports whether any process is left in the box.
func (k *keeper) busy() bool {
	reply, err := k.ask(askBusy)
	if err != nil {
		return !errors.Is(err, errKeeperGone)
	}
	defer reply.Close()
	answer, _, _ := receive(reply)
	return answer == replyYes
}

func (k *keeper) start(program Program, view layout) (Child, error) {
	reply, err := k.ask(askStart, program.Files[1], program.Files[2], program.Extra, program.Files[0])
	if err != nil {
		return Child{}, err
	}
	pid, listener, err := place(reply, order{Argv: program.Argv, Env: program.Env, Dir: program.Dir, Layout: view, Extra: program.Extra != nil})
	if err != nil {
		_ = reply.Close()
		return Child{}, err
	}
	seal := func() { _, _ = reply.Write([]byte{replyYes}) } // a command that has ended is sealed already
	return Child{PID: pid, Seal: seal, listener: listener, Wait: func() syscall.WaitStatus {
		defer reply.Close()
		status := Killed // with the keeper, if there is no word
		_ = binary.Read(reply, binary.NativeEndian, &status)
		return status
	}}, nil
}

// place gives an order, and returns the command's process id as Kamaji sees it:
// the kernel translates it in the credentials.
func place(reply *os.File, o order) (pid, listener int, _ error) {
	if gob.NewEncoder(reply).Encode(o) != nil {
		return 0, 0, errKeeperGone
	}
	answer, attached, err := receive(reply)
	switch {
	case err != nil:
		return 0, 0, fmt.Errorf("no word came from its first process: %w", err)
	case answer == replyTooLong:
		return 0, 0, unix.E2BIG
	case answer == replyNoDraft:
		return 0, 0, errNoDraft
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
