package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/gitconfig"
)

// git cannot set a branch's upstream without writing the repository's config, which
// also names programs. So a line that runs git gets a copy, through a link that git
// follows, and only the settings of branches are taken from it afterwards.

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
		harmful := slices.ContainsFunc(is, func(e gitconfig.Entry) bool { return !c.harmless(e) }) || len(is) == 0 && was[0].Section != "branch"
		if harmful || c.set(git, name, is) != nil {
			discarded = append(discarded, name)
		}
	}
	return discarded
}

// harmless takes as a remote only one that is set up, since a URL there can name a program.
func (c configCopy) harmless(e gitconfig.Entry) bool {
	switch e.Section + "." + e.Key {
	case "branch.merge", "branch.rebase", "branch.description", "lfs.repositoryformatversion":
		return true
	case "branch.remote", "branch.pushremote":
		return e.Value == "." || slices.ContainsFunc(c.before, func(known gitconfig.Entry) bool { return known.Name() == "remote."+e.Value+".url" })
	}
	return false
}

func (c configCopy) set(git, name string, values []gitconfig.Entry) error {
	run := func(arguments ...string) error {
		command := exec.Command(git, append([]string{"config", "--file", c.original}, arguments...)...)
		command.Dir, command.Env = "/", []string{"GIT_CONFIG_NOSYSTEM=1"}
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
