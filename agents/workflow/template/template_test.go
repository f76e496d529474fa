package template

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func always(value string) Values { return func(Reference) string { return value } }

func TestTextLeavesOtherBracesAndValuesAlone(t *testing.T) {
	got, err := Text("{{.Names}} {{ x }} {{{inputs.a}}} {{ steps.b-1.output }} {{", always("{{ inputs.a }}"))
	if want := "{{.Names}} {{ x }} {{{ inputs.a }}} {{ inputs.a }} {{"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func FuzzAValueInACommandStaysText(f *testing.F) {
	for _, value := range []string{"", "two words", "$(touch ran); `touch ran`", `'; touch ran; '`,
		`"; touch ran; "`, "a\ntouch ran\n#", `\`, "* ~ {a,b} $HOME", marker} {
		f.Add(value)
	}
	program := "sh"
	if _, err := exec.LookPath("bash"); err == nil {
		program = "bash"
	}
	f.Fuzz(func(t *testing.T, value string) {
		folder := t.TempDir()
		for source, want := range map[string]string{
			`printf '[%s]' @`:                         "[@]",
			`printf '[%s]' a@b`:                       "[a@b]",
			`printf '[%s]' "a @ b" 'c @ d'`:           "[a @ b][c @ d]",
			`printf %s "$(printf '[%s]' "@")"`:        "[@]",
			`v=@; printf '[%s]' "$v"`:                 "[@]",
			`for v in @; do printf '[%s]' "$v"; done`: "[@]",
			`sh -c 'printf "[%s]" "$1"' sh @`:         "[@]",
		} {
			command, err := fillCommand(strings.ReplaceAll(source, "@", "{{ inputs.v }}"), always(value))
			if err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			shell := exec.Command(program, "-c", command)
			shell.Dir = folder
			got, err := shell.CombinedOutput()
			want = strings.ReplaceAll(want, "@", strings.ReplaceAll(value, "\x00", ""))
			if string(got) != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", command, got, err, want)
			}
		}
		if made, _ := os.ReadDir(folder); len(made) > 0 {
			t.Errorf("%q ran", value)
		}
	})
}

func TestAValueIsRefusedWhereNoQuotingHolds(t *testing.T) {
	for _, source := range []string{
		"cat <<END\n@\nEND", "cat <<'END'\n@\nEND", "echo `echo @`", "true # @", `echo \@`, `echo "\@"`,
		"echo $@", "echo $'@'", "echo ${v:-@}",
		"echo $((@))", "eval @", `sh -c "echo @"`, "env /bin/bash -lc 'echo @'", "echo 'unclosed @", "echo " + marker + " # @",
	} {
		if command, err := fillCommand(strings.ReplaceAll(source, "@", "{{ inputs.v }}"), always("x")); err == nil {
			t.Errorf("%q became %q", source, command)
		}
	}
}

func TestAValueThatBashWouldEvaluateMustNotLookLikeCode(t *testing.T) {
	for _, source := range []string{
		"n=@; echo $((n + 1))", "n=@; [[ $n -gt 1 ]]", "n=@; ((n))", "n=@; let n", "n=@; echo ${PWD:n}",
		"n=@; echo ${a[n]}", "n=@; a[n]=1", "n=@; echo ${!n}",
		"printf -v @ a", "test -v @", "[ @ @ ]", "n=@; [ $n = a ]", "read @", "unset @", "declare -i n=@",
		"export @", "RANDOM=@", "echo >&@",
		"echo @ | while read n; do echo $((n)); done", "command printf -v @ a",
	} {
		source = strings.ReplaceAll(source, "@", "{{ inputs.v }}")
		for _, value := range []string{"a[$(touch ran)]", "a[`touch ran`]", "PATH=0"} {
			if command, err := fillCommand(source, always(value)); err == nil {
				t.Errorf("%q became %q", source, command)
			}
		}
		if _, err := fillCommand(source, always("12")); err != nil {
			t.Errorf("%q with a number: %v", source, err)
		}
	}
	const plain = `v={{ inputs.v }}; [ "$v" = {{ inputs.v }} ] && [ -n "$v" ] && [[ $v == a ]] && echo $((1 + 2)) "${a[0]}" >&2; ` +
		`read -r line; export A={{ inputs.v }}`
	if _, err := fillCommand(plain, always("a[$(touch ran)]")); err != nil {
		t.Errorf("where nothing is evaluated: %v", err)
	}
}

func TestAValueInACommandListStaysText(t *testing.T) {
	for source, want := range map[string]string{
		`["bash","-lc","echo @"]`: `["bash","-lc","echo 'a; b'"]`,
		`["echo @"]`:              `["echo 'a; b'"]`,
		`["echo","@"]`:            `["echo","a; b"]`,
	} {
		got, err := Input(json.RawMessage(`{"command":`+strings.ReplaceAll(source, "@", "{{ inputs.v }}")+"}"), always("a; b"))
		if string(got) != `{"command":`+want+"}" || err != nil {
			t.Errorf("%s: got %s, %v", source, got, err)
		}
	}
}
