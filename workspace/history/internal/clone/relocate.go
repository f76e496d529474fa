package clone

import (
	_ "embed"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/workspace/ignore"
)

// Installers and build systems write the project's path into some files. Left as they are, these
// would have a copy's commands run the original's code wherever the copy is not mounted over it.

// namesOriginal reports whether a file is of a kind in which the original's path is replaced.
// Others are left alone: in a package's source, /app may be a route.
func (c *copier) namesOriginal(name string) bool {
	switch folder, extension := path.Base(c.path), path.Ext(name); {
	case c.ignored && (c.configured || extension == ".d" || folder == ".bin"), name == "pyvenv.cfg":
		return true
	case folder == "bin":
		return ignore.IsEnvironment(filepath.Join(c.tops.Original, path.Dir(c.path)))
	case folder == "site-packages":
		return extension == ".pth" || extension == ".egg-link" || strings.Contains(name, "editable")
	default:
		return name == "direct_url.json" && path.Ext(folder) == ".dist-info"
	}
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
