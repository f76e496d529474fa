package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func needBash(t *testing.T) string {
	if len(installedBashes()) == 0 {
		t.Skip("no bash here")
	}
	return installedBashes()[0]
}

func withoutBash(b bench) bench {
	b.bashes = func() []string { return nil }
	return b
}

var bashLines = map[string]string{
	"false &>/dev/null && echo PASSED; echo over": "over\n",
	"echo {a,b}; echo {1..2}":                     "a b\n1 2\n",
	"[[ b > a ]] && ls":                           "",
	`echo $'a\tb'`:                                "a\tb\n",
	"cat <(echo a) - <<< b":                       "a\nb\n",
	`echo -e 'a\nb'`:                              "a\nb\n",
	"x=a; x+=b; echo $x":                          "ab\n",
	"((2 > 1)) && ls":                             "",
	"[ a == a ] && echo same":                     "same\n",
	"echo a; echo $(</dev/null)":                  "a\n\n",
}

func TestScriptsRunInBash(t *testing.T) {
	needBash(t)
	for _, sandboxed := range []bool{false, true} {
		b := newBench(t, sandboxed)
		for script, want := range bashLines {
			if got, exit := b.run(Command{Script: script}); got != want || exit.Code != 0 || b.Shell() != "bash" {
				t.Errorf("%s: got %q and %d in %s, want %q", script, got, exit.Code, b.Shell(), want)
			}
		}
	}
}

func TestWithoutBashItsSyntaxIsRefused(t *testing.T) {
	b := withoutBash(newBench(t, false))
	for script := range bashLines {
		_, err := b.Run(t.Context(), Command{Script: script, Scope: b.scope})
		if err == nil || !strings.Contains(err.Error(), "needs bash") {
			t.Errorf("%s: got %v", script, err)
		}
	}
	const portable = `f() { echo "${1:-a}" '{a,b}' @{1}..@{2} "&>" $((1 + 1)); }; f >/dev/null 2>&1; f; find . -name x -exec ls {} +`
	if got, _ := b.run(Command{Script: portable}); got != "a {a,b} @{1}..@{2} &> 2\n" || b.Shell() != "sh" {
		t.Errorf("got %q in %s", got, b.Shell())
	}
}

func TestTheEnvironmentDoesNotChangeWhatALineMeans(t *testing.T) {
	needBash(t)
	b := newBench(t, false)
	home := b.scope.Workspace
	must(t, os.WriteFile(filepath.Join(home, ".bashrc"), []byte("echo start-up\n"), 0o644))
	must(t, os.WriteFile(filepath.Join(home, "bash"), []byte("#!/bin/sh\necho planted\n"), 0o755))
	b.Runner = NewRunner([]string{
		"PATH=" + home + ":" + os.Getenv("PATH"), "HOME=" + home, "BASH_ENV=" + home + "/.bashrc", "SSH_CLIENT=a",
		"BASH_FUNC_ls%%=() { echo function; }",
		"SHELLOPTS=noglob:xtrace", "BASHOPTS=dotglob:xpg_echo", "POSIXLY_CORRECT=1", "GLOBIGNORE=bash",
	})
	t.Cleanup(b.Close)
	if got, _ := b.run(Command{Script: `ls; echo * 'a\tb'; shopt -qo posix || env | grep -c BASH_FUNC`}); got != "bash\nbash a\\tb\n0\n" {
		t.Errorf("got %q", got)
	}
}

func TestABashInTheWorkspaceIsSkipped(t *testing.T) {
	r := &Runner{bashes: func() []string { return []string{"/opt/brew/bin/bash", "/bin/bash"} }}
	if got := r.shellFor("/opt/brew").path; got != "/bin/bash" {
		t.Errorf("got %s", got)
	}
}

