package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/sandbox/settings"
)

// sharing is how the sandbox treats a folder that build tools write to.
type sharing int

const (
	// shared folders are the user's own, and writable. A compiler touches each entry that it uses, so an overlay would
	// end up with a second copy of them all.
	shared sharing = iota
	// layered folders hold dependencies that other projects run unchecked. Commands see the user's files through an
	// overlay, and their writes are stored per project.
	layered
	// separate folders belong to the project alone, since the user's may hold anything.
	separate
)

// cache is a folder that a build tool writes to.
type cache struct {
	sharing  sharing
	variable string // moves it, if set
	// fallback is under the home folder. % stands for the system's cache folder, and ^ for ~/.cache even on macOS.
	fallback string
	below    string
	program  string // if it is installed, a shared folder is made for it
}

var caches = []cache{
	{variable: "GOCACHE", fallback: "%go-build", program: "go"},
	{variable: "GOLANGCI_LINT_CACHE", fallback: "%golangci-lint", program: "golangci-lint"},
	{variable: "STATICCHECK_CACHE", fallback: "%staticcheck", program: "staticcheck"},
	{variable: "CCACHE_DIR", fallback: "%ccache", program: "ccache"},

	{sharing: layered, variable: "GOMODCACHE", fallback: "go/pkg/mod"},
	{sharing: layered, variable: "GOPATH", fallback: "go", below: "pkg/sumdb"},
	{sharing: layered, variable: "CARGO_HOME", fallback: ".cargo", below: "registry"},
	{sharing: layered, variable: "CARGO_HOME", fallback: ".cargo", below: "git"},
	{sharing: layered, variable: "npm_config_cache", fallback: ".npm", below: "_cacache"},
	{sharing: layered, variable: "npm_config_cache", fallback: ".npm", below: "_npx"},
	{sharing: layered, variable: "PIP_CACHE_DIR", fallback: "%pip"},
	{sharing: layered, variable: "MISE_CACHE_DIR", fallback: "%mise"},
	{sharing: layered, variable: "YARN_CACHE_FOLDER", fallback: "%yarn"},
	{sharing: layered, variable: "YARN_GLOBAL_FOLDER", fallback: ".yarn/berry"},
	{sharing: layered, variable: "COREPACK_HOME", fallback: "^node/corepack"},
	{sharing: layered, variable: "PNPM_HOME", fallback: ".local/share/pnpm", below: "store"},
	{sharing: layered, variable: "BUN_INSTALL_CACHE_DIR", fallback: ".bun/install/cache"},
	{sharing: layered, variable: "DENO_DIR", fallback: "%deno"},
	{sharing: layered, variable: "PLAYWRIGHT_BROWSERS_PATH", fallback: "%ms-playwright"},
	{sharing: layered, variable: "UV_CACHE_DIR", fallback: "^uv"},
	{sharing: layered, variable: "POETRY_CACHE_DIR", fallback: "%pypoetry"},
	{sharing: layered, variable: "PRE_COMMIT_HOME", fallback: "^pre-commit"},
	{sharing: layered, variable: "ZIG_GLOBAL_CACHE_DIR", fallback: "^zig"},
	{sharing: layered, variable: "GRADLE_USER_HOME", fallback: ".gradle", below: "caches"},
	{sharing: layered, variable: "GRADLE_USER_HOME", fallback: ".gradle", below: "wrapper"},
	{sharing: layered, variable: mavenRepository, fallback: ".m2/repository"},
	{sharing: layered, fallback: ".m2/wrapper"},
	{sharing: layered, fallback: ".ivy2/cache"},
	{sharing: layered, variable: "COURSIER_CACHE", fallback: "%coursier"},
	{sharing: layered, variable: "NUGET_PACKAGES", fallback: ".nuget/packages"},
	{sharing: layered, variable: "PUB_CACHE", fallback: ".pub-cache", below: "hosted"},

	{sharing: separate, fallback: "^"},
	{sharing: separate, variable: "GOPATH", fallback: "go", below: "pkg"},
	{sharing: separate, variable: "CARGO_HOME", fallback: ".cargo"},
	{sharing: separate, variable: "npm_config_cache", fallback: ".npm"},
	{sharing: separate, variable: "GRADLE_USER_HOME", fallback: ".gradle"},
	{sharing: separate, fallback: ".m2"},
}

