package clone

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// folder is some of the files and links in one folder of the original.
type folder struct {
	path  string // from the top of the work tree
	names []string
	traits
}

// traits decide how the files of a folder are copied.
type traits struct {
	ignored    bool
	installed  bool // by a package manager, which replaces a file and does not rewrite it
	configured bool // by a build system, which has written the original's path into its files
}

const (
	maxCopiers = 8 // more only contend in the kernel
	batchSize  = 256
	bufferSize = 1 << 20
)

// copyFolders copies from the disk and keeps modification times, so that builds and caches see no change. It skips what
// has been removed since it was listed, or cannot be read.
func (p *Plan) copyFolders(ctx context.Context, folders []folder) error {
	original, err := os.OpenRoot(p.tops.Original)
	if err != nil {
		return err
	}
	defer original.Close()
	var batches []folder
	for _, f := range folders {
		for len(f.names) > batchSize {
			batches = append(batches, folder{f.path, f.names[:batchSize], f.traits})
			f.names = f.names[batchSize:]
		}
		batches = append(batches, f)
	}
	var buffers [maxCopiers][]byte
	var failures [maxCopiers]error
	workspace.InParallel(ctx, len(batches), maxCopiers, func(worker, i int) {
		if buffers[worker] == nil {
			buffers[worker] = make([]byte, bufferSize)
		}
		if failures[worker] == nil {
			c := copier{tops: p.tops, links: p.Current != nil, original: original, buffer: buffers[worker]}
			failures[worker] = c.copyAll(batches[i])
		}
	})
	return errors.Join(append(failures[:], ctx.Err())...)
}

// copier uses system calls on open folders, since most of the cost of a small file is otherwise in its path.
type copier struct {
	tops     copypath.Mapping
	links    bool // may link to large files that are installed
	original *os.Root
	buffer   []byte

	folder
	from, to int
}

func (c *copier) copyAll(f folder) error {
	destination := filepath.Join(c.tops.Copy, f.path)
	if err := os.MkdirAll(destination, 0o755); err != nil {
		return err
	}
	from, err := c.original.OpenFile(f.path, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer from.Close()
	to, err := os.Open(destination)
	if err != nil {
		return err
	}
	defer to.Close()
	c.folder = f
	c.from, c.to = int(from.Fd()), int(to.Fd())
	for _, name := range f.names {
		if err := c.copy(name); err != nil {
			return &fs.PathError{Op: "copy", Path: filepath.Join(f.path, name), Err: err}
		}
	}
	return nil
}

func (c *copier) copy(name string) error {
	source, err := retry(func() (int, error) {
		return unix.Openat(c.from, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	})
	switch {
	case errors.Is(err, unix.ELOOP):
		return c.copyLink(name)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return nil
	case err != nil:
		return err
	}
	defer func() { _ = unix.Close(source) }()
	count, readErr := retry(func() (int, error) { return unix.Pread(source, c.buffer, 0) })
	// Stat comes after the read, so that a file which changed meanwhile is not mistaken for the old one.
	var stat unix.Stat_t
	if err := unix.Fstat(source, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return err
	}
	if c.links && c.installed && stat.Size > events.MaxFileBody && unix.Linkat(c.from, name, c.to, name, 0) == nil {
		return nil
	}
	mode := uint32(stat.Mode) & 0o777 //nolint:unconvert // Mode has 16 bits on macOS
	copied, err := retry(func() (int, error) {
		return unix.Openat(c.to, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	})
	if err != nil {
		return err
	}
	_ = unix.Fchmod(copied, mode) // overrides the umask; some file systems have no modes
	if readErr == nil && int64(count) == stat.Size {
		err = c.write(name, copied, c.buffer[:count])
	} else {
		err = errors.Join(copyLarge(source, copied), unix.Fstat(source, &stat))
	}
	return errors.Join(err, unix.Close(copied), c.setTime(name, &stat))
}

func (c *copier) write(name string, copied int, content []byte) error {
	if c.namesOriginal(name) && bytes.IndexByte(content, 0) < 0 {
		content = []byte(copypath.Replace(string(content), c.tops.Original, c.tops.Copy))
	}
	for len(content) > 0 {
		count, err := retry(func() (int, error) { return unix.Write(copied, content) })
		if err != nil {
			return err
		}
		content = content[count:]
	}
	return nil
}

// copyLarge lets the kernel copy, which shares the blocks where the file system supports it.
func copyLarge(source, copied int) error {
	var files [2]*os.File
	for i, fd := range [...]int{source, copied} {
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		files[i] = os.NewFile(uintptr(own), "the file")
		defer files[i].Close()
	}
	_, err := io.Copy(files[1], files[0])
	return err
}

func (c *copier) copyLink(name string) error {
	var stat unix.Stat_t
	count, err := unix.Readlinkat(c.from, name, c.buffer)
	if err != nil || unix.Fstatat(c.from, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return nil // it has just been removed
	}
	if err := unix.Symlinkat(c.linkTarget(string(c.buffer[:count])), c.to, name); err != nil {
		return err
	}
	return c.setTime(name, &stat)
}

func (c *copier) setTime(name string, of *unix.Stat_t) error {
	return unix.UtimesNanoAt(c.to, name, []unix.Timespec{of.Atim, of.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func retry(call func() (int, error)) (int, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}

var localSettings = []string{"go.work", "local.properties", "compile_commands.json", "CMakeUserPresets.json"}

// namesOriginal reports whether installers or build systems write the project's path into this kind of file. That path
// is replaced, or a copy that is not mounted over its original would run the original's code. Other files are left
// alone: in a package's source, /app may be a route.
func (c *copier) namesOriginal(name string) bool {
	switch folder, extension := path.Base(c.path), path.Ext(name); {
	case c.ignored && (c.configured || extension == ".d" || folder == ".bin" || slices.Contains(localSettings, name)),
		name == "pyvenv.cfg":
		return true
	case folder == "bin":
		return ignore.IsEnvironment(filepath.Join(c.tops.Original, path.Dir(c.path)))
	case folder == "site-packages":
		return extension == ".pth" || extension == ".egg-link" || strings.Contains(name, "editable")
	default:
		return name == "direct_url.json" && path.Ext(folder) == ".dist-info"
	}
}

// linkTarget returns a symlink's target in the copy. One that reaches a file of the original now reaches the copy's,
// and any other leads where it did. A tracked symlink stays as git has it.
func (c *copier) linkTarget(target string) string {
	reached := target
	if !filepath.IsAbs(target) {
		reached = filepath.Join(c.tops.Original, c.path, target)
	}
	if !c.ignored || c.tops.InCopy(reached) != reached {
		return c.tops.InCopy(target)
	}
	if resolved, err := filepath.EvalSymlinks(reached); err == nil && c.tops.InCopy(resolved) != resolved {
		return c.tops.InCopy(resolved)
	}
	return reached
}
