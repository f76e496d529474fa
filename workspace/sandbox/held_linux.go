package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/workspace"
)

// held is where a command writes what is looked at before it is kept.
type held struct {
	folder string
	mounts []mount
	steps  []func(*Discarded)
}

func (b *box) holdBack(at site, o Options, finder *finder) (h held) {
	config := trace(filepath.Join(at.Common, "config"))
	copies := at.Git != "" && at.Common != "" && config.exists && !finder.sets[0].Covers(config.path) && !finder.sets[1].Covers(at.Common)
	if session := sessionFolder(o.State, at.Session); session != "" && (copies || at.drafts() && !b.noDrafts) {
		h.folder, _ = os.MkdirTemp(session, "command") // without it, all stays read-only
	}
	if copies && h.folder != "" {
		if copied, err := copyConfig(config.path, filepath.Join(h.folder, "git")); err == nil {
			h.mounts = []mount{{Path: configMount, Access: writable, Source: copied.folder}, {Path: config.path, Access: linked, Source: configMount + "/config"}}
			h.steps = append(h.steps, func(d *Discarded) {
				for _, name := range copied.keepUpstreams(o.find("git")) {
					d.Changed = append(d.Changed, "git's setting "+name)
				}
			})
		}
	}
	switch {
	case !at.drafts():
	case h.folder == "" || b.noDrafts:
		for _, folder := range outputs(o.ignoring(at.Top), outputDepth) {
			if exists(folder) && !withinAny(folder, at.writable()) {
				h.mounts = append(h.mounts, mount{Path: folder, Access: writable})
			}
		}
	default:
		upper := layer{Folder: h.folder}.upper()
		h.mounts = append(h.mounts, mount{Path: at.Top, Access: drafted, Source: h.folder})
		if at.Common != "" && !slices.Contains(at.writable(), at.Common) {
			h.mounts = append(h.mounts, mount{Path: at.Common, Access: readOnly}) // git is to fail, and not to seem to work
		}
		h.steps = append(h.steps, func(d *Discarded) {
			for _, path := range at.keepOutput(upper, o.ignoring(at.Top), finder.sets[1]) {
				if exists(path) {
					d.Changed = append(d.Changed, at.name(path))
				} else {
					d.Created = append(d.Created, at.name(path))
				}
			}
		})
	}
	return h
}

func (h held) settle() (discarded Discarded) {
	defer h.remove()
	for _, step := range h.steps {
		step(&discarded)
	}
	return discarded
}

func (h held) remove() {
	if h.folder != "" {
		_ = workspace.RemoveTree(h.folder) // it goes with the session otherwise
	}
}
