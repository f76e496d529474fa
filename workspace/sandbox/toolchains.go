package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// toolchainFolders are the folders, under the home folder, of version managers and of skills, which have scripts.
var toolchainFolders = strings.Fields(`.pyenv .nvm .rustup .cargo/bin .cargo/env .asdf .sdkman .rbenv .rvm .nodenv .goenv .jenv
	.volta .fnm .bun/bin .bun/install/global .deno/bin .dotnet .ghcup .opam .juliaup .elan .rye .pixi/bin .pixi/envs .nix-profile
	.linuxbrew .jdks .gradle/jdks .gem/ruby .conda/envs .conda/environments.txt .virtualenvs .local/bin .local/lib .local/pipx go/bin
	miniconda miniconda3 anaconda3 miniforge3 mambaforge micromamba .miniconda3 .micromamba
	.local/share/mise .local/state/mise .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/fnm
	.local/share/virtualenvs .local/share/mamba .local/share/gem/ruby .config/nvm
	Library/Python Library/Java Library/Developer/Toolchains .asdfrc .terminfo .claude/skills .agents/skills`)

// versionFiles choose a toolchain's version, or a style, for all folders below theirs.
var versionFiles = strings.Fields(`.tool-versions .python-version .nvmrc .node-version .ruby-version .java-version .go-version
	.sdkmanrc rust-toolchain rust-toolchain.toml .editorconfig`)

// toolchainVariables name folders or files that programs need. Other variables, such as OLDPWD, can name anything.
var toolchainVariables = strings.Fields(`PYENV_ROOT NVM_DIR RUSTUP_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR RBENV_ROOT
	VOLTA_HOME FNM_DIR UV_PYTHON_INSTALL_DIR UV_TOOL_DIR PIPX_HOME CONDA_PREFIX CONDA_ENVS_PATH MAMBA_ROOT_PREFIX VIRTUAL_ENV
	WORKON_HOME GOROOT JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT DOTNET_ROOT GEM_HOME GEM_PATH
	NODE_PATH PYTHONPATH PERL5LIB CLASSPATH LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH PIP_FIND_LINKS
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO`)

var (
	// installationMarks show that all of the folder above a bin is an installation.
	installationMarks = strings.Fields("conda-meta pyvenv.cfg pkg/tool lib/jvm.cfg lib/rustlib include/node bin/m2.conf bin/cache/dart-sdk")
	// supportFolders are what programs need beside them in any other folder, which may be a project.
	supportFolders = []string{"lib", "lib64", "libexec", "include", "share"}
)

// toolchains finds the parts of the home folder that the user's programs need.
type toolchains struct {
	environ   map[string]string
	home, top string
	scans     map[string]programScan // by the folder on PATH
}

type programScan struct {
	modified time.Time
	paths    []string
}

// find returns paths that may contain symlinks, and need not exist.
func (t *toolchains) find(workspace string) (paths []string) {
	entries, _ := os.ReadDir(t.home) // saves a stat for each name
	for _, name := range toolchainFolders {
		first, _, _ := strings.Cut(name, "/")
		if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == first }) {
			paths = append(paths, filepath.Join(t.home, name))
		}
	}
	for _, folder := range sorted(append(above(t.top, t.home), t.home)) {
		for _, name := range versionFiles {
			if path := filepath.Join(folder, name); exists(path) {
				paths = append(paths, path)
			}
		}
	}
	for _, name := range toolchainVariables {
		paths = append(paths, filepath.SplitList(t.environ[name])...)
	}
	if data := t.environ["XDG_DATA_HOME"]; data != "" {
		paths = append(paths, data+"/mise", data+"/uv/python", data+"/uv/tools", data+"/pipx", data+"/fnm")
	}
	for _, folder := range filepath.SplitList(t.environ["PATH"]) {
		if filepath.IsAbs(folder) {
			paths = append(paths, t.onPath(folder)...)
		}
	}
	for _, folder := range slices.Compact([]string{workspace, t.top}) {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if strings.Contains(strings.ToLower(entry.Name()), "env") {
				paths = append(paths, t.interpreter(filepath.Join(folder, entry.Name()))...)
			}
		}
	}
	return paths
}

// onPath scans a folder again only when it has changed.
func (t *toolchains) onPath(folder string) []string {
	info, err := os.Stat(folder)
	if err != nil {
		return nil
	}
	if known, ok := t.scans[folder]; !ok || !known.modified.Equal(info.ModTime()) {
		t.scans[folder] = programScan{info.ModTime(), t.scan(folder)}
	}
	return t.scans[folder].paths
}

func (t *toolchains) scan(folder string) (paths []string) {
	to := resolvePath(folder)
	switch {
	case !to.exists:
		return nil
	case slices.ContainsFunc(to.steps, func(step string) bool { return workspace.Within(step, t.top) }):
		// A command could have created it, and its symlinks.
		return t.interpreter(filepath.Dir(folder))
	case !workspace.Within(t.home, to.path):
		paths = append(t.installation(to.path), folder)
	}
	if slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, to.path) {
		return nil // large, and the system's
	}
	entries, _ := os.ReadDir(to.path)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink && (to.path != t.home || entry.Name()[0] == '.') {
			continue
		}
		path := filepath.Join(to.path, entry.Name())
		program := resolvePath(path)
		executable := program.exists && program.mode.IsRegular() && program.mode&0o111 != 0
		if executable && (!workspace.Within(program.path, to.path) || to.path == t.home) {
			paths = append(append(paths, path), t.installation(filepath.Dir(program.path))...)
		}
	}
	return sorted(paths)
}

// installation returns what the programs in a folder need around them.
func (t *toolchains) installation(folder string) (paths []string) {
	if !workspace.Within(folder, t.home) {
		return nil
	}
	if before, _, found := strings.Cut(folder+"/", "/node_modules/"); found {
		return []string{before + "/node_modules"}
	}
	prefix := folder
	if slices.Contains([]string{"bin", "sbin", "condabin", "shims"}, filepath.Base(folder)) {
		prefix = filepath.Dir(folder)
		paths = []string{folder}
	}
	if prefix == t.home || prefix == filepath.Join(t.home, ".local") {
		return paths
	}
	if slices.ContainsFunc(installationMarks, func(mark string) bool { return exists(filepath.Join(prefix, mark)) }) {
		return append(t.interpreter(prefix), prefix)
	}
	for _, name := range supportFolders {
		if path := filepath.Join(prefix, name); exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// interpreter returns the Python that a virtual environment was made from. A command
// can write the environment, so only a real installation counts.
func (t *toolchains) interpreter(environment string) (paths []string) {
	config, err := userfile.Read(filepath.Join(environment, "pyvenv.cfg"), 1<<16)
	if err != nil {
		return nil
	}
	programs := []string{filepath.Join(environment, "bin", "python")}
	for line := range strings.Lines(config) {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "home" {
			programs = append(programs, filepath.Join(strings.TrimSpace(value), "python3"))
		}
	}
	if to := resolvePath(environment); !workspace.Within(to.path, t.top) && exists(programs[0]) {
		paths = append(paths, environment) // kept elsewhere, and linked to
	}
	for _, program := range programs {
		to := resolvePath(program)
		prefix := filepath.Dir(filepath.Dir(to.path))
		if library, _ := filepath.Glob(pathglob.Quote(prefix) + "/lib/py*/os.py"); !to.exists || len(library) == 0 {
			continue
		}
		paths = append(paths, program)
		for _, name := range []string{"bin", "lib", "include", "ssl"} {
			paths = append(paths, filepath.Join(prefix, name))
		}
	}
	return paths
}