// pipeLines maps a script to the failures that it should report.
var pipeLines = map[string]string{
	"sh -c 'exit 47' | tail -1":                                      "sh -c 'exit 47':47",
	"false 2>&1 | tee /dev/null; echo done":                          "false 2>&1:1",
	"cd . && false | head && echo ok":                                "false:1",
	"false | (exit 2) | cat":                                         "false:1 (exit 2):2",
	"set -e; false | cat; echo on; true | false; echo never":         "false:1",
	"set -e; { false; echo never; } | cat; ! false | true; :":        "{ false; echo never; }:1 false:1",
	"f() { exit 3; }; f | cat; echo $?":                              "f:3",
	`x=$(false | cat); (false | cat); echo "$x"`:                     "false:1",
	"for i in 1 2 3; do false \\\n | cat; done":                      "false:1",
	"sh <<END | tr a b\necho a | cat; exit 5\nEND\necho $?":          "sh <<END:5",
	"2>/dev/null cat missing | cat & wait":                           "2>/dev/null cat missing:1",
	"exec 9>&1 8>&1; false | cat; echo a >&9":                        "false:1",
	"(exit 4); expr $? + 0 | cat":                                    "",
	"yes | cat | head -1; seq 999999 | head -1 && echo next":         "",
	"while :; do echo a; done | head -1":                             "",
	"echo a | grep b | sort; echo f | xargs grep -s b | sort":        "",
	"for f in a b; do [ -f $f ] && echo $f; done | sort":             "",
	"echo `false | cat` 'false | cat' # false | cat":                 "",
	"echo $(false | cat)$( (false) | cat)":                           "false:1 (false):1",
	"false | # why\n cat":                                            "false:1",
	"echo a\r\nfalse | cat # \r\n":                                   "false:1",
	"case a in a) false;; esac | cat":                                "case a in a) false;; esac:1",
	"cat <<A | cat - /dev/null\na | b\nA\n{ cat <<B\nb\nB\n} | cat":  "",
	`set -u; echo "${x:-$(false | cat)}" $(( $(expr 1 | cat) + 1 ))`: "false:1",
	"if false | cat; then A=1 false | cat; fi":                       "false:1 A=1 false:1",
	"true | false": "",
}

var bashPipeLines = map[string]string{
	`(exit 3) | (exit 4) | true; echo "${PIPESTATUS[@]} $?"`:   "(exit 3):3 (exit 4):4",
	"false | true; expr ${PIPESTATUS[0]} + 1 | cat":            "false:1",
	"true\nfalse |& cat\nno-such-program | cat\necho $LINENO":  "false:1 no-such-program:127",
	"set -o pipefail; false | cat":                             "false:1",
	"set -x; false | { cat; } 2>/dev/null":                     "false:1",
	"set -E; trap 'echo err' ERR; false | cat":                 "",
	"trap 'echo bye' EXIT; false | cat":                        "false:1",
	": word; expr $_ | cat; sleep 0.1 & jobs -p | wc -l; wait": "",
	"echo a | cat\nif then":                                    "",
	"echo é; cat <(false | cat) | cat; echo 'é' | cat":         "false:1",
}

// Each script must also print and exit exactly as it does in the shell alone.
func TestAFailureBeforeAPipeIsReportedAndChangesNothing(t *testing.T) {
	check := func(b bench, lines map[string]string) {
		s := b.shellFor("")
		for script, want := range lines {
			printed, exit := b.run(Command{Script: script})
			got := map[string]bool{}
			for _, failure := range exit.PipeFailures {
				named := fmt.Sprintf("%s:%d", failure.Command, failure.ExitCode)
				got[named] = true
				if !strings.Contains(want, named) {
					t.Errorf("%s: %q reported %s", s.name, script, named)
				}
			}
			if len(got) != strings.Count(want, ":") {
				t.Errorf("%s: %q reported %v, want %s", s.name, script, got, want)
			}
			alone := exec.Command(s.path, "-c", script, s.name)
			alone.Dir, alone.Env = b.scope.Workspace, b.environ
			if expected, _ := alone.CombinedOutput(); printed != string(expected) || exit.Code != alone.ProcessState.ExitCode() {
				t.Errorf("%s: %q gave %q and %d, want %q and %d", s.name, script, printed, exit.Code, expected,
					alone.ProcessState.ExitCode())
			}
		}
	}
	check(withoutBash(newBench(t, false)), pipeLines)
	needBash(t)
	check(newBench(t, false), pipeLines)
	check(newBench(t, false), bashPipeLines)
	check(newBench(t, true), pipeLines)
}

func BenchmarkPipeline(b *testing.B) {
	bench := newBench(b, false)
	for b.Loop() {
		bench.run(Command{Script: "ls | cat"})
	}
}
