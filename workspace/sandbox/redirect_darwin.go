package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

// macOS cannot mount over a path, so variables redirect tools to the project's own caches and to settings without
// credentials.

type redirects struct {
	environ, writable, shown, hidden []string
}

func (o Options) redirect(pol policy, folder string) (m redirects, err error) {
	m.writable = []string{folder}
	for _, c := range o.findCaches(pol.Top, pol.home) {
		switch {
		case c.sharing == shared && !pol.OwnCachesOnly:
			m.writable = append(m.writable, c.path)
		case c.variable == mavenRepository:
			m.environ = append(m.environ, "MAVEN_OPTS="+o.Environ["MAVEN_OPTS"]+" -D"+c.variable+"="+filepath.Join(folder, c.variable))
		case c.variable != "":
			m.environ = append(m.environ, c.variable+"="+filepath.Join(folder, c.variable))
		}
	}
	for _, file := range pol.settings {
		if file.Changed && !slices.Contains(pol.readable, file.Path) {
			m.hidden = append(m.hidden, pathglob.Quote(resolvePath(file.Path).path))
		}
		var copied string
		switch movedWith := filepath.Join(folder, file.Folder); {
		case slices.Contains(m.environ, file.Folder+"="+movedWith):
			copied = filepath.Join(file.Folder, filepath.Base(file.Path))
		case !file.Changed:
			m.shown = append(m.shown, file.Path)
			continue
		case file.Variable != "":
			copied = filepath.Join("settings", file.Variable)
			m.environ = append(m.environ, file.Variable+"="+filepath.Join(folder, copied))
		default:
			continue
		}
		err = errors.Join(err, writeIn(folder, copied, file.Content))
	}
	return m, err
}

// writeIn follows no symlink out of folder, since a command may have left one.
func writeIn(folder, name string, content []byte) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.WriteFile(name, content, 0o600))
}
