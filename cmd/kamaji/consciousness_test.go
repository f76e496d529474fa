package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestALessonIsReadImportedAndDeleted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Put("verify.sh", `[ "$1" = --strict ] || { printf 'wrong \033[31mmode\n'; exit 2; }`)
	u.playSteps(scripted.Use("shell_execute", `{"command":"sh verify.sh"}`),
		scripted.Use("shell_execute", `{"command":"sh verify.sh --strict"}`), scripted.Say("done"))
	u.expect(u.start("consciousness", "--json"), 0, `"self_awareness":null`, `"lessons":0`)
	u.expect(u.start("run", "--profile", "unrestricted", "verify"), 0, "learned: `sh verify.sh` failed")
	u.expect(u.start("consciousness"), 0, "0 of 20 checks", "1, 1 fixed", "1 in use")
	u.expect(u.start("consciousness", "lessons"), 0, `failed with "wrong mode"`)
	u.expect(u.start("consciousness", "thoughts", "-n", "1"), 0, "reflection")
	u.expect(u.start("consciousness", "questions"), 0, "nothing has been recorded")
	u.expect(u.start("consciousness", "personality", "--all"), 0, "kamaji, 1 turn", "resilient")
	u.Put("export", u.do("export", "last"))

	u.Env["KAMAJI_HOME"] = t.TempDir()
	u.do("import", "export")
	denied := u.expect(u.start("run", "--profile", "read-only", "verify"), 0, "recalled 1 lesson")
	if strings.Count(denied.err.String(), "(denied)") != 2 {
		t.Errorf("a note let a command run:\n%s", &denied.err)
	}
	u.do("replay", "last", "--check")
	var lesson protocol.Lesson
	must(t, json.Unmarshal([]byte(u.do("consciousness", "lessons", "--json")), &lesson))
	u.do("consciousness", "lessons", "delete", lesson.ID)
	u.expect(u.start("consciousness", "lessons", "delete", lesson.ID), 2, "there is no lesson")
	u.do("verify")
}
