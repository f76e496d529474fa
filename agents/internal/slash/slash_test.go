package slash

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/protocol"
)

const (
	claude   = protocol.FormatClaude
	openCode = protocol.FormatOpenCode
)

func use(format protocol.Format, body, typed string) Use {
	command := protocol.SlashCommand{Format: format, Body: body, Arguments: []string{"from", "to-branch"}, Target: "/w/skill/SKILL.md"}
	return Use{SlashCommand: command, Typed: typed, Workspace: "/w"}
}

func TestEachFormatHasItsOwnRulesForArguments(t *testing.T) {
	for _, c := range []struct {
		format            protocol.Format
		body, typed, want string
	}{
		{claude, "$0|$1|$ARGUMENTS[1]|$2|$ARGUMENTS", `"a b" c`, `a b|c|c|$2|"a b" c`},
		{claude, `\$1.00 \\$0 \$HOME $HOME \$ARGUMENTS`, "a b", `$1.00 \\a \$HOME $HOME $ARGUMENTS`},
		{claude, "$from-$to-branch. $fromage", "a", "a-. $fromage"},
		{claude, "third $2", "a", "third $2\n\nARGUMENTS: a"},
		{claude, "${CLAUDE_SKILL_DIR} ${CLAUDE_PROJECT_DIR} ${CLAUDE_X}", "", "/w/skill /w ${CLAUDE_X}"},
		{claude, "$0 $ARGUMENTS", "$1 !`id`", "$1 $1 !`id`"},
		{claude, "Wow!`code` x=!`no`", "", "Wow!`code` x=!`no`"},
		{claude, "a !`one`\n```!\ntwo\nthree\n```\nb", "", "a <one>\n<two\nthree>\nb"},
		{openCode, "$1|$2", "a 'b c' d", "a|b c d"},
		{openCode, "$1|$3|x=!`yes`", "a", "a||x=<yes>"},
		{openCode, "Go.", "a b", "Go.\n\na b"},
		{"", "$1 for $20: $2", "it's Bob's old car", "it's for $20: Bob's old car"},
		{"", "$1|$2", `--to="a b" my\ file`, "--to=a b|my file"},
		{"", "!`git diff $ARGUMENTS`", "", "<git diff >"},
	} {
		parts, err := use(c.format, c.body, c.typed).Expand()
		got := ""
		for _, part := range parts {
			got += part.Text
			if part.Shell != "" {
				got += "<" + part.Shell + ">"
			}
		}
		if err != nil || got != c.want {
			t.Errorf("%q with %q gives %q (%v), want %q", c.body, c.typed, got, err, c.want)
		}
	}
}

func TestArgumentsStayTextInAShellCommand(t *testing.T) {
	const typed = "it's $(echo x); `echo y` *"
	for script, want := range map[string]string{
		`printf '[%s]' $ARGUMENTS`:           "[it's][$(echo][x);][`echo][y`][*]",
		`printf '[%s]' "$ARGUMENTS"`:         "[" + typed + "]",
		`printf '[%s]' '$ARGUMENTS'`:         "[" + typed + "]",
		`v=$ARGUMENTS; printf '[%s]' "$v"`:   "[" + typed + "]",
		`printf '[%s]' a$0 "{{ inputs.x }}"`: "[ait's][{{ inputs.x }}]",
	} {
		parts, err := use(claude, "!`"+script+"`", typed).Expand()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := exec.CommandContext(t.Context(), "sh", "-c", parts[0].Shell).Output(); string(got) != want {
			t.Errorf("%s prints %q (%v), want %q", parts[0].Shell, got, err, want)
		}
	}
	for _, body := range []string{"!`eval $0`", "!`sh -c \"echo $0\"`", strings.Repeat("!`true` ", maxShellCommands+1)} {
		if _, err := use(claude, body, typed).Expand(); err == nil {
			t.Errorf("%.20s was not refused", body)
		}
	}
}
