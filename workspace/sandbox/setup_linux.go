package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// The placeholders that are mounted over hidden files.
const (
	emptyFile  = "/dev/.empty"
	deniedFile = "/dev/.denied"
)

// setUp prepares what an instance's commands share.
func (s *server) setUp(layers []layer) error {
	s.Landlock = landlockABI()
	// The commands have the supervisor's user id, and must not be able to read its memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot guard the sandbox's first process (%w)", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("cannot mount in a user namespace (%w)", err)
	}
	if err := blockCalls(); err != nil {
		return fmt.Errorf("cannot filter system calls (%w)", err)
	}
	if err := enableLoopback(); err != nil {
		return fmt.Errorf("cannot set up a private loopback (%w)", err)
	}
	// It is refused where a container masks parts of /proc.
	s.OwnProc = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "") == nil

	// The real /dev/shm may hold the workspace. Each command covers it.
	var devices []mount
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "shm"} {
		devices = append(devices, mount{Path: "/dev/" + name, Access: writable, Cover: "/dev"})
	}
	copies := trees{}
	defer copies.close()
	if err := errors.Join(copies.clone(devices, mount.isWritable), makeDev()); err != nil {
		return err
	}
	for i, device := range devices {
		if _, err := device.apply(i, copies); err != nil {
			return err
		}
	}
	for n, l := range layers {
		if err := l.stage(stagedPath(n)); err != nil {
			return err
		}
	}
	return nil
}

// makeDev omits the user's terminals, and the disks, through which root could bypass every mount.
func makeDev() error {
	if err := mountTmpfs("/dev", "mode=755"); err != nil {
		return err
	}
	err := errors.Join(
		os.Mkdir("/dev/shm", 0o755), os.Mkdir("/dev/pts", 0o755), os.Mkdir(placeholders, 0o755), os.Mkdir(configMount, 0o755),
		os.WriteFile(emptyFile, nil, 0o444), os.WriteFile(deniedFile, nil, 0),
		os.Symlink("pts/ptmx", "/dev/ptmx"), os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"), os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"),
	)
	// Without it only programs that make terminals fail.
	_ = unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")
	return err
}

func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
