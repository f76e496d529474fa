package history_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/workspace/history"
)

// Three people work in one repository. Each has a folder, and lines of their own in
// the shared files. The colleague's work is on branches, for git to bring.
const threePeople = gitInit + replace + `echo '*.db' > .gitignore; mkdir agent user colleague
	for f in a b; do seq 60 > shared-$f; for who in agent user colleague; do echo $f > $who/$f; done; done; git add .; git commit -qm start
	for n in 1 2 3 4; do git checkout -qb theirs$n main; r 5$((2*n)) colleague shared-a; echo $n > colleague/new$n; ` +
	`git add .; git commit -qm $n; done
	git checkout -q main; echo ignored > agent/a.db; echo ignored > user/a.db`

// work changes one person's folder, and their lines, which are the nine from first.
func (m mischief) work(who string, first int) string {
	var parts []string
	for range 1 + m.IntN(4) {
		path := func() string { return who + "/" + m.pick("a", "b", "c", "a.db", "d/e") }
		parts = append(parts, strings.NewReplacer("P", path(), "Q", path(), "F", m.pick("shared-a", "shared-b"),
			"L", fmt.Sprint(first+m.IntN(9)), "N", fmt.Sprint(who, m.IntN(1000))).Replace(m.pick(
			`echo N >> P`, `echo N > P`, `rm -f P`, `mv P Q`, `mkdir -p `+who+`/d`, `chmod 755 P`,
			`sed -i 'Ls/.*/N/' F`, `sed -i 'Ls/.*/N/' F`,
		)))
	}
	return "(set +e; " + strings.Join(parts, "; ") + "; true) 2>/dev/null"
}

func (m mischief) gitMove(step int) string {
	const commit = "git add -A; git commit -qm step --allow-empty; "
	return strings.ReplaceAll(m.pick(
		":", "git add -u", commit+":", "git checkout -qb topicN", commit+"git merge -q --no-edit theirsN", commit+"git cherry-pick theirsN",
		commit+"git pull -q --no-rebase --no-edit . theirsN", commit+"git rebase -q theirsN",
		"git reset -q; git merge -q --no-edit --autostash theirsN",
	), "N", fmt.Sprint(step))
}

// A second repository gets all that the first does, apart from the agent's own writes.
func TestAnyMixOfAgentUserAndGitIsUndoneToTheAgentsPart(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := mischief{rand.New(rand.NewPCG(seed, 3))}
			r, without, session := newSandboxedRig(t, threePeople), newRig(t, threePeople), ""
			for step := 1; step <= 4; step++ {
				user, git := m.work("user", 21), m.gitMove(step)
				// The agent goes on writing in its own folder while the user saves.
				command := m.work("agent", 1) + invite + fmt.Sprintf("for n in 1 2 3; do echo $n >> agent/log%d; done", step) +
					awaitUser + m.work("agent", 1)
				byUser := m.IntN(3) == 0
				if !byUser {
					command += "; " + git + "; " + m.work("agent", 1)
				}
				t.Logf("agent: %s\nuser: %s\ngit: %s", command, user, git)
				session = r.beside(user, session, fmt.Sprint("turn ", step), shell(command))
				if byUser {
					r.sh(git)
				}
				without.sh(user + "; " + git)
			}
			for line := range strings.Lines(r.diff(session)) {
				if line[0] == '+' && line[1] != '+' {
					contains(t, line, "NOT user", "NOT colleague")
				}
			}
			after := r.files()
			report, err := r.History.Undo(r.ctx, history.Request{Session: session, After: 1})
			if err != nil {
				t.Fatalf("%v: %s %+v", err, pathsOf(report.Inferred()), report.Conflicts)
			}
			without.files().expect(t, "after the undo", r.files())
			r.redo(session)
			after.expect(t, "after the redo", r.files())
		})
	}
}
