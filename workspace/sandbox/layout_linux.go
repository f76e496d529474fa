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
	// Pins cannot be renamed or removed. Otherwise what is protected under them could have another path by the next
	// command.
	Pins   []string
	Mounts []mount // a folder comes before what is in it
	// GitFolder is the mount that becomes read-only when the command's call returns.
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
	// Cover is the mount above that hides the real path. The mount point must be created in it.
	Cover string
}

// access is in the order in which mounts on one path are made.
type access int

const (
	shown    access = iota // read-only, where a cover would hide it
	covered                // empty but for what is mounted in it
	own                    // a writable cover that belongs to the sandbox
	overlaid               // an overlay, with Source as its layer's folder
	writable
	readOnly
	linked
	replaced // by Content
	// emptied is for a credential file, which tools read unasked and accept as empty.
	emptied
	// denied is for a file in the workspace: git would commit an empty one.
	denied
)

type planner struct {
	policy
	layout
	writable []string
}

// layout completes the mounts of an instance and a command.
func (s policy) layout(mounts []mount, protected found, sockets []string) (layout, error) {
	copied := s.mounted()
	plan := planner{policy: s, layout: layout{Mounts: mounts, Copy: copied}}
	for _, folder := range s.writable() {
		plan.add(folder, writable)
		if folder == s.Common {
			plan.GitFolder = folder
		}
	}
	for _, m := range plan.Mounts {
		if m.Access == overlaid || m.Access == writable && m.Source == "" {
			plan.writable = append(plan.writable, m.Path)
		}
	}
	plan.coverHome()
	plan.Mounts = append(plan.Mounts, borrowedObjects(copied)...)
	if copied.Copy != "" {
		plan.add(copied.Copy, shown)
	}
	for _, path := range protected.unwritable {
		plan.makeReadOnly(plan.follow(path))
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
		if to := resolvePath(socket); to.exists && to.mode&fs.ModeSocket != 0 && !workspace.Within(to.path, s.Workspace) {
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
			p.show(resolvePath(path), mount{Access: shown})
		}
	}
	for _, file := range p.settings {
		to, as := resolvePath(file.Path), mount{Access: shown}
		// git would commit a placeholder for a file in the repository.
		linksIntoRepository := workspace.Within(to.path, p.Top) && !workspace.Within(file.Path, p.Top)
		if file.Changed && !slices.Contains(p.readable, file.Path) && !linksIntoRepository {
			as = mount{Access: replaced, Content: file.Content}
		}
		p.show(to, as)
	}
}

// show keeps a path visible, with the symlinks that lead to it.
func (p *planner) show(to resolvedPath, as mount) {
	if !to.exists || p.home != "" && workspace.Within(p.home, to.path) || slices.Contains(temporary, to.path) {
		return
	}
	as.Path = to.path
	p.Mounts = append(append(p.Mounts, as), to.linkMounts()...)
}

func (to resolvedPath) linkMounts() (mounts []mount) {
	for _, l := range to.links {
		mounts = append(mounts, mount{Path: l.path, Access: linked, Source: l.target})
	}
	return mounts
}

// needed orders the mounts, and leaves out those that would change nothing.
func (p *planner) needed() (mounts []mount) {
	slices.SortStableFunc(p.Mounts, func(a, in mount) int {
		return cmp.Or(cmp.Compare(a.Path+"/", in.Path+"/"), cmp.Compare(a.Access, in.Access))
	})
	var above, made []mount // the mounts above the current one: all, and those that are needed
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
			made = append(made, m)
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func (m mount) hides() bool { return m.Access == covered || m.Access == own || m.Access >= emptied }

// follow resolves a protected path, and pins the folders and symlinks that lead to it.
func (p *planner) follow(path string) resolvedPath {
	to := resolvePath(path)
	if to.exists || to.blocked {
		for _, step := range to.steps {
			if step != to.path && withinAny(filepath.Dir(step), p.writable) {
				p.Pins = append(p.Pins, step)
			}
		}
	}
	return to
}

func (p *planner) makeReadOnly(to resolvedPath) {
	if !to.exists && !to.blocked {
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

func (p *planner) hide(to resolvedPath) {
	switch {
	case !to.exists:
		p.makeReadOnly(to)
	case to.mode&fs.ModeDevice != 0: // as when .env is a link to /dev/null
	case workspace.Within(to.path, p.Top):
		p.add(to.path, denied)
	default:
		p.add(to.path, emptied)
	}
}

// hostSockets lists the Unix sockets that are bound to a path. A read-only mount does not stop a connection, and one to
// Docker or systemd would be a way out of the sandbox.
func hostSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(line, " /"); ok {
			paths = append(paths, "/"+strings.TrimSuffix(path, "\n"))
		}
	}
	// Those of a service in another network namespace are not in the table.
	paths = append(paths, "/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock", "/run/dbus/system_bus_socket")
	return sorted(paths)
}

// visibleIn lists what is mounted back in a hidden folder.
func (l layout) visibleIn(folder string) (paths []string) {
	for _, m := range l.Mounts {
		if !m.hides() && m.Access != linked && !workspace.Within(folder, m.Path) {
			paths = append(paths, m.Path)
		}
	}
	return paths
}
