// Package settings finds the user's settings for git and package managers, and
// gives their content without the credentials in it.
package settings

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/gitconfig"
)

const maxFile = 1 << 20

// File is a settings file as commands see it.
type File struct {
	Path    string
	Content []byte
	// Changed is set if something was taken out.
	Changed bool
	// Variable, if there is one, makes the program read another file in its place.
	Variable string
	// Folder is the variable, if there is one, that moves the folder that it is in.
	Folder string
}

type source struct {
	path     string // under the home folder
	variable string // names the file
	folder   string // a variable that takes the place of the path's first folder
	scrub    func(content []byte) []byte
}

var sources = []source{
	{path: ".npmrc", variable: "NPM_CONFIG_USERCONFIG", scrub: scrubLines},
	{path: ".yarnrc", scrub: scrubLines},
	{path: ".yarnrc.yml", scrub: scrubLines},
	{path: ".bunfig.toml", scrub: scrubTOML},
	{path: ".config/pnpm/rc", folder: "XDG_CONFIG_HOME", scrub: scrubLines},
	{path: ".pip/pip.conf", variable: "PIP_CONFIG_FILE", scrub: scrubLines},
	{path: ".config/pip/pip.conf", variable: "PIP_CONFIG_FILE", folder: "XDG_CONFIG_HOME", scrub: scrubLines},
	{path: "Library/Application Support/pip/pip.conf", variable: "PIP_CONFIG_FILE", scrub: scrubLines},
	{path: ".config/uv/uv.toml", variable: "UV_CONFIG_FILE", folder: "XDG_CONFIG_HOME", scrub: scrubTOML},
	{path: ".config/pypoetry/config.toml", folder: "XDG_CONFIG_HOME", scrub: scrubTOML},
	{path: ".condarc", variable: "CONDARC", scrub: scrubLines},
	{path: ".mambarc", variable: "MAMBARC", scrub: scrubLines},
	{path: ".cargo/config.toml", folder: "CARGO_HOME", scrub: scrubTOML},
	{path: ".cargo/config", folder: "CARGO_HOME", scrub: scrubTOML},
	{path: ".config/go/env", variable: "GOENV", folder: "XDG_CONFIG_HOME", scrub: scrubLines},
	{path: "Library/Application Support/go/env", variable: "GOENV", scrub: scrubLines},
	{path: ".m2/settings.xml", scrub: scrubMaven},
	{path: ".m2/toolchains.xml", scrub: scrubMaven},
	{path: ".gradle/gradle.properties", folder: "GRADLE_USER_HOME", scrub: scrubLines},
	{path: ".gemrc", variable: "GEMRC", scrub: scrubLines},
	{path: ".bundle/config", variable: "BUNDLE_USER_CONFIG", scrub: scrubLines},
	{path: ".config/mise/config.toml", variable: "MISE_GLOBAL_CONFIG_FILE", folder: "XDG_CONFIG_HOME", scrub: scrubTOML},
	{path: ".config/mise/conf.d/*.toml", folder: "XDG_CONFIG_HOME", scrub: scrubTOML},
	// Those of installations, which are visible.
	{path: ".nvm/versions/node/*/etc/npmrc", folder: "NVM_DIR", scrub: scrubLines},
	{path: "{miniconda,miniconda3,anaconda3,miniforge3,mambaforge,micromamba}/.condarc", folder: "CONDA_PREFIX", scrub: scrubLines},
}

// inherited are the files that apply to all folders below theirs.
var inherited = []string{"mise.toml", ".mise.toml", ".cargo/config.toml"}

// Find returns the files that exist, and the other paths that they need, such as
// a certificate authority's or git's ignore file. above are the folders that hold the project.
func Find(environ map[string]string, above ...string) (files []File, needed []string) {
	f := finder{home: environ["HOME"]}
	for _, s := range sources {
		f.addAll(f.home, s.path, s)
		if _, below, _ := strings.Cut(s.path, "/"); environ[s.folder] != "" {
			f.addAll(environ[s.folder], below, s)
		}
		f.add(environ[s.variable], s)
		f.add(environ[strings.ToLower(s.variable)], s)
	}
	for _, folder := range append(slices.Clip(above), f.home) {
		for _, name := range inherited {
			f.add(filepath.Join(folder, name), source{scrub: scrubTOML})
		}
	}
	getenv := func(name string) string { return environ[name] }
	gitFolder := gitconfig.UserFolder(getenv)
	f.needed = append(f.needed, filepath.Join(gitFolder, "ignore"), filepath.Join(gitFolder, "attributes"))
	for _, path := range gitconfig.UserFiles(getenv) {
		variable := "GIT_CONFIG_GLOBAL"
		if path == "/etc/gitconfig" || path == environ["GIT_CONFIG_SYSTEM"] {
			variable = "GIT_CONFIG_SYSTEM"
		}
		f.addGit(path, variable)
	}
	return f.files, f.needed
}

type finder struct {
	home   string
	files  []File
	needed []string
}

func (f *finder) addAll(folder, pattern string, s source) {
	names := []string{pattern}
	if strings.ContainsAny(pattern, "*{") && filepath.IsAbs(folder) {
		names, _ = doublestar.Glob(os.DirFS(folder), pattern) // the patterns are valid
	}
	for _, name := range names {
		f.add(filepath.Join(folder, name), s)
	}
}

// add returns the file's content, if it is new and can be read.
func (f *finder) add(path string, s source) []byte {
	if !filepath.IsAbs(path) || slices.ContainsFunc(f.files, func(known File) bool { return known.Path == path }) {
		return nil
	}
	content, err := userfile.ReadBytes(path, maxFile)
	if err != nil {
		return nil
	}
	clean := s.scrub(content)
	changed := !bytes.Equal(clean, content)
	f.files = append(f.files, File{Path: path, Content: clean, Changed: changed, Variable: s.variable, Folder: s.folder})
	for _, match := range authority().FindAllSubmatch(clean, -1) {
		f.needed = append(f.needed, gitconfig.Entry{Value: string(match[1])}.Path("/", f.home))
	}
	return content
}

var gitPaths = strings.Fields(`core.excludesfile core.attributesfile core.hookspath commit.template init.templatedir
	blame.ignorerevsfile mailmap.file`)

func (f *finder) addGit(path, variable string) {
	for _, e := range gitconfig.Parse(f.add(path, source{variable: variable, scrub: scrubGit})) {
		switch {
		case e.Includes():
			f.addGit(e.Path(filepath.Dir(path), f.home), "")
		case slices.Contains(gitPaths, e.Name()) && (filepath.IsAbs(e.Value) || strings.HasPrefix(e.Value, "~/")):
			f.needed = append(f.needed, e.Path("/", f.home))
		}
	}
}
