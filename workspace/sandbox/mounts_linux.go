package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// trees are detached clones of mounts, by their index in the layout. A symlink at the end of a path is not followed.
type trees map[int]int

// clone skips a path that does not exist.
func (t trees) clone(mounts []mount, wanted func(mount) bool) error {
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
	if m.Access != overlaid {
		return cloneTree(cmp.Or(m.Source, m.Path))
	}
	tree, err := layer{Folder: m.Source, Lower: []string{m.Path}}.open()
	if err != nil {
		return 0, fmt.Errorf("%w: %s", errNoOverlay, err.Error())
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

func bindReadOnly(source, target string) error {
	tree, err := cloneTree(source)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(tree) }()
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes); err != nil {
		return pathError("protect", target, err)
	}
	return attach(tree, target)
}

func setReadOnly(path string, flags uint) error {
	return pathError("protect", path, unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

func mountTmpfs(path, options string) error {
	return pathError("mount memory on", path, unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options))
}

func pathError(action, path string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: action, Path: path, Err: err}
}

// layer is a folder that belongs to the sandbox, as an overlay on the user's if there is one.
type layer struct {
	// Folder holds the upper and work folders. If it is empty, they are in memory.
	Folder string
	Lower  []string
}

func (l layer) upper() string { return filepath.Join(l.Folder, "upper") }

// stagedPath is where the supervisor mounts an instance's nth layer, for commands to clone.
func stagedPath(n int) string { return "/dev/.layers/" + strconv.Itoa(n) }

// stage falls back on tmpfs, and then on the user's folder, read-only, since not every file system supports overlays.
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
	// Descriptors avoid the length limit and the escaping of mount options.
	var names []string
	for _, folder := range append([]string{l.upper(), work}, l.Lower...) {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, pathError("open", folder, err)
		}
		defer func() { _ = unix.Close(fd) }()
		names = append(names, fmt.Sprint("/proc/self/fd/", fd))
	}
	config, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, os.NewSyscallError("fsopen", err)
	}
	defer func() { _ = unix.Close(config) }()
	err = errors.Join(
		unix.FsconfigSetString(config, "upperdir", names[0]), unix.FsconfigSetString(config, "workdir", names[1]),
		unix.FsconfigSetString(config, "lowerdir", strings.Join(names[2:], ":")), unix.FsconfigSetFlag(config, "userxattr"),
		unix.FsconfigSetFlag(config, "volatile"), // or unmounting would wait for the whole disk to be synced
	)
	if err == nil {
		err = unix.FsconfigCreate(config)
	}
	if err != nil {
		return 0, err
	}
	// The kernel gives these no permissions, which would stop the user's backup or removal of the state folder.
	for _, own := range [...]string{"work", "work/incompat", "work/incompat/volatile", "work/incompat/volatile/dirty"} {
		_ = os.Chmod(filepath.Join(work, own), 0o700)
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}
