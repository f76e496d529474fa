package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// confine permanently restricts the calling thread and its children to a layout.
func (s *server) confine(view layout) error {
	if err := applyMounts(view); err != nil {
		return err
	}
	if err := mountAtOriginal(view.Copy); err != nil {
		return err
	}
	open := []string{"/dev"}
	for _, m := range view.Mounts {
		if m.isWritable() {
			open = append(open, m.Path)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if s.Landlock > 0 {
		if err := restrict(s.Landlock, open); err != nil {
			return fmt.Errorf("apply Landlock: %w", err)
		}
	}
	return dropCapabilities()
}

func (m mount) isWritable() bool {
	return m.Access == own || m.Access == overlaid || m.Access == writable
}

var errNoOverlay = errors.New("cannot mount an overlay on the work tree")

// placeholders holds the symlinks and files that are created for one command.
const placeholders = "/dev/.stand-ins"

func applyMounts(view layout) error {
	// The writable mounts are cloned first, so that they stay writable and have no pins.
	copies := trees{}
	defer copies.close()
	if err := copies.clone(view.Mounts, mount.isWritable); err != nil {
		return err
	}
	if err := setReadOnly("/", unix.AT_RECURSIVE); err != nil {
		return err
	}
	if err := copies.clone(view.Mounts, func(m mount) bool { return m.Access == shown }); err != nil {
		return err
	}
	if slices.ContainsFunc(view.Mounts, func(m mount) bool { return m.Access == replaced || m.Access == linked && m.Cover == "" }) {
		if err := mountTmpfs(placeholders, "mode=755"); err != nil {
			return err
		}
	}
	// A path cannot be renamed while anything is mounted on it, even a hidden mount. The clones then hide the pins,
	// since a visible mount would also stop files from being renamed into and out of its folder.
	for _, pin := range slices.Backward(view.Pins) {
		if err := bindPin(pin); ignoreErr(err, fs.ErrNotExist) != nil {
			return err
		}
	}
	var covers []string
	for i, m := range view.Mounts {
		isCover, err := m.apply(i, copies)
		if ignoreErr(err, fs.ErrNotExist) != nil {
			return err
		}
		if isCover && err == nil {
			covers = append(covers, m.Path)
		}
	}
	for _, cover := range covers { // last, since mount points are created in them
		// One that is gone, or no longer a mount, is under another.
		if err := setReadOnly(cover, 0); ignoreErr(ignoreErr(err, fs.ErrNotExist), unix.EINVAL) != nil {
			return err
		}
	}
	return nil
}

func ignoreErr(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// bindPin makes a path a mount point. What is mounted does not matter.
func bindPin(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return bindReadOnly("/dev/pts", path)
	}
	return bindReadOnly(emptyFile, path)
}

// apply makes the nth mount, and reports whether it is a tmpfs that is still writable.
func (m mount) apply(n int, copies trees) (isCover bool, _ error) {
	switch m.Access {
	case shown, own, overlaid, writable:
		tree, ok := copies[n]
		switch {
		case !ok:
			return false, nil
		case m.Path == "/":
			return false, errors.New("the workspace is the root folder, which leaves nothing to protect")
		}
		if err := m.makeMountPoint(isFolder(tree)); err != nil {
			return false, err
		}
		return false, attach(tree, m.Path)
	case readOnly:
		return false, bindReadOnly(m.Path, m.Path)
	case linked, replaced:
		return false, m.mountPlaceholder(fmt.Sprint(placeholders, "/", n))
	}
	info, err := os.Lstat(m.Path)
	if err != nil {
		return false, ignoreErr(err, fs.ErrPermission) // the command has no access to it either
	}
	placeholder, mode := emptyFile, "mode=555"
	if m.Access == denied {
		placeholder, mode = deniedFile, "mode=0"
	}
	if !info.IsDir() {
		return false, bindReadOnly(placeholder, m.Path)
	}
	return true, mountTmpfs(m.Path, mode)
}

// mountPlaceholder puts a new symlink or file at a mount's path.
func (m mount) mountPlaceholder(scratch string) (err error) {
	switch {
	case m.Access == linked && m.Cover != "":
		return m.inCover(func(cover *os.Root, name string) error {
			_ = cover.Remove(name) // an earlier command's
			return ignoreErr(cover.Symlink(m.Source, name), fs.ErrExist)
		})
	case m.Access == linked:
		err = os.Symlink(m.Source, scratch)
	default:
		err = errors.Join(os.WriteFile(scratch, m.Content, 0o444), m.makeMountPoint(false))
	}
	if err != nil {
		return err
	}
	return bindReadOnly(scratch, m.Path)
}

// makeMountPoint creates a mount point, replacing anything else that a command has left there.
func (m mount) makeMountPoint(folder bool) error {
	if m.Cover == "" {
		return nil
	}
	return m.inCover(func(cover *os.Root, name string) error { return ensure(cover, name, folder) })
}

// inCover creates the folders above a mount in its cover, and then calls act.
func (m mount) inCover(act func(cover *os.Root, name string) error) error {
	cover, err := os.OpenRoot(m.Cover)
	if err != nil {
		return err
	}
	defer cover.Close()
	name := m.Path[len(m.Cover)+1:]
	for i := range len(name) {
		if name[i] == '/' && err == nil {
			err = ensure(cover, name[:i], true)
		}
	}
	if err != nil {
		return err
	}
	return act(cover, name)
}

func ensure(cover *os.Root, name string, folder bool) error {
	if info, err := cover.Lstat(name); err == nil {
		if folder && info.IsDir() || !folder && info.Mode().IsRegular() {
			return nil
		}
		_ = cover.RemoveAll(name) // making it reports a failure
	}
	if folder {
		return ignoreErr(cover.Mkdir(name, 0o755), fs.ErrExist)
	}
	return cover.WriteFile(name, nil, 0o644)
}

// dropCapabilities empties the bounding set too, or root would regain them at its next exec.
func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && capability > 0 {
			break // past the kernel's last
		}
		if err != nil {
			return os.NewSyscallError("drop a capability", err)
		}
	}
	var none [2]unix.CapUserData
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}
