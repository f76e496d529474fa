package history_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
)

func (r *rig) copyOf(workspace string) (protocol.CopyRequest, string) {
	r.t.Helper()
	request := protocol.CopyRequest{
		CallRef: protocol.CallRef{Session: uuid.NewString(), Call: "c"}, Workspace: workspace, Child: uuid.NewString(),
	}
	copied, err := protocol.CopyWorkspace.Call(r.ctx, r.Bus, request)
	must(r.t, err)
	return request, copied.Path
}

func (r *rig) merge(request protocol.CopyRequest) protocol.Merged {
	r.t.Helper()
	merged, err := r.History.Merge(r.ctx, request)
	must(r.t, err)
	return merged
}

func TestACopyIsAWorkingProjectOfItsOwn(t *testing.T) {
	r := newRig(t, gitInit+`echo node_modules/ > .gitignore; mkdir -p own node_modules/dep node_modules/@my; `+
		`echo dep > node_modules/dep/i; echo own > own/i
		ln -s ../../own node_modules/@my/own; echo 1 > f; git add .; git commit -qm one; echo 2 > f; echo new > untracked`)
	status := r.sh("git status --porcelain")
	request, path := r.copyOf(r.Workspace)
	equal(t, r.sh("cd "+path+"; git status --porcelain"), status)
	equal(t, r.sh("cd "+path+"; echo OWN > own/i; cat node_modules/dep/i node_modules/@my/own/i; rm -r node_modules; "+
		"git stash -q; git checkout -qb side; git commit -q --allow-empty -m two"), "dep\nOWN\n")
	equal(t, r.sh("git status --porcelain; git stash list; git branch; cat node_modules/dep/i"), status+"* main\ndep\n")
	again, err := r.another(nil).History.Copy(r.ctx, request)
	must(t, err)
	equal(t, again.Path+r.Get(filepath.Join(path, "f")), path+"1\n")
}

func TestACopyOfALinkedWorkTreeOrOfPartOfARepository(t *testing.T) {
	r := newRig(t, gitInit+`mkdir -p apps/one other; echo module > go.mod; touch apps/one/f other/g; git add .; `+
		`git commit -qm one; git worktree add -q ../linked; echo x > apps/one/f; echo s > secret`)
	_, part := r.copyOf(r.Path("apps/one"))
	equal(t, r.sh("cd "+part+"; git status --porcelain; cat f ../../go.mod; ls ../.. ../../other"),
		" M apps/one/f\n?? secret\nx\nmodule\n../..:\napps\ngo.mod\nother\nsecret\n\n../../other:\ng\n")
	_, linked := r.copyOf(filepath.Join(filepath.Dir(r.Workspace), "linked"))
	equal(t, r.sh("cd "+linked+"; git status --porcelain -b; git commit -q --allow-empty -m two"), "## linked\n")
	equal(t, r.sh("git log --format=%s linked"), "one\n")
}

func TestAMergeIsWholeAndSafeToRepeat(t *testing.T) {
	r := newRig(t, `printf 'a\nb\nc\n' > f; touch gone`)
	request, path := r.copyOf(r.Workspace)
	r.sh(`printf 'A\nb\nc\n' > f; cd ` + path + `; echo d >> f; rm gone; mkdir new; touch new/x`)
	before := r.files()
	for n := 0; crashes(r.History, n, func() { r.merge(request) }); n++ {
		r.turn("", "unrelated", shell("touch f"))
		before.expect(t, fmt.Sprint("after a crash at write ", n), r.files())
	}
	r.sh("echo e >> f")
	next := r.another(nil)
	merged := next.merge(request)
	equal(t, pathsOf(merged.Changes)+merged.MergedFrom, "f gone new new/x"+request.Child)
	equal(t, r.Get("f"), "A\nb\nc\nd\ne\n")
	next.History.Recorded(request.CallRef)
	equal(t, r.Has(path), false)
}

func TestAMergeConflictKeepsBothSides(t *testing.T) {
	r := newRig(t, "echo value > f")
	request, path := r.copyOf(r.Workspace)
	r.sh("echo left > f; cd " + path + "; echo right > f; touch other")
	merged := r.merge(request)
	equal(t, fmt.Sprint(merged.Conflicts, merged.Changes), "[f] []")
	contains(t, merged.Diff, "+right", "NOT other")
	equal(t, r.Get("f"), "left\n")
	equal(t, r.Has("other"), false)
}

func TestAMergeThatCannotWriteIsRolledBack(t *testing.T) {
	r := newRig(t, "echo 1 > a")
	request, path := r.copyOf(r.Workspace)
	r.sh("cd " + path + "; echo 2 > a; echo 2 > b")
	r.History.OnWrite(func() { _ = os.MkdirAll(r.Path("b/in the way"), 0o755) })
	merged := r.merge(request)
	equal(t, fmt.Sprint(merged.Conflicts, merged.Failure != ""), "[a b] true")
	equal(t, r.Get("a"), "1\n")
}

