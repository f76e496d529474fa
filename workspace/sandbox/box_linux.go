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

// box is what the commands of one session and workspace share.
type box struct {
	session, workspace string
	keeper             *keeper
	proxy              *proxy.Server
	toolchains         *toolchains
	storage            storage
	temporary, caches  []mount
	finders            map[string]*finder // by their patterns
	noDrafts           bool               // the work tree cannot be part of an overlay
	// patrol is set while something that a command left running could create what inspect looks for.
	patrol  *time.Timer
	inspect func()
}

func (o Options) openBox(rules Rules) (_ *box, err error) {
	b := &box{session: rules.Session, workspace: rules.Workspace, toolchains: o.newToolchains(rules.Workspace), finders: map[string]*finder{}, inspect: func() {}}
	onDisk := TemporaryFolder(o.State, rules.Session)
	if onDisk != "" {
		if err = os.MkdirAll(onDisk, 0o700); err != nil {
			return nil, err
		}
		if b.storage, err = claimStorage(o.State, cmp.Or(rules.Origin, rules.Workspace)); err != nil {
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
		b.temporary = append(b.temporary, mount{Path: folder, Access: own, Source: source})
	}
	b.caches = b.planCaches(o.findCaches(b.toolchains.top, b.toolchains.home), stage)
	if b.keeper, err = startKeeper(layers); err != nil {
		b.storage.release()
		return nil, err
	}
	return b, nil
}

func (b *box) planCaches(caches []foundCache, stage func(layer) string) (mounts []mount) {
	home := b.toolchains.home
	for _, c := range caches {
		inSeparate := slices.ContainsFunc(caches, func(other foundCache) bool {
			return other.sharing == separate && other.path != c.path && workspace.Within(c.path, other.path)
		})
		// Only in a cover can a place be made for one that is missing.
		if !c.exists && (inSeparate || home == "" || !workspace.Within(c.path, home)) || slices.Contains(temporary, c.path) {
			continue
		}
		m := mount{Path: c.path, Access: writable}
		if c.sharing == separate {
			m.Access = own
		}
		if c.sharing != shared || !c.exists {
			m.Source = stage(b.layerOf(c))
		}
		mounts = append(append(mounts, m), c.linkMounts()...)
	}
	return mounts
}

func (b *box) layerOf(c foundCache) (l layer) {
	if b.storage.folder != "" {
		name := filepath.Base(c.path) + "-" + shortHash(c.path)
		l.Folder = filepath.Join(b.storage.folder, name)
		if first := (layer{Folder: filepath.Join(b.storage.first, name)}).upper(); b.storage.folder != b.storage.first && exists(first) {
			l.Lower = []string{first}
		}
	}
	if c.exists && c.sharing == layered {
		l.Lower = append(l.Lower, c.path)
	}
	return l
}

// mounts takes the entries of the system's temporary folders that stay in sight.
func (b *box) mounts(kept []string) []mount {
	mounts := slices.Concat(b.temporary, b.caches)
	for _, entry := range kept {
		mounts = append(mounts, mount{Path: entry, Access: shown})
	}
	return mounts
}

func (b *box) close() {
	b.keeper.close()
	if b.proxy != nil {
		b.proxy.Close()
	}
	b.storage.release()
	b.inspect()
	b.patrol, b.inspect = nil, func() {}
}

func (b *box) finder(at site) *finder {
	const maxFinders = 8
	key := strings.Join(at.Unreadable, "\x00") + "\x00\x00" + strings.Join(at.Unwritable, "\x00")
	if b.finders[key] == nil {
		if len(b.finders) >= maxFinders {
			clear(b.finders)
		}
		b.finders[key] = newFinder(at)
	}
	return b.finders[key]
}
