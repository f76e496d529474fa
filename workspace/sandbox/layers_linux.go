package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// layer is a folder of the sandbox's own, laid over the user's if there is one.
type layer struct {
	// Folder holds the upper and work folders. If it is empty, they are in memory.
	Folder string
	Lower  []string
}

func (l layer) upper() string { return filepath.Join(l.Folder, "upper") }

// stagedPath is where the keeper holds a box's nth layer, for commands to mount it from.
func stagedPath(n int) string { return "/dev/.layers/" + strconv.Itoa(n) }

// stage falls back on memory, and then on the user's folder, read-only: not every file system
// can be part of an overlay.
func (l layer) stage(path string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	err := errors.ErrUnsupported
	if l.Folder != "" {
		err = l.mount(path)
	}
	if err != nil {
		l.Folder = path + ".memory"
		err = l.mount(path)
	}
	if err != nil && len(l.Lower) > 0 {
		err = bindReadOnly(l.Lower[len(l.Lower)-1], path)
	}
	return err
}

func (l layer) mount(path string) error {
	tree, err := l.open()
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(tree) }()
	return attach(tree, path)
}

// open returns a mount that is not attached yet.
func (l layer) open() (int, error) {
	if err := os.MkdirAll(l.upper(), 0o700); err != nil {
		return 0, err
	}
	if len(l.Lower) == 0 {
		return cloneTree(l.upper())
	}
	work := filepath.Join(l.Folder, "work")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil { // a volatile mount leaves a mark
		return 0, err
	}
	// Descriptors spare the options' limit on length, and their escapes.
	var names []string
	for _, folder := range append([]string{l.upper(), work}, l.Lower...) {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, pathError("open", folder, err)
		}
		defer func() { _ = unix.Close(fd) }()
		names = append(names, fmt.Sprint("/proc/self/fd/", fd))
	}
	overlay, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, os.NewSyscallError("fsopen", err)
	}
	defer func() { _ = unix.Close(overlay) }()
	err = errors.Join(
		unix.FsconfigSetString(overlay, "upperdir", names[0]), unix.FsconfigSetString(overlay, "workdir", names[1]),
		unix.FsconfigSetString(overlay, "lowerdir", strings.Join(names[2:], ":")), unix.FsconfigSetFlag(overlay, "userxattr"),
		unix.FsconfigSetFlag(overlay, "volatile"), // or unmounting would wait for the whole disk to be synced
	)
	if err == nil {
		err = unix.FsconfigCreate(overlay)
	}
	if err != nil {
		return 0, err
	}
	// The kernel gives these no permissions, which would stop the user's backup or removal of the state folder.
	for _, own := range [...]string{"work", "work/incompat", "work/incompat/volatile", "work/incompat/volatile/dirty"} {
		_ = os.Chmod(filepath.Join(work, own), 0o700)
	}
	return unix.Fsmount(overlay, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}
