package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// destination is where a path leads.
type destination struct {
	path   string // with no link in it
	mode   fs.FileMode
	exists bool
	// barred is set if the way ends early, at a file or a closed folder, which path
	// then names. A command must not be able to open the way.
	barred bool
	steps  []string // every folder and link on the way
	links  []link
	// missing is the rest of a way that ends early.
	missing string
}

type link struct{ path, target string }

func trace(path string) (to destination) {
	const maxLinks = 40
	to.path = "/"
	for names, links := strings.Split(path, "/"), 0; len(names) > 0; {
		next := filepath.Join(to.path, names[0])
		names = names[1:]
		if next == to.path {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			to.barred = errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
			to.missing = filepath.Join(filepath.Base(next), filepath.Join(names...))
			return to
		}
		to.steps = append(to.steps, next)
		if info.Mode()&fs.ModeSymlink == 0 {
			to.path, to.mode = next, info.Mode()
			continue
		}
		target, err := os.Readlink(next)
		links++
		if err != nil || links > maxLinks {
			return destination{}
		}
		to.links = append(to.links, link{next, target})
		names = append(strings.Split(target, "/"), names...)
		if filepath.IsAbs(target) {
			to.path = "/"
		}
	}
	to.exists = true
	return to
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