func TestTheHistoryOfATreeWithCopies(t *testing.T) {
	r := newRig(t, "seq 5 > f; echo '*.local' > .gitignore")
	before := r.files()
	edit := func(from, to string) events.ModelReplied {
		return shell(fmt.Sprintf("sed 's/^%s$/%s/' f > t; mv t f", from, to))
	}
	r.script("left", edit("1", "one"), write("settings.local", "mine"))
	r.script("right", tasks("deep", "deeper"), edit("3", "three"))
	r.script("deep", edit("4", "four"))
	r.script("deeper", edit("5", "five"))
	session := r.turn("", "lead", tasks("left", "right"), shell("echo six >> f"))
	const blamed = "one:left 2:- three:right four:deep five:deeper six:lead"
	equal(t, r.blame("f"), blamed)
	equal(t, r.Get("settings.local"), "mine")
	contains(t, r.diff(session), "+one\n 2\n-3\n-4\n-5\n+three\n+four\n+five\n+six\n")
	kamajitest.Eventually(t, "the copies to go", func() bool {
		left, _ := filepath.Glob(filepath.Join(r.Home, "copies/*/*"))
		return len(left) == 0
	})
	r.undo(session)
	before.expect(t, "after the undo", r.files())
	for _, event := range r.Events(session) {
		if message, ok := event.Data.(events.UserMessage); ok && message.Text == "right" {
			contains(t, r.diff(event.Session), "+three", "+five", "NOT +one")
			fork := r.fork(event.Session, r.summary(event.Session).Events, true)
			equal(t, r.Get(filepath.Join(fork.Workspace, "f")), "1\n2\nthree\nfour\nfive\n")
		}
	}
	r.redo(session)
	equal(t, r.blame("f"), blamed)
}

func TestACopyFromBeforeARestartIsMergedByItsRecord(t *testing.T) {
	r := newRig(t, "echo 1 > f; echo kept > g")
	request, path := r.copyOf(r.Workspace)
	r.script("child", shell("echo 2 > f"))
	turn := r.Request("child")
	turn.Session, turn.Workspace = request.Child, path
	r.Do(turn)
	note := filepath.Join(path, "../../copy-1.json")
	r.Put(note, strings.Replace(r.Get(note), `"boot":"`, `"boot":"another`, 1))
	r.Put(filepath.Join(path, "g"), "") // as a power cut leaves it
	equal(t, pathsOf(r.merge(request).Changes)+r.Get("f")+r.Get("g"), "f2\nkept\n")
}

func TestACopyWhoseTurnIsOverGoesWithTheNext(t *testing.T) {
	r := newRig(t, "touch f")
	over := protocol.CopyRequest{CallRef: protocol.CallRef{Session: r.turn("", "idle")}, Workspace: r.Workspace, Child: uuid.NewString()}
	abandoned, err := r.History.Copy(r.ctx, over)
	must(t, err)
	_, first := r.copyOf(r.Workspace)
	r.copyOf(r.Workspace)
	equal(t, fmt.Sprint(r.Has(abandoned.Path), r.Has(first)), "false true")
}

func TestIgnoredFilesAreMergedByWhoChangedThem(t *testing.T) {
	r := newRig(t, `printf '*.db\n*.log\n' > .gitignore; for f in own.db other.db both.db gone.db; do echo old > $f; done`)
	request, path := r.copyOf(r.Workspace)
	r.sh(`echo parent | tee other.db both.db run.log; cd ` + path + `; echo child | tee own.db both.db new.db run.log; rm gone.db
		mkdir .venv htmlcov; touch .venv/pyvenv.cfg htmlcov/index.html; echo '*' | tee .venv/.gitignore htmlcov/.gitignore; ` +
		`git init -q fresh; touch fresh/f`)
	merged := r.merge(request)
	equal(t, fmt.Sprint(merged.Conflicts, merged.Changes), "[both.db] []")
	contains(t, fmt.Sprint(merged.Skipped), "run.log", "fresh/.git")
	request.Partial = true
	merged = r.merge(request)
	equal(t, pathsOf(merged.Changes), "fresh fresh/f gone.db new.db own.db")
	equal(t, fmt.Sprint(merged.Withheld), "[gone.db new.db own.db]")
	equal(t, r.sh("cat own.db new.db other.db both.db run.log"), "child\nchild\nparent\nparent\nparent\n")
}

func TestACopyHasTimesModesAndNamesWhatItLacks(t *testing.T) {
	r := newRig(t, `printf 'huge/\nsmall/\nnode_modules/\n' > .gitignore; mkdir huge small closed node_modules; `+
		`echo "$PWD" | tee small/in closed/f node_modules/i.js
		dd if=/dev/null of=huge/set bs=1 seek=2000000000 2>/dev/null; touch huge/index; touch -t 202001010000 small/in closed/f; `+
		`chmod 777 closed/f; chmod 555 closed`)
	copied, err := r.History.Copy(r.ctx, protocol.CopyRequest{Workspace: r.Workspace, Child: uuid.NewString()})
	must(t, err)
	const show = "ls -l small/in closed/f; ls -ld closed | cut -c1-10; cat small/in node_modules/i.js"
	equal(t, r.sh("cd "+copied.Path+"; "+show), r.sh(show))
	contains(t, fmt.Sprint(copied.Lacks), "huge", "1 GiB", "NOT small")
	equal(t, r.Has(filepath.Join(copied.Path, "huge")), false)
}