// mavenRepository stands for a variable in the table. It is a Java property.
const mavenRepository = "maven.repo.local"

// locate returns the cache's path, and whether a variable chose it.
func (c cache) locate(environ map[string]string, system string) (path string, moved bool) {
	value := cmp.Or(environ[c.variable], environ[strings.ToUpper(c.variable)])
	if goPath, _, _ := strings.Cut(environ["GOPATH"], ":"); c.variable == "GOPATH" {
		value = goPath
	} else if c.variable == "GOMODCACHE" && value == "" && goPath != "" {
		value = filepath.Join(goPath, "pkg", "mod")
	}
	if filepath.IsAbs(value) {
		return filepath.Join(value, c.below), true
	}
	base := environ["HOME"]
	name := strings.TrimLeft(c.fallback, "%^")
	switch {
	case name == c.fallback:
	case c.fallback[0] == '%' && system == "darwin":
		base = filepath.Join(base, "Library", "Caches")
	case filepath.IsAbs(environ["XDG_CACHE_HOME"]):
		base = environ["XDG_CACHE_HOME"]
	default:
		base = filepath.Join(base, ".cache")
	}
	return filepath.Join(base, name, c.below), false
}

// foundCache is a cache with its resolved path, which may not exist.
type foundCache struct {
	cache
	resolvedPath
}

// findCaches skips a cache that contains the home folder or the work tree, or that a command could have replaced with a
// symlink.
func (o Options) findCaches(top, home string) (found []foundCache) {
	environ := o.toolEnviron()
	for _, c := range caches {
		path, moved := c.locate(environ, runtime.GOOS)
		if !filepath.IsAbs(path) || workspace.Within(path, top) {
			continue
		}
		to := resolvePath(path)
		if !to.exists && (moved || c.program != "" && o.find(c.program) != "") {
			_ = os.MkdirAll(path, 0o755) // without it, the tool reports the fault itself
			to = resolvePath(path)
		}
		if !to.exists {
			to.path = filepath.Join(to.path, to.missing)
		}
		overlaps := workspace.Within(to.path, top) || workspace.Within(top, to.path) || home != "" && workspace.Within(home, to.path)
		if filepath.IsAbs(to.path) && !to.blocked && !overlaps {
			found = append(found, foundCache{c, to})
		}
	}
	return found
}

// find returns "" for a program that is not installed.
func (o Options) find(program string) string {
	path, _ := o.LookPath(program)
	return path
}

// toolEnviron adds the cache locations that come from settings files, such as that of go env -w.
func (o Options) toolEnviron() map[string]string {
	environ := maps.Clone(o.Environ)
	files, _ := settings.Find(o.Environ)
	maven := strings.NewReplacer("<localRepository>", mavenRepository+"=", "</localRepository>", "")
	for _, file := range files {
		for line := range strings.Lines(string(file.Content)) {
			name, value, _ := strings.Cut(maven.Replace(line), "=")
			name, value = strings.TrimSpace(name), strings.Trim(value, " \t\r\n\"'")
			name = cmp.Or(cacheSettings[file.Variable+" "+name], name)
			if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
				value = filepath.Join(environ["HOME"], rest)
			}
			if name != "" && environ[name] == "" && slices.ContainsFunc(caches, func(c cache) bool { return c.variable == name }) {
				environ[name] = value
			}
		}
	}
	return environ
}

// cacheSettings gives the variable that does the same as a setting in a file.
var cacheSettings = map[string]string{
	"NPM_CONFIG_USERCONFIG cache": "npm_config_cache",
	"PIP_CONFIG_FILE cache-dir":   "PIP_CACHE_DIR",
	"UV_CONFIG_FILE cache-dir":    "UV_CACHE_DIR",
}
