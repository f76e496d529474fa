package checks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

type files map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setUp makes a workspace whose bin folder is the whole PATH, unless path is given.
func setUp(t *testing.T, content files, path string) (root string, runner *process.Runner) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
	}
	runner = process.NewRunner([]string{"PATH=" + root + "/bin:" + path})
	t.Cleanup(runner.Close)
	return root, runner
}

func orError(command string, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return command
}

func matches(got, want string) bool {
	part, isError := strings.CutPrefix(want, "error: ")
	return got == want || isError && strings.HasPrefix(got, "error: ") && strings.Contains(got, part)
}

func TestDetection(t *testing.T) {
	for _, c := range []struct {
		files       files
		check, test string
	}{
		{files{"go.mod": "", "Makefile": "test:"}, "go vet ./... && make test", "make test"},
		{files{"package.json": `{"scripts": {"lint": "x"}}`, "web/package.json": `{"scripts": {"test": "x"}}`},
			"npm run lint && (cd ./web && npm run test)", "(cd ./web && npm run test)"},
		{files{"package.json": `{"scripts": {"test": "x"}}`, "web/package.json": `{"scripts": {"test": "x"}}`},
			"npm run test", "npm run test"},
		{files{"pyproject.toml": "", "src/app/tests/test_a.py": "", "bin/pytest": ""}, "pytest -q", "pytest -q"},
		{files{"services/api/pytest.ini": "", "bin/pytest": ""}, "(cd ./services/api && pytest -q)", "(cd ./services/api && pytest -q)"},
		{files{"go.mod": "", "a/a_test.go": "", "Makefile": "test:"},
			"go vet ./... && go test ./... && make test", "go test ./... && make test"},
		{files{"package.json": `{"scripts": {"lint": "x"}}`, "pytest.ini": "", "bin/pytest": ""}, "npm run lint && pytest -q", "pytest -q"},
		{
			files{
				"go.mod": "", "ui/package.json": `{"scripts": {"test": "x"}}`,
				"docs/package.json": `{"scripts": {"test": "x"}}`, "a_test.go": "",
			},
			"go vet ./... && go test ./... && (cd ./ui && npm run test)", "go test ./... && (cd ./ui && npm run test)",
		},
		{files{"pom.xml": "", "mvnw": ""}, "./mvnw -B test", "./mvnw -B test"},
		{files{"build.gradle.kts": ""}, "gradle check", "gradle test"},
		{files{"tests/unit/test_a.py": ""}, "python3 -m pytest -q", "python3 -m pytest -q"},
		{files{"go.work": ""}, "go vet work && go test work", "go test work"},
		{files{"Cargo.toml": ""}, "cargo test --workspace", "cargo test"},
		{files{"package.json": `{"scripts": {"test": "jest", "lint": "eslint"}}`}, "npm run lint && npm run test", "npm run test"},
		{files{"package.json": `{"scripts": {"check": "tsc", "lint": "x"}}`}, "npm run check", "error: no test script"},
		{files{"package.json": `{"scripts": {"test": "x"}}`, "pnpm-lock.yaml": "", "bin/pnpm": ""}, "pnpm run test", "pnpm run test"},
		{files{"package.json": `{"scripts": {"test": "x"}}`, "yarn.lock": ""}, "npm run test", "npm run test"},
		{files{"package.json": `{"scripts": {`}, "npm run test", "npm run test"},
		{files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\""}}`, "Makefile": "test:"},
			"make test", "make test"},
		{files{"pyproject.toml": "[tool.pytest.ini_options]", "bin/pytest": ""}, "pytest -q", "pytest -q"},
		{files{"tests/test_a.py": ""}, "python3 -m pytest -q", "python3 -m pytest -q"},
		{files{"test_a.py": "", ".venv/bin/pytest": ""}, ".venv/bin/python -m pytest -q", ".venv/bin/python -m pytest -q"},
		{files{"Makefile": "check: lint test\nlint test :: build\n\techo"}, "make check test", "make test"},
		{files{"Makefile": "test := 1\n.PHONY: test\n# check:\nall:\n\ttest x: y\n"}, "error: found no", "error: found no"},
		{files{"mise.toml": "[tasks.check]\nrun = 'x'"}, "mise run check", "mise run check"},
		{files{".mise.toml": "[tasks]\ntest = 'x'", "mise-tasks/check": ""}, "mise run check && mise run test", "mise run test"},
		{files{"README": ""}, "error: check = ", "error: found no"},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text+"\n\n", "\n", "\r\n") },
		} {
			content := files{}
			for name, text := range c.files {
				content[name] = saved(text)
			}
			root, runner := setUp(t, content, "")
			check, test := orError(Checker{Runner: runner}.detectCheck(root)), orError(Checker{Runner: runner}.testCommand(root,
				testInput{}))
			if !matches(check, c.check) || !matches(test, c.test) {
				t.Errorf("%q: got %q and %q", content, check, test)
			}
		}
	}
}

func TestDetectionFromASubfolder(t *testing.T) {
	root, runner := setUp(t, files{
		"Makefile": "test:", "repo/.git/HEAD": "", "repo/.venv/bin/pytest": "", "repo/notes/a": "",
		"repo/api/pyproject.toml": "[tool.pytest]", "repo/api/tests/test_a.py": "",
		"home/package.json": `{"scripts": {"test": "x"}}`, "home/notes/a": "",
	}, "")
	for folder, want := range map[string]string{
		"repo/api/tests": "cd .. && ../.venv/bin/python -m pytest -q",
		"repo":           "(cd ./api && ../.venv/bin/python -m pytest -q)",
		"repo/notes":     "error: found no",
		"home/notes":     "error: found no",
	} {
		if got := orError(Checker{Runner: runner, Home: root + "/home"}.detectCheck(filepath.Join(root, folder))); !matches(got, want) {
			t.Errorf("%s: got %q", folder, got)
		}
	}
}

func TestSelection(t *testing.T) {
	root, runner := setUp(t, files{
		"go.mod": "", "a_test.go": "", "pkg/b/b_test.go": "", "-rf/c_test.go": "",
		"web app/package.json": `{"scripts": {"test": "vitest"}}`, "web app/src/a.test.ts": "",
		"odd/package.json": `{"scripts": {"test": "sh t.sh"}}`, "c/Makefile": "test:",
		"py/pyproject.toml": "", "py/tests/test_a.py": "", "rs/Cargo.toml": "", "rs/tests/api.rs": "", "rs/src/lib.rs": "",
	}, "")
	for in, want := range map[testInput]string{
		{Path: "pkg"}:       "go test ./pkg/...",
		{Path: "a_test.go"}: "go test .",
		{Path: "-rf"}:       "go test ./-rf/...",
		{Path: root + "/pkg/b/b_test.go", Filter: "TestA"}: "go test -run=TestA ./pkg/b",
		{Filter: "a'; $(touch x)"}:                         `go test '-run=a'\''; $(touch x)' ./...`,
		{Path: "web app/src", Filter: "adds"}:              "cd './web app' && npm run test -- --testNamePattern=adds ./src",
		{Path: "py/tests/test_a.py", Filter: "a"}:          "cd ./py && python3 -m pytest -q -k=a ./tests/test_a.py",
		{Path: "rs/tests/api.rs", Filter: "get"}:           "cd ./rs && cargo test --test=api get",
		{Path: "rs/src/lib.rs"}:                            "error: as the filter",
		{Path: "odd", Filter: "a"}:                         "error: cannot tell",
		{Path: "c", Filter: "a"}:                           "error: cannot pick",
		{Filter: "--exec=x"}:                               "error: not a test's name",
		{Path: ".."}:                                       "error: outside the workspace",
		{Path: "gone"}:                                     "error: no such file",
	} {
		if got := orError(Checker{Runner: runner}.testCommand(root, in)); !matches(got, want) {
			t.Errorf("%+v: got %q", in, got)
		}
	}
}

