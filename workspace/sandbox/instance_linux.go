package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// instance is the namespaces, mounts and proxy that the commands of one session and workspace share.
type instance struct {
	session, workspace string
	supervisor         *supervisor
	proxy              *proxy.Server
	toolchains         *toolchains
	storage            storage
	temporary, caches  []mount
	finders            map[string]*finder // by their patterns
	noOverlay          bool               // the work tree cannot be part of an overlay
	// watch is set while a background process could create a path that checkWatched quarantines.
	watch        *time.Timer
	checkWatched func()
}

func (o Options) openInstance(rules Rules) (_ *instance, err error) {
	in := &instance{session: rules.Session, workspace: rules.Workspace, finders: map[string]*finder{}, checkWatched: func() {}}
	in.toolchains = o.newToolchains(rules.Workspace)
	onDisk := TemporaryFolder(o.State, rules.Session)
	if onDisk != "" {
		if err = os.MkdirAll(onDisk, 0o700); err != nil {
			return nil, err
		}
		if in.storage, err = lockStorage(o.State, cmp.Or(rules.Origin, rules.Workspace)); err != nil {
			return nil, err
		}
	}
	var layers []layer
	stage := func(l layer) string {
		layers = append(layers, l)
		return stagedPath(len(layers) - 1)
	}
	for _, folder := range temporary {
		if info, err := os.Lstat(folder); err != nil || !info.IsDir() || workspace.Within(folder, rules.Workspace) {
			continue
		}
		source := onDisk
		if folder != "/tmp" || source == "" {
			source = stage(layer{})
		}
		in.temporary = append(in.temporary, mount{Path: folder, Access: own, Source: source})
	}
	in.caches = in.planCaches(o.findCaches(in.toolchains.top, in.toolchains.home), stage)
	if in.supervisor, err = startSupervisor(layers); err != nil {
		in.storage.release()
		return nil, err
	}
	return in, nil
}

func (in *instance) planCaches(caches []foundCache, stage func(layer) string) (mounts []mount) {
	home := in.toolchains.home
	for _, c := range caches {
		inSeparate := slices.ContainsFunc(caches, func(other foundCache) bool {
			return other.sharing == separate && other.path != c.path && workspace.Within(c.path, other.path)
		})
		// A mount point for a missing cache can be created only in the hidden home folder.
		if !c.exists && (inSeparate || home == "" || !workspace.Within(c.path, home)) || slices.Contains(temporary, c.path) {
			continue
		}
		m := mount{Path: c.path, Access: writable}
		if c.sharing == separate {
			m.Access = own
		}
		if c.sharing != shared || !c.exists {
			m.Source = stage(in.layerOf(c))
		}
		mounts = append(append(mounts, m), c.linkMounts()...)
	}
	return mounts
}

func (in *instance) layerOf(c foundCache) (l layer) {
	if in.storage.folder != "" {
		name := filepath.Base(c.path) + "-" + shortHash(c.path)
		l.Folder = filepath.Join(in.storage.folder, name)
		if first := (layer{Folder: filepath.Join(in.storage.first, name)}).upper(); in.storage.folder != in.storage.first && exists(first) {
			l.Lower = []string{first}
		}
	}
	if c.exists && c.sharing == layered {
		l.Lower = append(l.Lower, c.path)
	}
	return l
}

// mounts takes the entries of the system's temporary folders that stay visible.
func (in *instance) mounts(rules Rules, kept []string) []mount {
	mounts := slices.DeleteFunc(slices.Concat(in.temporary, in.caches), func(m mount) bool {
		return rules.OwnCachesOnly && m.Access == writable && m.Source == ""
	})
	for _, entry := range kept {
		mounts = append(mounts, mount{Path: entry, Access: shown})
	}
	return mounts
}

func (in *instance) close() {
	in.supervisor.close()
	if in.proxy != nil {
		in.proxy.Close()
	}
	in.storage.release()
	in.checkWatched()
	in.stopWatch()
}

func (in *instance) finder(pol policy) *finder {
	const maxFinders = 8
	key := strings.Join(pol.Unreadable, "\x00") + "\x00\x00" + strings.Join(pol.Unwritable, "\x00")
	if in.finders[key] == nil {
		if len(in.finders) >= maxFinders {
			clear(in.finders)
		}
		in.finders[key] = newFinder(pol)
	}
	return in.finders[key]
}
