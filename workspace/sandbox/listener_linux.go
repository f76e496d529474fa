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

// The kernel stops a command before each system call that can change a file, and notifies the listener. Another thread
// can change the path after it is read, so this is a record and a protection against accidents, not a security
// boundary.

// write is a change that a process is about to make. Its paths have links resolved.
type write struct {
	action   action
	path, to string
	flags    uint64
	process  int
	absent   bool // nothing is at the path; not checked for a creation or a removal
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
	// last caches the latest resolved folder, until a call could change what its name means.
	last struct{ name, resolved string }
}

// listen returns when the last of a command's processes has ended. If before refuses a write, it fails with EPERM.
func listen(fd int, before func(write) (allowed bool)) {
	l := &listener{fd: fd, root: -1, page: make([]byte, unix.PathMax)}
	defer func() {
		_ = unix.Close(l.fd)
		_ = unix.Close(l.root)
	}()
	// From Linux 6.6 on, this wakes the other side on the same processor, which is faster.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for l.await() {
		var n notification
		if l.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
			continue // the process was killed meanwhile
		}
		answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if w, isWrite := l.decode(&n); isWrite && !before(w) {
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
		if how := l.memory(n, n.arguments[2], 8); len(how) >= 8 {
			w.flags = binary.NativeEndian.Uint64(how)
		}
	default:
		w.flags = n.arguments[call.flags-1]
	}
	if w.action == opening && (w.flags&writingFlags == 0 || w.flags&unix.O_TMPFILE == unix.O_TMPFILE) {
		return w, false
	}
	w.path = l.locate(n, call.from)
	if w.action == renaming {
		w.to = l.locate(n, call.to)
	}
	if w.path != "" && !w.creates() && w.action != removing { // the recorder checks those itself
		follows := w.action == truncating || w.action == changingMode || w.action == opening && w.flags&unix.O_NOFOLLOW == 0
		w.path, w.absent = l.examine(w.path, follows)
	}
	if w.action == renaming || w.action == removing {
		l.last.name = ""
	}
	return w, w.path != "" && (w.to != "" || w.action != renaming)
}

// memory returns up to size bytes that a process has at an address.
func (l *listener) memory(n *notification, address uint64, size int) []byte {
	// The next page may not be mapped, and a piece is read whole or not at all.
	const pageSize = 4096
	first := min(int(pageSize-address%pageSize), size)
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: size - first}}
	local := []unix.Iovec{{Base: &l.page[0]}}
	local[0].SetLen(size)
	count, _ := unix.ProcessVMReadv(int(n.process), local, remote, 0)
	return l.page[:max(count, 0)]
}

// pathAt reads a string from a process. Most paths are short, and a long read costs twice as much.
func (l *listener) pathAt(n *notification, address uint64) (path string, found bool) {
	for _, size := range [...]int{256, unix.PathMax} {
		if text, _, ended := bytes.Cut(l.memory(n, address, size), []byte{0}); ended {
			return string(text), true
		}
	}
	return "", false
}

// locate returns "" for a path that leads nowhere. It does not follow a link in the last name.
func (l *listener) locate(n *notification, o operand) string {
	name, found := "", true
	if o.path > 0 {
		name, found = l.pathAt(n, n.arguments[o.path-1])
	}
	if !found {
		return ""
	}
	if l.root < 0 {
		l.root, _ = unix.Open("/proc/"+strconv.Itoa(int(n.process))+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	start := "cwd"
	if o.descriptor > 0 && int32(n.arguments[o.descriptor-1]) != unix.AT_FDCWD {
		start = "fd/" + strconv.Itoa(int(int32(n.arguments[o.descriptor-1])))
	}
	for _, own := range [...]string{"/proc/self/fd/", "/dev/fd/"} { // the C library changes a mode by such a name
		if rest, found := strings.CutPrefix(name, own); found {
			number, below, _ := strings.Cut(rest, "/")
			start, name = "fd/"+number, below
		}
	}
	if filepath.IsAbs(name) {
		return l.resolve("/", name)
	}
	folder, _ := os.Readlink("/proc/" + strconv.Itoa(int(n.process)) + "/" + start)
	if !filepath.IsAbs(folder) {
		return "" // a pipe or a socket
	}
	return l.resolve(folder, name)
}

// resolve follows all but the last part of a name from a resolved folder, among the command's own mounts.
func (l *listener) resolve(folder, name string) string {
	parent, last := filepath.Split(strings.TrimRight(name, "/"))
	if last == "." || last == ".." {
		parent, last = name, ""
	}
	if parent != "" {
		if filepath.IsAbs(parent) {
			folder = "/"
		}
		folder += "/" + parent
		if folder != l.last.name {
			l.last.name, l.last.resolved = folder, l.resolveFolder(folder)
			if l.last.resolved != filepath.Clean(folder) {
				l.last.name = "" // a missing folder may appear, and a symlink may change
			}
		}
		folder = l.last.resolved
	}
	if folder == "" || last == "" {
		return folder
	}
	return strings.TrimSuffix(folder, "/") + "/" + last
}

// examine tells whether a path is absent, after following the links that it ends in if follow is set.
func (l *listener) examine(path string, follow bool) (resolved string, absent bool) {
	const maxLinks = 40
	for range maxLinks {
		count, err := unix.Readlinkat(l.root, "."+path, l.page)
		if err != nil || !follow {
			return path, errors.Is(err, unix.ENOENT)
		}
		path = l.resolve(filepath.Dir(path), string(l.page[:count]))
		if path == "" {
			break
		}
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