type stream struct{ strings.Builder }

func (s *stream) Text() string { return s.String() }

func TestRunCheck(t *testing.T) {
	root, runner := setUp(t, files{"go.mod": ""}, os.Getenv("PATH"))
	run := func(check, input string) (tool.Result, string, error) {
		call := &tool.Call{Workspace: root, Stream: &stream{}}
		bound, err := Checker{Runner: runner, Configured: check}.Tools()[0].Bind(call, json.RawMessage(input))
		if err != nil {
			return tool.Result{}, "", err
		}
		call.Approved = bound.Plan.Effects
		result, err := bound.Run(t.Context())
		must(t, err)
		encoded, err := json.Marshal(result.Metadata)
		return result, string(encoded), err
	}
	result, facts, err := run("echo $CI", `{"confidence": 0}`)
	if err != nil || result.Failed || result.Output != "$ echo $CI\ntrue\n[passed]" ||
		facts != `{"command":"echo $CI","exit_code":0,"passed":true,"confidence":0}` {
		t.Errorf("got %+v, %s and %v", result, facts, err)
	}
	result, facts, err = run("exit 2", `{}`)
	if err != nil || !result.Failed || *result.ExitCode != 2 || facts != `{"command":"exit 2","exit_code":2,"passed":false}` {
		t.Errorf("got %+v, %s and %v", result, facts, err)
	}
	for check, why := range map[string]string{
		"sh -c 'exit 4' | cat": "behind a pipe", "echo 'Ran 0 tests in 0.0s'": "unittest ran no tests",
	} {
		if result, _, err = run(check, `{}`); err != nil || !result.Failed || !strings.Contains(result.Output, why) {
			t.Errorf("%s gave %+v and %v", check, result, err)
		}
	}
	if _, _, err := run(":", `{"original": true}`); err == nil {
		t.Error("a model could run the check as it was")
	}
	if _, _, err := run(":", `{"confidence": 90}`); err == nil {
		t.Error("a confidence of 90 was taken")
	}
}
