package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel stops a command before each system call that can change a file, and tells
// the listener. Another thread can change the path after it has been read, so what
// comes of this is a record, and a protection against accidents. It is no boundary.

// write is a change that a process is about to make. Its paths have links resolved.
type write struct {
	action   action
	path, to string
	flags    uint64
	process  int
	absent   bool // nothing is at the path
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id        uint64
	process   uint32
	_         uint32
	number    uint32
	_         uint32
	_         uint64
	arguments [6]uint64
}

type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

type listener struct {
	fd   int
	root int // the command's, once it is known
	page []byte
	// last is the latest folder that was resolved, until a call could change what its name means.
	last struct{ name, resolved string }
}

// listen returns when the last of a command's processes has ended. A write that
// before refuses fails with EPERM.
func listen(fd int, before func(write) (allowed bool)) {
	l := &listener{fd: fd, root: -1, page: make([]byte, unix.PathMax)}
	defer func() { _, _ = unix.Close(l.fd), unix.Close(l.root) }()
	// From Linux 6.6 on, this has the two sides take turns on one processor.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for l.await() {
		var n notification
		if l.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
			continue // the process was killed meanwhile
		}
		answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if w, writes := l.decode(&n); writes && !before(w) {
			answer = response{id: n.id, errno: -int32(unix.EPERM)}
		}
		_ = l.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	}
}

func (l *listener) await() bool {
	for {
		polled := [1]unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(polled[:], -1); !errors.Is(err, unix.EINTR) && polled[0].Revents != unix.POLLERR {
			return polled[0].Revents&unix.POLLIN != 0
		}
	}
}

func (l *listener) control(request uintptr, argument unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(argument)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// decode reports false for a call that will fail, or that changes nothing.
func (l *listener) decode(n *notification) (write, bool) {
	call := writingCalls[slices.IndexFunc(writingCalls, func(c writingCall) bool { return c.number == n.number })]
	w := write{action: call.action, process: int(n.process)}
	switch call.flags {
	case 0:
	case impliedFlags:
		w.flags = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	case pointedFlags:
		if how := l.memory(n, n.arguments[2]); len(how) >= 8 {
			w.flags = binary.NativeEndian.Uint64(how)
		}
	default:
		w.flags = n.arguments[call.flags-1]
	}
	if w.action == opening && (w.flags&writingFlags == 0 || w.flags&unix.O_TMPFILE == unix.O_TMPFILE) {
		return w, false
	}
	follows := w.action == truncating || w.action == changingMode || w.action == opening && w.flags&(unix.O_NOFOLLOW|unix.O_EXCL) == 0
	if w.path, w.absent = l.locate(n, call.from, follows); w.action == renaming {
		w.to, _ = l.locate(n, call.to, false)
	}
	if w.action == renaming || w.action == removing {
		l.last.name = ""
	}
	return w, w.path != "" && (w.to != "" || w.action != renaming)
}

// memory returns what a process has at an address, as far as a path can go.
func (l *listener) memory(n *notification, address uint64) []byte {
	// The next page may not be mapped, and a piece is read whole or not at all.
	const pageSize = 4096
	first := int(pageSize - address%pageSize)
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: len(l.page) - first}}
	local := []unix.Iovec{{Base: &l.page[0]}}
	local[0].SetLen(len(l.page))
	count, _ := unix.ProcessVMReadv(int(n.process), local, remote, 0)
	return l.page[:max(count, 0)]
}

// locate returns "" for a path that leads nowhere.
func (l *listener) locate(n *notification, o operand, follow bool) (path string, absent bool) {
	var name string
	if o.path > 0 {
		text, _, ended := bytes.Cut(l.memory(n, n.arguments[o.path-1]), []byte{0})
		if name = string(text); !ended {
			return "", true
		}
	}
	process := "/proc/" + strconv.Itoa(int(n.process))
	if l.root < 0 {
		l.root, _ = unix.Open(process+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	start := "/cwd"
	if o.descriptor > 0 && int32(n.arguments[o.descriptor-1]) != unix.AT_FDCWD {
		start = "/fd/" + strconv.Itoa(int(int32(n.arguments[o.descriptor-1])))
	}
	for _, own := range [...]string{"/proc/self/fd/", "/dev/fd/"} { // the C library changes a mode by such a name
		if rest, found := strings.CutPrefix(name, own); found {
			number, below, _ := strings.Cut(rest, "/")
			start, name = "/fd/"+number, below
		}
	}
	folder := "/"
	if !filepath.IsAbs(name) {
		if folder, _ = os.Readlink(process + start); !filepath.IsAbs(folder) {
			return "", true // a pipe or a socket
		}
	}
	return l.resolve(folder, name, follow)
}

// resolve follows a name from a resolved folder, among the command's own mounts.
func (l *listener) resolve(folder, name string, follow bool) (path string, absent bool) {
	const maxLinks = 40
	for range maxLinks {
		parent, last := filepath.Split(strings.TrimRight(name, "/"))
		if last == "." || last == ".." {
			parent, last = name, ""
		}
		if parent != "" {
			if filepath.IsAbs(parent) {
				folder = "/"
			}
			if folder += "/" + parent; folder != l.last.name {
				if l.last.name, l.last.resolved = folder, l.resolveFolder(folder); l.last.resolved != filepath.Clean(folder) {
					l.last.name = "" // a missing folder may come, and a link be turned
				}
			}
			if folder = l.last.resolved; folder == "" {
				return "", true
			}
		}
		path = filepath.Join(folder, last)
		count, err := unix.Readlinkat(l.root, "."+path, l.page)
		if err != nil || !follow {
			return path, errors.Is(err, unix.ENOENT)
		}
		name = string(l.page[:count])
	}
	return "", true
}

func (l *listener) resolveFolder(path string) string {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(l.root, path, &how)
	if err == nil {
		_ = unix.Close(fd)
		return filepath.Clean(path) // most have no link in them
	}
	// The kernel gives up on ".." if anything on the machine was renamed meanwhile.
	for how.Resolve = unix.RESOLVE_IN_ROOT; errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EAGAIN); {
		if fd, err = unix.Openat2(l.root, path, &how); errors.Is(err, unix.ELOOP) {
			return ""
		}
	}
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	resolved, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return resolved
}
