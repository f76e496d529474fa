package git_test

import (
	"os"
	"testing"

	"github.com/kamaji/kamaji/events"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func twice(word string) string { return "H\n=======\n" + word + "\n1\n2\n3\n4\n5\n" + word + "\n" }

func TestEveryKindOfConflict(t *testing.T) {
	r := newRepository(t)
	r.git("config", "merge.conflictStyle", "diff3")
	side := func(word string) files {
		return files{
			"doc.rst": twice(word), "crlf": word + "\r\nz\r\n", "wide": word + "\n", "image": "\x00" + word, "dropped": word + "\n",
		}
	}
	base, ours, theirs := side("b"), side("o"), side("t")
	base[".gitattributes"], ours["added"], theirs["added"], theirs["dropped"] = "wide conflict-marker-size=12\n", "o", "t", ""
	r.merge(base, ours, theirs)
	kt.Must(t, os.Chmod(r.Path("crlf"), 0o755))
	index, k := r.git("ls-files", "--stage"), r.start()
	kt.Expect(t, k.Tool("git_conflict_list", ""), ok,
		"added (both added): 1 conflict, at lines 1-6\n", "doc.rst (both modified): 2 conflicts, at lines 3-9, 15-21\n",
		"dropped (deleted by them): only one side",
		"image (both modified): git does not merge such files by line", "wide (both modified): 1 conflict")

	result := k.Tool("git_resolve_conflicts", "")
	kt.Expect(t, result, ok, "Resolved 4 of 6 conflicts", "dropped was left as it is", "needs review", "Nothing is staged")
	same(t, string(result.Metadata), `{"resolved":["added","crlf","doc.rst","wide"],"unresolved":["dropped","image"]}`)
	for name, want := range (files{
		"doc.rst": twice("o\nt"), "crlf": "o\r\nt\r\nz\r\n", "wide": "o\nt\n", "added": "o\nt", "image": "\x00o", "dropped": "o\n",
	}) {
		same(t, r.Get(name), want)
	}
	same(t, r.git("ls-files", "--stage"), index)
	if info, _ := os.Stat(r.Path("crlf")); info.Mode() != 0o755 || result.Diff == "" {
		t.Errorf("the mode is %s, and the diff %q", info.Mode(), result.Diff)
	}
	kt.Expect(t, k.Tool("git_conflict_list", ""), ok, "wide (both modified): no markers are left")
	kt.Expect(t, k.Tool("git_resolve_conflicts", ""), failed, "no markers are left")
}

func TestResolvingOneAtATime(t *testing.T) {
	r := newRepository(t)
	side := func(word string) files { return files{"*": twice(word), "dir/other": word + "\n"} }
	r.merge(side("b"), side("o"), side("t"))
	other, k := r.Get("dir/other"), r.start()
	kt.Expect(t, k.Tool("git_conflict_resolve", kt.Input{"path": "*", "conflict": 3}), failed, "no conflict 3", "2 conflicts")
	kt.Expect(t, k.Tool("git_conflict_resolve", kt.Input{"path": "*", "strategy": "mine"}), failed, "theirs")
	for _, path := range []string{"absent", "dir", "."} {
		kt.Expect(t, k.Tool("git_conflict_resolve", path), failed, "git_conflict_list")
	}
	kt.Expect(t, k.Tool("git_conflict_resolve", kt.Input{"path": "*", "conflict": 2, "strategy": "theirs"}), ok, "kept theirs in 1 of 2")
	kt.Expect(t, k.Tool("git_conflict_resolve", kt.Input{"path": "*", "strategy": "ours"}), ok, "Resolved 1 of 1")
	same(t, r.Get("*"), "H\n=======\no\n1\n2\n3\n4\n5\nt\n")
	same(t, r.Get("dir/other"), other)
	kt.Expect(t, k.Tool("git_resolve_conflicts", "Theirs\n"), ok, "Resolved 1 of 2")
	same(t, r.Get("dir/other"), "t\n")
}

func TestStagingMarkersIsPointedOut(t *testing.T) {
	r := newRepository(t)
	side := func(word string) files { return files{"left": word + "\n", "settled": word + "\n"} }
	r.merge(side("b"), side("o"), side("t"))
	r.Put("settled", "both\n")
	result := r.start().Tool("git_add", ".")
	kt.Expect(t, result, ok, "left still has 1 conflict, at lines 1-5")
	kt.Lacks(t, result, "settled still")
}

func TestNoConflicts(t *testing.T) {
	r := newRepository(t)
	const example = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n"
	r.commit("first", files{"manual": example})
	k := r.start()
	kt.Expect(t, k.Tool("git_conflict_list", ""), ok, "No merge conflicts")
	kt.Expect(t, k.Tool("git_resolve_conflicts", ""), ok, "No merge conflicts")
	same(t, r.Get("manual"), example)
}

func TestAResolutionWaitsForTheMergeInItsReply(t *testing.T) {
	r := newRepository(t)
	r.merge(files{"f": "b\n"}, files{"f": "o\n"}, files{"f": "t\n"})
	r.git("merge", "--abort")
	k := r.Play(scripted.Use("shell_execute", `{"command":"git merge topic"}`, "git_resolve_conflicts", "{}"))
	session, _ := k.Run("go")
	same(t, r.Get("f"), "o\nt\n")
	// The planned hashes are what a resume settles the call by.
	edits := kt.Of[events.ToolStarted](k.Events(session))[1].Edits
	if len(edits) != 1 || edits[0].After != events.ContentHash([]byte("o\nt\n")) {
		t.Errorf("the planned edits are %v", edits)
	}
}
