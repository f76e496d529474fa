package history_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history"
)

// branches has main, and other with a colleague's commit, which changes f, adds d/theirs and removes gone.
const branches = gitInit + `seq 9 > f; echo g > gone; echo k > k; git add .; git commit -qm one
	git checkout -qb other; sed s/2/colleague/ f > t; mv t f; mkdir d; echo colleague > d/theirs; chmod 755 d/theirs; ` +
	`git rm -q gone; git add .; git commit -qm two
	git checkout -q main; `

const replace = `r() { sed "s/^$1$/$2/" $3 > t; mv t $3; }; `

func TestWhatGitBringsIsNotTheAgentsWriting(t *testing.T) {
	const diverged = "echo more >> k; git commit -qam three"
	const conflicting = replace + "r 2 mine f; git commit -qam three"
	for name, c := range map[string]struct {
		user     string
		commands []string
		status   string // after the undo
	}{
		"checkout":                   {"", []string{"git checkout -q other", "echo agent >> d/theirs"}, ""},
		"checkout and edit at once":  {"", []string{"git checkout -q other; echo agent >> f; echo agent >> d/theirs"}, ""},
		"checkout with work in hand": {"echo user >> f", []string{"git checkout -qm other; echo agent >> k"}, " M f\n"},
		"checkout with CRLF": {
			"git config core.autocrlf true; rm f gone k; git checkout -q .", []string{"git checkout -q other", "echo agent >> k"}, "",
		},
		"checkout with no log": {
			"git config core.logAllRefUpdates false; rm -r .git/logs", []string{"git checkout -q other; echo agent >> k"}, "",
		},
		"fast-forward":            {"git pack-refs --all", []string{"git merge -q other; echo agent >> f"}, ""},
		"merge":                   {diverged, []string{"git merge -q --no-edit other; echo agent >> f"}, ""},
		"merge with a conflict":   {conflicting, []string{"git merge other; echo agent >> k"}, "A  d/theirs\nUU f\nD  gone\n"},
		"merge given up":          {conflicting, []string{"git merge other; echo agent >> k", "git merge --abort"}, ""},
		"rebase given up":         {conflicting, []string{"git rebase other", "git rebase --abort", "echo agent >> k"}, ""},
		"merge settled":           {conflicting, []string{"git merge other", "git commit -qam merged", "echo agent >> k"}, ""},
		"pull":                    {diverged, []string{"git pull -q --rebase . other; echo agent >> f"}, ""},
		"rebase":                  {diverged, []string{"git rebase -q other", "echo agent >> k"}, ""},
		"cherry-pick":             {"", []string{"git cherry-pick other; echo agent >> f"}, ""},
		"reset to another commit": {"", []string{"git reset -q --hard other; echo agent >> k"}, ""},
		"reset that writes no file": {
			"git checkout -q other", []string{"git reset -q --soft main; echo agent >> f"}, "A  d/theirs\nM  f\nD  gone\n",
		},
		"commit":              {"", []string{"echo agent >> f; git commit -qam mine"}, " M f\n"},
		"commit, then rebase": {"", []string{"echo agent >> f; git commit -qam mine; git rebase -q other"}, " M f\n"},
		"pop of the user's stash": {
			"echo user >> f; mkdir n; echo user > n/new; git stash -qu", []string{"git stash pop -q; echo agent >> k"}, " M f\n?? n/\n",
		},
		"edit and stash at once": {
			"echo user >> f", []string{"git checkout -qm other; echo agent >> k; git stash -q", "git stash pop -q"}, " M f\n",
		},
		"stash and pop": {
			"echo user >> f; echo user > new", []string{"git stash -qu", "echo agent >> k", "git stash pop -q"}, " M f\n?? new\n",
		},
		"stash, pull and pop at once": {
			"echo user >> f", []string{"git stash -q; git merge -q other; git stash pop -q; echo agent >> k"}, " M f\n",
		},
	} {
		recordedAndInferred(t, name, branches+c.user, func(t *testing.T, r *rig) {
			var replies []events.ModelReplied
			for _, command := range c.commands {
				replies = append(replies, shell(command))
			}
			session := r.turn("", "go", replies...)
			for line := range strings.Lines(r.diff(session)) {
				if (line[0] == '+' || line[0] == '-') && line != "+agent\n" && !strings.HasPrefix(line, "+++") &&
					!strings.HasPrefix(line, "---") {
					t.Fatalf("the diff has %q:\n%s", line, r.diff(session))
				}
			}
			contains(t, r.diff(session), "+agent", "NOT mode")
			contains(t, r.blame("f"), "NOT colleague:go", "NOT user:go")
			folders := r.sh("find . -name .git -prune -o -type d -print")
			must(t, r.undo(session).Shortfall())
			equal(t, r.sh("git status --short; grep -r agent --exclude-dir .git . || :"), c.status)
			equal(t, r.sh("find . -name .git -prune -o -type d -print"), folders)
		})
	}
}

func TestUncommittedWorkThatGitRemovesComesBack(t *testing.T) {
	for _, command := range []string{
		"git reset -q --hard", "git restore .", "git stash -q", "git stash -qu; git stash drop -q",
		"git checkout -qf other", "git reset -q --hard other", "git stash -q; git checkout -q other",
	} {
		recordedAndInferred(t, command, branches+"echo user >> f; echo user >> k", func(t *testing.T, r *rig) {
			session := r.turn("", "go", shell(command))
			contains(t, r.diff(session), "-user", "NOT +colleague")
			r.undo(session)
			equal(t, r.sh("git status --short; git diff | grep -c '^[-+][^-+]'"), " M f\n M k\n2\n")
		})
	}
}

