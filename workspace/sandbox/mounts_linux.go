package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// trees are copies of parts of the file system that are not attached yet, by the
// indexes of their mounts. No link is followed at the end of a path.
type trees map[int]int

// take passes over a path that is not there.
func (t trees) take(mounts []mount, wanted func(mount) bool) error {
	for i, m := range mounts {
		if !wanted(m) {
			continue
		}
		tree, err := m.open()
		if err == nil {
			t[i] = tree
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (m mount) open() (int, error) {
	if m.Access != drafted {
		return cloneTree(cmp.Or(m.Source, m.Path))
	}
	tree, err := layer{Folder: m.Source, Lower: []string{m.Path}}.open()
	if err != nil {
		return 0, fmt.Errorf("%w: %s", errNoDraft, err.Error())
	}
	return tree, nil
}

func isFolder(tree int) bool {
	var stat unix.Stat_t
	return unix.Fstat(tree, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func (t trees) close() {
	for _, tree := range t {
		_ = unix.Close(tree)
	}
}

func cloneTree(path string) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	return tree, pathError("copy the mount of", path, err)
}

func attach(tree int, path string) error {
	return pathError("mount on", path, unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// bindReadOnly shows source at target.
func bindReadOnly(source, target string) error {
	tree, err := cloneTree(source)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(tree) }()
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return pathError("protect", target, err)
	}
	return attach(tree, target)
}

func setReadOnly(path string, flags uint) error {
	return pathError("protect", path, unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

func mountMemory(path, options string) error {
	return pathError("mount memory on", path, unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options))
}

func pathError(action, path string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: action, Path: path, Err: err}
}
