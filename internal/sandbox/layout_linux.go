package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kamaji/kamaji/internal/userfile"
)

// layout is a command's view of the files. All that it does not name is read-only.
type layout struct {
	// Pins cannot be renamed or removed, or what is protected under them would
	// have another name by the next command.
	Pins   []string
	Mounts []mount // a folder comes before what is in it
}

type mount struct {
	Path   string
	Access access
}

type access int

const (
	writable access = iota
	readOnly
	// emptied suits a credential file, which tools read in passing and are used
	// to finding empty.
	emptied
	// denied suits a file in the repository: git would commit an empty one.
	denied
)

// site is what stays the same for all commands in a workspace.
type site struct {
	workspace       string
	caches, private []string
}

func (s site) layout(protected found, sockets []string) (layout, error) {
	plan := planner{site: s, repository: userfile.FromRoot(s.workspace)[0], writable: append([]string{s.workspace}, s.caches...)}
	for _, folder := range plan.writable {
		plan.add(folder, writable)
	}
	for _, path := range protected.unwritable {
		plan.keep(plan.follow(path))
	}
	for _, path := range slices.Concat(protected.unreadable, protected.unlisted) {
		to := plan.follow(path)
		if to.exists && within(s.workspace, to.path) {
			return layout{}, fmt.Errorf("%s may not be read, and that covers the whole workspace", path)
		}
		plan.hide(to)
	}
	for _, folder := range s.private {
		plan.hide(plan.follow(folder))
	}
	for _, socket := range sockets {
		if to := trace(socket); to.exists && to.mode&fs.ModeSocket != 0 && !within(to.path, s.workspace) {
			plan.add(to.path, denied)
		}
	}
	slices.SortFunc(plan.Mounts, func(a, b mount) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Access, b.Access)) })
	return layout{Pins: sorted(plan.Pins), Mounts: slices.Compact(plan.Mounts)}, nil
}

type planner struct {
	site
	layout
	writable   []string
	repository string // its root, or the workspace if there is none
}

func (p *planner) add(path string, to access) {
	p.Mounts = append(p.Mounts, mount{Path: path, Access: to})
}

// follow finds where a protected path leads, and pins the way there.
func (p *planner) follow(path string) destination {
	to := trace(path)
	if to.exists || to.barred {
		for _, step := range to.steps {
			if step != to.path && withinAny(filepath.Dir(step), p.writable) {
				p.Pins = append(p.Pins, step)
			}
		}
	}
	return to
}

func (p *planner) keep(to destination) {
	if !to.exists && !to.barred {
		return
	}
	if withinAny(to.path, p.writable) {
		p.add(to.path, readOnly)
	}
	for _, folder := range p.writable {
		if to.exists && within(folder, to.path) {
			p.add(folder, readOnly)
		}
	}
}

func (p *planner) hide(to destination) {
	switch {
	case !to.exists:
		p.keep(to)
	case to.mode&fs.ModeDevice != 0: // as when .env is a link to /dev/null
	case within(to.path, p.repository):
		p.add(to.path, denied)
	default:
		p.add(to.path, emptied)
	}
}

// destination is where a path leads.
type destination struct {
	path   string // with no link in it
	mode   fs.FileMode
	exists bool
	// barred is set if the way ends early, at a file or a closed folder, which path
	// then names. A command must not be able to open the way.
	barred bool
	steps  []string // every folder and link on the way
}

func trace(path string) (to destination) {
	const maxLinks = 40
	to.path = "/"
	for names, links := strings.Split(path, "/"), 0; len(names) > 0; {
		next := filepath.Join(to.path, names[0])
		if names = names[1:]; next == to.path {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			to.barred = errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
			return to
		}
		if to.steps = append(to.steps, next); info.Mode()&fs.ModeSymlink == 0 {
			to.path, to.mode = next, info.Mode()
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return destination{}
		}
		if names = append(strings.Split(target, "/"), names...); filepath.IsAbs(target) {
			to.path = "/"
		}
	}
	to.exists = true
	return to
}

// hostSockets lists the Unix sockets that are bound to a path. A read-only mount
// does not stop a connection, and Docker or systemd would do anything for one.
func hostSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(line, " /"); ok {
			paths = append(paths, "/"+strings.TrimSuffix(path, "\n"))
		}
	}
	// Those of a service in another network namespace are not in the table.
	return sorted(append(paths, "/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock", "/run/dbus/system_bus_socket"))
}

// borrowed lists folders elsewhere that work in a workspace is likely to need:
// they must stay in sight even if they are under the /tmp that is replaced.
func borrowed(workspace string, environ map[string]string) (folders []string) {
	var candidates []string
	for name, value := range environ {
		if !slices.Contains(unset, name) {
			candidates = append(candidates, filepath.SplitList(value)...)
		}
	}
	for _, pointer := range []string{".git", ".git/objects/info/alternates"} {
		if info, err := os.Stat(filepath.Join(workspace, pointer)); err == nil && info.Mode().IsRegular() && info.Size() < 1<<16 {
			content, _ := os.ReadFile(filepath.Join(workspace, pointer))
			candidates = append(candidates, strings.Split(strings.TrimPrefix(string(content), "gitdir: "), "\n")...)
		}
	}
	entries, _ := os.ReadDir(workspace)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			candidates = append(candidates, filepath.Join(workspace, entry.Name()))
		}
	}
	for _, candidate := range candidates {
		if filepath.IsAbs(candidate) {
			if to := trace(candidate); to.exists && to.mode.IsDir() {
				folders = append(folders, to.steps...)
			}
		}
	}
	return folders
}
