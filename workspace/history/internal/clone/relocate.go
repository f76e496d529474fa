package clone

import (
	_ "embed"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/ignore"
)

// Installers and build systems write the project's path into some files. Left as they are, these
// would have a copy's commands run the original's code wherever the copy is not mounted over it.

var localSettings = []string{"go.work", "local.properties", "compile_commands.json", "CMakeUserPresets.json"}

// namesOriginal reports whether a file is of a kind in which the original's path is replaced.
// Others are left alone: in a package's source, /app may be a route.
func (c *copier) namesOriginal(name string) bool {
	switch folder, extension := path.Base(c.path), path.Ext(name); {
	case c.ignored && (c.configured || extension == ".d" || folder == ".bin" || slices.Contains(localSettings, name)), name == "pyvenv.cfg":
		return true
	case folder == "bin":
		return ignore.IsEnvironment(filepath.Join(c.tops.Original, path.Dir(c.path)))
	case folder == "site-packages":
		return extension == ".pth" || extension == ".egg-link" || strings.Contains(name, "editable")
	default:
		return name == "direct_url.json" && path.Ext(folder) == ".dist-info"
	}
}

// linkTarget returns where a link is to lead in the copy: to the copy's file for the original's, by
// whatever way, and to the same place as before otherwise. A tracked link stays as git has it.
func (c *copier) linkTarget(target string) string {
	reached := target
	if !filepath.IsAbs(target) {
		reached = filepath.Join(c.tops.Original, c.path, target)
	}
	if !c.ignored || c.tops.InCopy(reached) != reached {
		return c.tops.InCopy(target)
	}
	if resolved, err := filepath.EvalSymlinks(reached); err == nil && c.tops.InCopy(resolved) != resolved {
		return c.tops.InCopy(resolved)
	}
	return reached
}

//go:embed sitecustomize.py
var siteCustomize string

func (p *Plan) writeSiteCustomize(project string) error {
	if err := os.MkdirAll(p.tops.Python(), 0o755); err != nil {
		return err
	}
	source := fmt.Sprintf("%s_use_copy(os.fsdecode(bytes.fromhex(\"%x\")), os.fsdecode(bytes.fromhex(\"%x\")))\n", siteCustomize, project, p.tops.Copy)
	return os.WriteFile(filepath.Join(p.tops.Python(), "sitecustomize.py"), []byte(source), 0o644)
}