func TestTheUsersWorkOnAMergeComesBackAfterAnAbort(t *testing.T) {
	r := newRig(t, branches+replace+"r 2 mine f; git commit -qam three; git merge other || echo user >> f")
	before := r.files()
	r.undo(r.turn("", "go", shell("git merge --abort")))
	before.expect(t, "after the undo", r.files())
}

func TestUndoSaysWhereHeadHasMoved(t *testing.T) {
	r := newRig(t, branches)
	start := r.sh("git rev-parse --short=10 HEAD")
	report := r.undo(r.turn("", "commit", shell("echo agent >> k; git commit -qam mine")))
	equal(t, report.Head.Back+"\n", "git reset "+start)
	equal(t, r.sh(report.Head.Back+" -q; git status --short"), "")
	report = r.undo(r.turn("", "switch", shell("git checkout -q other")))
	contains(t, report.Head.String(), "from main", "to other", "git switch main")
	must(t, report.Shortfall())

	session := r.turn("", "edit", shell(replace+"r colleague agent f; git commit -qam mine"))
	r.sh("git checkout -q main")
	report, err := r.History.Undo(r.ctx, history.Request{Session: session, TakeInferred: true})
	equal(t, errors.Is(err, history.ErrConflict), true)
	contains(t, err.Error()+report.Head.String(), "on the branch main", "git switch other")
}

func TestBlameSurvivesWhiteSpaceBranchesAndStashes(t *testing.T) {
	r := newRig(t, gitInit+"echo hand > f; git add .; git commit -qm one; git branch side")
	r.turn("", "first", shell("echo 'a = 1' >> f; git commit -qam a"))
	r.turn("", "aside", shell("git checkout -q side; echo s >> f; git commit -qam s"), shell("git checkout -q main"))
	r.turn("", "second", shell("echo b >> f"), shell("git stash -q"))
	r.turn("", "format", shell("git stash pop -q"), shell(`printf '  hand\n\ta=1 \n b\n' > f`))
	equal(t, r.blame("f"), "  hand:- \ta=1 :first  b:second")
}

// The agent's lines say so, and the user's work is uncommitted in a file of its own.
func TestAnyMixWithGitLeavesAllButTheAgentsLines(t *testing.T) {
	for seed := range uint64(*seeds) {
		recordedAndInferred(t, fmt.Sprint("seed ", seed), branches+"git branch side; echo user >> k", func(t *testing.T, r *rig) {
			m := mischief{rand.New(rand.NewPCG(seed, 3))}
			var replies []events.ModelReplied
			for n := range 5 {
				var parts []string
				for range 1 + m.IntN(2) {
					parts = append(parts, m.pick(
						fmt.Sprintf("echo agent %d >> f", n), fmt.Sprintf("echo agent >> new%d", n),
						"git checkout -qm other", "git checkout -qm main",
						"git checkout -qm side", "git merge -q --autostash other", "git stash -q; git stash pop -q",
						"git reset -q --hard", "git stash -q",
					))
				}
				t.Log(parts)
				replies = append(replies, shell(strings.Join(parts, "; ")))
			}
			session := r.turn("", "go", replies...)
			r.undo(session)
			equal(t, r.sh("git diff HEAD | grep '^[-+][^-+]' || :; git ls-files -o"), "+user\n")
		})
	}
}

func TestUncommittedWorkThatWasLeftInACommitComesBack(t *testing.T) {
	for _, commands := range [][2]string{
		{"git commit -qam wip", "git reset -q --hard HEAD~1"},
		{"echo agent >> k; git checkout -qb wip; git commit -qam wip; git checkout -q main", "true"},
	} {
		recordedAndInferred(t, commands[0], branches+"echo user >> f", func(t *testing.T, r *rig) {
			before := r.files()
			r.undo(r.turn("", "go", shell(commands[0]), shell(commands[1])))
			before.expect(t, "after the undo", r.files())
		})
	}
}

func TestAnUndoWaitsForChangesThatAreElsewhere(t *testing.T) {
	r := newRig(t, branches)
	session := r.turn("", "go", shell("echo agent >> k"))
	r.sh("git stash -q")
	_, err := r.History.Undo(r.ctx, history.Request{Session: session, TakeInferred: true})
	contains(t, fmt.Sprint(err), "on the branch main", "in a stash", "undo to event")
	r.sh("git stash pop -q")
	r.undo(session)
	equal(t, r.Get("k"), "k\n")
}

func TestUndoNamesWhatGitStillHolds(t *testing.T) {
	r := newRig(t, branches+replace+"r 2 mine f; git commit -qam three")
	contains(t, fmt.Sprint(r.undo(r.turn("", "go", shell("git merge other"))).LeftOut), "--abort")

	r = newRig(t, branches+"mkdir sub; echo s > sub/s; git add .; git commit -qm sub; echo user >> k; echo user >> sub/s")
	r.Workspace = r.Path("sub")
	r = r.another(nil)
	report := r.undo(r.turn("", "go", shell("git stash -q")))
	contains(t, fmt.Sprint(report.Shortfall(), report.LeftOut), "incomplete", "/k it is outside the workspace")
}

func TestWhatGitPutsBackIsNotTheAgentsLine(t *testing.T) {
	for _, command := range []string{"git restore f", "git stash -q", "git stash -q && git stash apply -q 2>&1"} {
		r := newRig(t, gitInit+"echo committed > f; git add .; git commit -qm one; echo uncommitted > f")
		r.turn("", "go", shell(command))
		contains(t, r.blame("f"), "committed:-")
	}
}
