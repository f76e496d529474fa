package checks

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// commands are how one kind of project is checked.
type commands struct {
	kind       string
	extensions string // of its test files
	standalone bool   // its commands do not cover nested projects of the same kind
	check      string
	test       func(selection) (string, error)
}

// taskRunner is the kind of Make and similar tools, whose tasks may run any other kind.
const taskRunner = "tasks"

// detect returns every kind of project that a folder is.
func detect(p project) (all []commands) {
	for _, kind := range []func(project) (commands, bool){goModule, cargo, npm, pytest, maven, gradle, makefile, mise} {
		if found, ok := kind(p); ok {
			all = append(all, found)
		}
	}
	return all
}

func goModule(p project) (commands, bool) {
	all := "./..."
	if !p.has("go.mod") {
		all = "work" // every module of a go.work
	}
	return commands{
		kind: "go", extensions: ".go", standalone: p.has("go.mod"),
		check: "go vet " + all + " && go test " + all,
		test: func(s selection) (string, error) {
			packages := all
			if s.isFile {
				packages = strings.TrimSuffix("./"+filepath.Dir(s.path), "/.")
			} else if s.path != "" {
				packages = s.path + "/..."
			}
			return line("go", "test", option("-run", s.filter), packages), nil
		},
	}, p.has("go.mod", "go.work")
}

func cargo(p project) (commands, bool) {
	return commands{
		kind: "cargo", extensions: ".rs",
		check: "cargo test --workspace",
		test: func(s selection) (string, error) {
			switch name, isRust := strings.CutSuffix(filepath.Base(s.path), ".rs"); {
			case s.path == "":
				return line("cargo", "test", s.filter), nil
			case isRust && filepath.Dir(s.path) == "tests":
				return line("cargo", "test", "--test="+name, s.filter), nil
			}
			return "", errors.New("Cargo picks tests by crate, by a file in tests/, or by name; give a module's name as the filter")
		},
	}, p.has("Cargo.toml")
}

const packageJSON = "package.json"

func npm(p project) (commands, bool) {
	var manifest struct {
		Scripts        map[string]string `json:"scripts"`
		PackageManager string            `json:"packageManager"`
	}
	content := p.read(packageJSON)
	if content == "" {
		return commands{}, false
	}
	if json.Unmarshal([]byte(content), &manifest) != nil && len(manifest.Scripts) == 0 {
		manifest.Scripts = map[string]string{"test": "broken"} // npm will say what is wrong with the file
	}
	if strings.Contains(manifest.Scripts["test"], "no test specified") { // as npm init leaves it
		delete(manifest.Scripts, "test")
	}
	manager := packageManager(p, manifest.PackageManager)
	scripts := []string{"typecheck", "lint", "test"}
	if manifest.Scripts["check"] != "" {
		scripts = []string{"check", "test"}
	}
	var steps []string
	for _, script := range scripts {
		if manifest.Scripts[script] != "" {
			steps = append(steps, manager+" run "+script)
		}
	}
	return commands{
		kind: "npm", extensions: ".js .jsx .mjs .cjs .ts .tsx .mts .cts", standalone: manifest.Scripts["test"] == "",
		check: strings.Join(steps, " && "),
		test:  func(s selection) (string, error) { return npmTest(manager, manifest.Scripts["test"], s) },
	}, len(steps) > 0
}

func packageManager(p project, declared string) string {
	for _, manager := range []struct{ name, lockFile string }{{"pnpm", "pnpm-lock.yaml"}, {"yarn", "yarn.lock"}, {"bun", "bun.lock*"}} {
		chosen := strings.HasPrefix(declared, manager.name+"@") || declared == "" && p.findUpward(manager.lockFile) != ""
		if chosen && p.installed(manager.name) {
			return manager.name
		}
	}
	return "npm"
}

