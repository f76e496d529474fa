package agents_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

func sandboxedSite(t *testing.T) *kamajitest.Site {
	if !sandbox.Probe().Available {
		t.Skip("there is no sandbox")
	}
	site := kamajitest.NewSite(t)
	site.Flags["profile"] = []string{"dev"}
	return site
}

func finishedCalls(site *kamajitest.Site, replies ...events.ModelReplied) []events.ToolFinished {
	k := site.Start((&recordingModel{script: steps(append(replies, say("ok"))...)}).services())
	_, recorded := finish(k, k.Request("go"), events.ReasonDone)
	return kamajitest.Of[events.ToolFinished](recorded)
}

func TestFileToolsAndCommandsShareTmp(t *testing.T) {
	t.Parallel()
	site := sandboxedSite(t)
	users, err := os.CreateTemp("/tmp", "users")
	must(t, err)
	t.Cleanup(func() { _, _ = users.Close(), os.Remove(users.Name()) })
	name := users.Name() + ".own"
	done := finishedCalls(site,
		use("file_write", `{"path": "`+name+`", "content": "one\n"}`),
		shell("cat "+name+"; echo two >>"+name+"; ln -s ~/.ssh/id "+name+".link"),
		use("grep", `{"pattern": "two", "path": "/tmp"}`), use("view", `{"path": "`+users.Name()+`"}`),
		use("view", `{"path": "`+name+`.link"}`),
	)
	kamajitest.Expect(t, done[0], events.StatusOK, name)
	kamajitest.Expect(t, done[1], events.StatusOK, "one")
	kamajitest.Expect(t, done[2], events.StatusOK, name, "two")
	kamajitest.Expect(t, done[3], events.StatusDenied, "read("+users.Name()+")")
	kamajitest.Expect(t, done[4], events.StatusDenied, ".ssh")
	if _, err := os.Stat(name); err == nil || strings.Contains(done[0].Output+done[2].Output, "sessions") {
		t.Errorf("the file is in the system's /tmp, or is named by its real place: %s", done[2].Output)
	}
}

func TestAMissInTheHomeFolderNamesItsRule(t *testing.T) {
	t.Parallel()
	site := sandboxedSite(t)
	site.Put(filepath.Join(site.Env["HOME"], "data/set.csv"), "rows")
	site.Put("load.sh", "cat $HOME/data/set.csv")
	kamajitest.Expect(t, finishedCalls(site, shell("sh load.sh"))[0], events.StatusError, "--allow 'read(~/data/set.csv)'")
	site.Flags["allow"] = []string{"read(~/data/set.csv)"}
	kamajitest.Expect(t, finishedCalls(site, shell("sh load.sh"))[0], events.StatusOK, "rows")
}

func TestAReviewerBuildsAndDoesNotEdit(t *testing.T) {
	t.Parallel()
	for _, profile := range []string{"dev", "ask"} {
		site := sandboxedSite(t)
		site.Flags = map[string][]string{"profile": {profile}, "agent": {"moe"}, "allow": {"shell(*)"}}
		site.Put(".gitignore", "out/\n")
		site.Put("a", "a\n")
		site.Put("fmt.sh", "echo b >a")
		site.Put("build.sh", "mkdir out && cp a out/a && touch report")
		done := finishedCalls(site, shell("sh fmt.sh"), shell("sh build.sh"))
		kamajitest.Expect(t, done[0], events.StatusError, "not kept")
		kamajitest.Expect(t, done[1], events.StatusOK, "report")
		equal(t, "the files", site.Get("a")+site.Get("out/a"), "a\na\n")
	}
}

func TestInTheSandboxACopyIsAtTheOriginalsPath(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{".", "apps/one"} {
		site := sandboxedSite(t)
		top := site.Workspace
		asUser(site, gitInit+"mkdir -p apps/one; echo shared > lib; git add .; "+
			"git commit -qm one; cd "+folder+"; echo KEY=hidden > .env; ln -s $PWD/f link")
		site.Workspace = site.Path(folder)
		done, report := inCopy(site,
			shell("echo new > "+site.Path("f")+"; pwd; pwd -P; readlink link; cat link "+top+"/lib; git log --format=%s"),
			use("shell_execute", object("command", "cat f", "workdir", site.Workspace)), use("view", object("file_path", site.Path("f"))),
			shell("sh -c 'cat "+site.Path(".en?")+"'"), shell("sh -c 'rm -rf "+top+"/.gi?/objects/*'; git log --format=%s"))
		equal(t, "what it saw", strings.TrimSpace(done[0].Output),
			strings.Join([]string{site.Workspace, site.Workspace, site.Path("f"), "new", "shared", "one"}, "\n"))
		equal(t, "its record", done[0].Changes[0].Path, "f")
		equal(t, "inferred", done[0].Changes[0].Inferred, false)
		kamajitest.Expect(t, done[1], events.StatusOK, "new")
		kamajitest.Expect(t, done[2], events.StatusOK, "new")
		equal(t, "the secret was shown", strings.Contains(done[3].Output, "hidden"), false)
		equal(t, "the merge", len(report.Changes), 1)
		equal(t, "the original", asUser(site, "cat f; git log --format=%s"), "new\none\n")
	}
}
