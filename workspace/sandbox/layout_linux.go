package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/copypath"
)

// layout is a command's view of the files. All that it does not name is read-only.
type layout struct {
	// Pins cannot be renamed or removed, or what is protected under them would
	// have another name by the next command.
	Pins   []string
	Mounts []mount // a folder comes before what is in it
	// GitFolder is the mount that is sealed when the command's call returns.
	GitFolder string
	// Copy is set if the workspace is a private copy, which is moved to its original's path last.
	Copy copypath.Mapping
}

type mount struct {
	Path   string
	Access access
	// Source is what is mounted, if not the path itself; for a link, its target.
	Source  string
	Content []byte
	// Cover is the folder above that hides the real path, and in which a place must be made.
	Cover string
}

// access is in the order in which mounts on one path are made.
type access int

const (
	shown   access = iota // read-only, where a cover would hide it
	covered               // empty but for what is mounted in it
	own                   // a writable cover
	drafted               // an overlay, with Source as its layer's folder
	writable
	readOnly
	linked
	replaced // by Content
	// emptied suits a credential file, which tools read in passing and are used
	// to finding empty.
	emptied
	// denied suits a file in the workspace: git would commit an empty one.
	denied
)

type planner struct {
	site
	layout
	writable []string
}

// layout adds to the mounts that a box or a command has of its own.
func (s site) layout(mounts []mount, protected found, sockets []string) (layout, error) {
	copied := s.mounted()
	plan := planner{site: s, layout: layout{Mounts: mounts, Copy: copied}}
	for _, folder := range s.writable() {
		plan.add(folder, writable)
		if folder == s.Common {
			plan.GitFolder = folder
		}
	}
	for _, m := range plan.Mounts {
		if m.Access == drafted || m.Access == writable && m.Source == "" {
			plan.writable = append(plan.writable, m.Path)
		}
	}
	plan.coverHome()
	plan.Mounts = append(plan.Mounts, borrowedObjects(copied)...)
	if copied.Copy != "" {
		plan.add(copied.Copy, shown)
	}
	for _, path := range protected.unwritable {
		plan.keep(plan.follow(path))
	}
	for _, path := range slices.Concat(protected.unreadable, protected.unlisted) {
		to := plan.follow(path)
		if to.exists && workspace.Within(s.Workspace, to.path) {
			return layout{}, fmt.Errorf("%s may not be read, and that covers the whole workspace", path)
		}
		plan.hide(to)
	}
	for _, folder := range s.private {
		plan.hide(plan.follow(folder))
	}
	for _, socket := range sockets {
		if to := trace(socket); to.exists && to.mode&fs.ModeSocket != 0 && !workspace.Within(to.path, s.Workspace) {
			plan.add(to.path, denied)
		}
	}
	return layout{Pins: sorted(plan.Pins), Mounts: plan.needed(), GitFolder: copied.InOriginal(plan.GitFolder), Copy: copied}, nil
}

func (p *planner) add(path string, to access) {
	p.Mounts = append(p.Mounts, mount{Path: path, Access: to})
}

func (p *planner) coverHome() {
	if p.home != "" {
		p.add(p.home, covered)
	}
	for _, path := range sorted(append(p.shown, p.Common)) {
		if filepath.IsAbs(path) {
			p.show(trace(path), mount{Access: shown})
		}
	}
	for _, file := range p.settings {
		to, as := trace(file.Path), mount{Access: shown}
		// git would commit a stand-in for a file of the repository's.
		if file.Changed && !slices.Contains(p.readable, file.Path) && (!workspace.Within(to.path, p.Top) || workspace.Within(file.Path, p.Top)) {
			as = mount{Access: replaced, Content: file.Content}
		}
		p.show(to, as)
	}
}

// show keeps a path in sight, with the links on the way to it.
func (p *planner) show(to destination, as mount) {
	if !to.exists || p.home != "" && workspace.Within(p.home, to.path) || slices.Contains(temporary, to.path) {
		return
	}
	as.Path = to.path
	p.Mounts = append(append(p.Mounts, as), to.linkMounts()...)
}

func (to destination) linkMounts() (mounts []mount) {
	for _, l := range to.links {
		mounts = append(mounts, mount{Path: l.path, Access: linked, Source: l.target})
	}
	return mounts
}

// needed orders the mounts, and leaves out those that would change nothing.
func (p *planner) needed() (mounts []mount) {
	slices.SortStableFunc(p.Mounts, func(a, b mount) int {
		return cmp.Or(cmp.Compare(a.Path+"/", b.Path+"/"), cmp.Compare(a.Access, b.Access))
	})
	var above, made []mount // the mounts that hold the one at hand: all, and those that are made
	for i, m := range p.Mounts {
		outside := func(outer mount) bool { return !workspace.Within(m.Path, outer.Path) }
		above, made = slices.DeleteFunc(above, outside), slices.DeleteFunc(made, outside)
		if i > 0 && m.Path == p.Mounts[i-1].Path && m.Access == p.Mounts[i-1].Access {
			continue
		}
		if last := len(made) - 1; last >= 0 && made[last].hides() && made[last].Path != m.Path {
			m.Cover = made[last].Path
		}
		closed := slices.ContainsFunc(above, func(outer mount) bool { return outer.Access >= emptied })
		var needed bool
		switch m.Access {
		case shown:
			needed = m.Cover != "" && (!closed || m.Path == p.Top || m.Path == p.Common || m.Path == p.Copy.Copy || m.Source != "")
		case linked:
			needed = m.Cover != "" && !closed || strings.HasPrefix(m.Source, configMount)
		case replaced:
			needed = !closed
		case covered, readOnly, emptied, denied:
			needed = m.Cover == ""
		default:
			needed = true
		}
		above = append(above, m)
		if needed {
			made, mounts = append(made, m), append(mounts, m)
		}
	}
	return mounts
}

func (m mount) hides() bool { return m.Access == covered || m.Access == own || m.Access >= emptied }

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
		if to.exists && workspace.Within(folder, to.path) {
			p.add(folder, readOnly)
		}
	}
}

func (p *planner) hide(to destination) {
	switch {
	case !to.exists:
		p.keep(to)
	case to.mode&fs.ModeDevice != 0: // as when .env is a link to /dev/null
	case workspace.Within(to.path, p.Top):
		p.add(to.path, denied)
	default:
		p.add(to.path, emptied)
	}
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

// inSight lists what is mounted back in a hidden folder.
func (l layout) inSight(folder string) (paths []string) {
	for _, m := range l.Mounts {
		if !m.hides() && m.Access != linked && !workspace.Within(folder, m.Path) {
			paths = append(paths, m.Path)
		}
	}
	return paths
}