func npmTest(manager, script string, s selection) (string, error) {
	if script == "" {
		return "", errors.New("package.json has no test script; run_check runs its other checks")
	}
	flag := ""
	for _, runner := range [][2]string{
		{"vitest", "--testNamePattern"}, {"jest", "--testNamePattern"}, {"mocha", "--grep"}, {"playwright", "--grep"},
		{"bun test", "--test-name-pattern"}, {"--test", "--test-name-pattern"},
	} {
		if flag == "" && strings.Contains(script, runner[0]) {
			flag = runner[1]
		}
	}
	if flag == "" && s.filter != "" {
		return "", errors.New("cannot tell how this project's test script picks tests by name; use shell_execute")
	}
	separator := ""
	if manager == "npm" && s.filter+s.path != "" {
		separator = "--"
	}
	return line(manager, "run", "test", separator, option(flag, s.filter), s.path), nil
}

func pytest(p project) (commands, bool) {
	configured := p.has("pytest.ini", ".pytest.ini", "pytest.toml") ||
		strings.Contains(p.read("pyproject.toml")+p.read("setup.cfg")+p.read("tox.ini"), "pytest")
	hasTests := func(p project) bool {
		return p.has("conftest.py", "test_*.py", "*_test.py", "test*/conftest.py",
			"test*/test_*.py", "test*/*_test.py", "test*/*/test_*.py")
	}
	isPython := p.has("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
	if !configured && !hasTests(p) && (!isPython || !slices.ContainsFunc(p.below(), hasTests)) {
		return commands{}, false
	}
	runner := "python3 -m pytest"
	if found := p.findUpward(".venv/bin/pytest", "venv/bin/pytest", "env/bin/pytest"); found != "" {
		runner = line(filepath.Join(filepath.Dir(found), "python"), "-m", "pytest")
	} else if p.installed("pytest") {
		runner = "pytest"
	}
	return commands{
		kind: "pytest", extensions: ".py",
		check: runner + " -q",
		test: func(s selection) (string, error) {
			return runner + " " + line("-q", option("-k", s.filter), s.path), nil
		},
	}, true
}

func maven(p project) (commands, bool) {
	command := "mvn -B test"
	if p.has("mvnw") {
		command = "./mvnw -B test"
	}
	return unfilterable("maven", command, command), p.has("pom.xml")
}

func gradle(p project) (commands, bool) {
	program := "gradle"
	if p.has("gradlew") {
		program = "./gradlew"
	}
	found := p.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
	return unfilterable("gradle", program+" check", program+" test"), found
}

func makefile(p project) (commands, bool) {
	rules := parseMakefile(p.read(makefiles...)).rules
	return tasks("make", func(name string) bool { return rules[name] != nil })
}

const miseTaskFolders = "mise-tasks .mise-tasks mise/tasks .mise/tasks .config/mise/tasks"

func mise(p project) (commands, bool) {
	var config struct {
		Tasks map[string]any `toml:"tasks"` // each is a string, a list or a table
	}
	for name := range strings.FieldsSeq(settingsOf["mise"]) {
		_ = toml.Unmarshal([]byte(p.read(name)), &config) // a broken file declares no task
	}
	return tasks("mise run", func(name string) bool {
		return config.Tasks[name] != nil || slices.ContainsFunc(strings.Fields(miseTaskFolders), func(folder string) bool {
			return p.has(folder + "/" + name)
		})
	})
}

// tasks is for a task runner, which has a check task, a test task or both. A check
// task may well only lint, so the check is both.
func tasks(runner string, defines func(name string) bool) (commands, bool) {
	defined := slices.DeleteFunc([]string{"check", "test"}, func(name string) bool { return !defines(name) })
	if len(defined) == 0 {
		return commands{}, false
	}
	between := " && " + runner + " "
	if runner == "make" {
		between = " " // so that a target that both need is made once
	}
	return unfilterable(taskRunner, runner+" "+strings.Join(defined, between), runner+" "+defined[len(defined)-1]), true
}

// unfilterable is for a kind whose tests can only be run all together.
func unfilterable(kind, check, test string) commands {
	return commands{kind: kind, check: check, test: func(s selection) (string, error) {
		if s.path+s.filter != "" {
			return "", fmt.Errorf("`%s` cannot pick tests; leave out path and filter, or use shell_execute", test)
		}
		return test, nil
	}}
}
