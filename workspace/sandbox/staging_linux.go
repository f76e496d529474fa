package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// staging is where a command writes the changes that are checked before they are kept.
type staging struct {
	folder string
	mounts []mount
	steps  []func(*Discarded)
}

func (in *instance) stageWrites(pol policy, o Options, finder *finder) (h staging) {
	config := resolvePath(filepath.Join(pol.Common, "config"))
	copies := pol.Git != "" && pol.Common != "" && config.exists &&
		!finder.sets[0].Covers(config.path) && !finder.sets[1].Covers(pol.Common)
	if session := sessionFolder(o.State, pol.Session); session != "" && (copies || pol.needsOverlay() && !in.noOverlay) {
		h.folder, _ = os.MkdirTemp(session, "command") // without it, all stays read-only
	}
	if copies && h.folder != "" {
		if copied, err := copyConfig(config.path, filepath.Join(h.folder, "git")); err == nil {
			h.mounts = append(h.mounts, mount{Path: configMount, Access: writable, Source: copied.folder})
			h.mounts = append(h.mounts, mount{Path: config.path, Access: linked, Source: configMount + "/config"})
			h.steps = append(h.steps, func(d *Discarded) {
				for _, name := range copied.keepUpstreams(o.find("git")) {
					d.Changed = append(d.Changed, "git's setting "+name)
				}
			})
		}
	}
	switch {
	case !pol.needsOverlay():
	case h.folder == "" || in.noOverlay:
		for _, folder := range outputs(ignore.Open(pol.Top, o.getenv), outputDepth) {
			if exists(folder) && !withinAny(folder, pol.writable()) {
				h.mounts = append(h.mounts, mount{Path: folder, Access: writable})
			}
		}
	default:
		upper := layer{Folder: h.folder}.upper()
		h.mounts = append(h.mounts, mount{Path: pol.Top, Access: overlaid, Source: h.folder})
		if pol.Common != "" && !slices.Contains(pol.writable(), pol.Common) {
			h.mounts = append(h.mounts, mount{Path: pol.Common, Access: readOnly}) // so that git fails instead of seeming to work
		}
		h.steps = append(h.steps, func(d *Discarded) {
			for _, path := range pol.keepOutput(upper, ignore.Open(pol.Top, o.getenv), finder.sets[1]) {
				if exists(path) {
					d.Changed = append(d.Changed, pol.name(path))
				} else {
					d.Created = append(d.Created, pol.name(path))
				}
			}
		})
	}
	return h
}

func (h staging) apply() (discarded Discarded) {
	defer h.remove()
	for _, step := range h.steps {
		step(&discarded)
	}
	return discarded
}

func (h staging) remove() {
	if h.folder != "" {
		_ = workspace.RemoveTree(h.folder) // otherwise it is removed with the session
	}
}

// git cannot set a branch's upstream without writing the repository's config, which also names programs. So a command
// that runs git gets a symlink to a copy, and only the branch settings are taken from it afterwards.

const (
	configMount = "/dev/.git"
	maxConfig   = 1 << 20
)

type configCopy struct {
	original, folder string
	before           []gitconfig.Entry
}

func copyConfig(original, folder string) (configCopy, error) {
	content, err := userfile.ReadBytes(original, maxConfig)
	if err == nil {
		err = os.Mkdir(folder, 0o700)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, "config"), content, 0o644)
	}
	return configCopy{original, folder, gitconfig.Parse(content)}, err
}

// keepUpstreams applies the harmless changes, and returns the names of the other settings that changed.
func (c configCopy) keepUpstreams(git string) (discarded []string) {
	content, err := userfile.ReadIn(c.folder, "config", maxConfig)
	if err != nil {
		return nil
	}
	after := gitconfig.Parse(content)
	var names []string
	for _, e := range slices.Concat(c.before, after) {
		names = append(names, e.Name())
	}
	for _, name := range sorted(names) {
		other := func(e gitconfig.Entry) bool { return e.Name() != name }
		was, is := slices.DeleteFunc(slices.Clone(c.before), other), slices.DeleteFunc(slices.Clone(after), other)
		if slices.Equal(was, is) {
			continue
		}
		harmful := slices.ContainsFunc(is, func(e gitconfig.Entry) bool { return !c.harmless(e) }) ||
			len(is) == 0 && was[0].Section != "branch"
		if harmful || c.set(git, name, is) != nil {
			discarded = append(discarded, name)
		}
	}
	return discarded
}

// harmless accepts only a remote that is already configured, since a URL there can name a program.
func (c configCopy) harmless(e gitconfig.Entry) bool {
	switch e.Section + "." + e.Key {
	case "branch.merge", "branch.rebase", "branch.description", "lfs.repositoryformatversion":
		return true
	case "branch.remote", "branch.pushremote":
		isRemote := func(known gitconfig.Entry) bool { return known.Name() == "remote."+e.Value+".url" }
		return e.Value == "." || slices.ContainsFunc(c.before, isRemote)
	}
	return false
}

func (c configCopy) set(git, name string, values []gitconfig.Entry) error {
	run := func(arguments ...string) error {
		command := exec.Command(git, append([]string{"config", "--file", c.original}, arguments...)...)
		command.Dir = "/"
		command.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		return command.Run()
	}
	if len(values) == 0 {
		return run("--unset-all", "--", name)
	}
	action := "--replace-all"
	for _, e := range values {
		if err := run(action, "--", name, e.Value); err != nil {
			return err
		}
		action = "--add"
	}
	return nil
}