func TestARenewedCopyKeepsItsWorkAcrossARestart(t *testing.T) {
	r := newRig(t, "echo value > f; seq 9 > g")
	request, path := r.copyOf(r.Workspace)
	r.sh("echo left > f; echo 10 >> g; cd " + path + "; echo right > f; seq 0 9 > g")
	renewal := request
	renewal.Renew = true
	for range 2 {
		copied, err := r.another(nil).History.Copy(r.ctx, renewal)
		must(t, err)
		equal(t, fmt.Sprint(copied.Path, copied.Conflicts), path+"[f]")
		equal(t, r.sh("cd "+path+"; cat f g"), "left\n"+r.sh("seq 0 10"))
	}
	note := filepath.Join(path, "../../copy-1.json")
	r.Put(note, strings.Replace(r.Get(note), `"boot":"`, `"boot":"another`, 1))
	request.Partial = true
	contains(t, r.merge(request).Diff, "+right")
	equal(t, r.Get("g"), r.sh("seq 0 10"))
}

func TestCommitsFromBeforeAndAfterARenewalAreKept(t *testing.T) {
	r := newRig(t, gitInit+"git commit -q --allow-empty -m base")
	request, path := r.copyOf(r.Workspace)
	r.sh("cd " + path + "; git commit -q --allow-empty -m first; git tag -am note v1")
	renewal := request
	renewal.Renew = true
	_, err := r.History.Copy(r.ctx, renewal)
	must(t, err)
	r.sh("cd " + path + "; git commit -q --allow-empty -m second; git checkout -q --detach; git commit -q --allow-empty -m third")
	equal(t, len(r.merge(request).Refs), 2)
	equal(t, strings.ReplaceAll(r.sh("git fsck; git for-each-ref --format='%(refname) %(subject)'"), "refs/kamaji/"+request.Child[:8], ""),
		"refs/heads/main base\n-2/detached third\n-2/heads/main second\n/heads/main first\n/tags/v1 note\n")
}

func TestAMergeNamesOrBringsAllThatAChildWrote(t *testing.T) {
	r := newRig(t, gitInit+`printf 'data/\ncoverage.out\n' > .gitignore; mkdir app lib; mkdir app/data; `+
		`echo l > lib/l; touch app/a; git add .; git commit -qm one; sleep 0.02`)
	request, path := r.copyOf(r.Path("app"))
	r.sh("echo left > app/coverage.out; cd " + path +
		`; sleep 0.02; echo right > coverage.out; mkdir data/build; echo r > data/build/r; echo m >> ../lib/l
		git tag v1; git checkout -q --detach; git commit -q --allow-empty -m aside; git checkout -q main`)
	merged := r.merge(request)
	equal(t, r.Get("app/data/build/r")+r.Get("app/coverage.out"), "r\nleft\n")
	contains(t, fmt.Sprint(merged.Skipped, merged.Refs), "../lib/l outside the workspace", "coverage.out a log", "/tags/v1")
	contains(t, r.sh("git log --format=%s --glob=refs/kamaji"), "aside")
}

func TestACopysLinksLeadToItsOwnFilesAndToTheSameOthers(t *testing.T) {
	r := newRig(t, gitInit+`echo node_modules > .gitignore; mkdir own node_modules ../beside; echo original > own/i; `+
		`echo beside > ../beside/i
		ln -s "$PWD/own" ../global; ln -s ../../global node_modules/own; ln -s ../../beside node_modules/beside`)
	_, path := r.copyOf(r.Workspace)
	equal(t, r.sh("cd "+path+"; echo copy > own/i; cat node_modules/own/i node_modules/beside/i"), "copy\nbeside\n")
}

func TestWhatGitBringsAChildIsNotBlamedOnIt(t *testing.T) {
	r := newRig(t, branches)
	r.script("left", write("l", "l"))
	r.script("right", shell("git checkout -q other; echo agent >> d/theirs"))
	r.turn("", "lead", tasks("left", "right"))
	contains(t, r.model.lastRequest, "your HEAD has not moved")
	equal(t, r.blame("d/theirs"), "colleague:- agent:right")
}

func TestAnIgnoredFileThatIsNoReportConflicts(t *testing.T) {
	r := newRig(t, gitInit+"echo '*.db' > .gitignore")
	request, path := r.copyOf(r.Workspace)
	r.sh("echo left > recovery.db; cd " + path + "; echo right > recovery.db")
	equal(t, fmt.Sprint(r.merge(request).Conflicts), "[recovery.db]")
}
