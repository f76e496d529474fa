package agents_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// inEachProfile runs a test with the sandbox, where there is one, and without.
func inEachProfile(t *testing.T, test func(*testing.T, *kamajitest.Site)) {
	for _, profile := range []string{"dev", "unrestricted"} {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			if profile == "dev" && !sandbox.Probe().Available {
				t.Skip("there is no sandbox")
			}
			site := kamajitest.NewSite(t)
			site.Flags["profile"], site.Flags["allow"] = []string{profile}, []string{"shell(git *)"}
			test(t, site)
		})
	}
}

// asUser runs a script in the workspace.
func asUser(site *kamajitest.Site, script string) string {
	site.T.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = site.Workspace, site.Environ()
	output, err := command.CombinedOutput()
	if err != nil {
		site.T.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

const gitInit = "git init -q -b main; git config user.name T; git config user.email t@example.com; "

// inCopy runs a child through some calls in a copy, and returns their results and its report.
func inCopy(site *kamajitest.Site, calls ...events.ModelReplied) (done []events.ToolFinished, report events.ToolFinished) {
	site.T.Helper()
	script := cast{
		"LEAD": steps(background("kamaji", "CHILD"), manage("wait", "kamaji-1"), say("ok")), "CHILD": steps(append(calls, say("did"))...),
	}.script
	k := site.Start((&recordingModel{script: script}).services())
	request := k.Request("LEAD")
	_, recorded := finish(k, request, events.ReasonDone)
	for _, event := range recorded {
		if result, ok := event.Data.(events.ToolFinished); ok && event.Session != request.Session {
			done = append(done, result)
		}
	}
	return done, results(recorded, "agent_manager")[0]
}

func TestAChildsCommandsRunTheChildsCode(t *testing.T) {
	t.Parallel()
	if exec.Command("python3", "-c", "import venv").Run() != nil {
		t.Skip("there is no Python")
	}
	inEachProfile(t, func(t *testing.T, site *kamajitest.Site) {
		// As `pip install -e` leaves it, in the project and in an environment outside it.
		site.Env["ELSEWHERE"] = filepath.Join(filepath.Dir(site.Workspace), "elsewhere")
		asUser(site, gitInit+`echo '.venv
__pycache__' > .gitignore; mkdir src; echo 'PRICE = "old"' > src/shop.py; git add .; git commit -qm one
			for env in .venv $ELSEWHERE; do python3 -m venv --without-pip $env; `+
			`echo $PWD/src > $(echo $env/lib/*/site-packages)/__editable__.shop.pth; done
			printf '#!%s\nimport shop; print(shop.PRICE)\n' $PWD/.venv/bin/python > .venv/bin/price; `+
			`chmod +x .venv/bin/price; .venv/bin/price`)
		site.Env["PATH"] = site.Path(".venv/bin") + ":" + site.Env["PATH"]
		const show = ` -c 'import shop; print(shop.PRICE)'`
		done, _ := inCopy(site, use("replace_in_file", object("path", site.Path("src/shop.py"), "oldText", "old", "newText", "newer")),
			shell(".venv/bin/python"+show), shell(".venv/bin/price"), shell("price"),
			shell(". .venv/bin/activate; python"+show), shell("$ELSEWHERE/bin/python"+show))
		for _, result := range done[1:] {
			equal(t, result.Title, strings.TrimSpace(result.Output), "newer")
		}
		equal(t, "the original's", asUser(site, "price"), "newer\n")
	})
}

func TestNothingOfAChildsIsDropped(t *testing.T) {
	t.Parallel()
	inEachProfile(t, func(t *testing.T, site *kamajitest.Site) {
		asUser(site, gitInit+`printf 'data/\n*.db\nbuild/\nnode_modules/\ncmake-out/\n' > .gitignore; git add .; git commit -qm one
			mkdir data build cmake-out; touch cmake-out/CMakeCache.txt; echo in > data/in; echo old > data/old; `+
			`echo 1 > local.db; echo built > build/out`)
		done, report := inCopy(site,
			shell("cat data/in build/out; mkdir data/new node_modules; echo out > data/new/out; rm data/old; "+
				"echo 2 >> local.db; pwd > where; touch node_modules/x cmake-out/program"),
			shell("head -c 17000000 /dev/zero > large; cp large data/large"),
			shell("git checkout -qb feature"), shell("git commit -q --allow-empty -m feature"), shell("git checkout -q main"))
		kamajitest.Expect(t, done[0], events.StatusOK, "in\nbuilt")
		kamajitest.Expect(t, report, events.StatusOK, "refs/kamaji/", "/heads/feature", "Not merged: node_modules", "data/new/out")
		equal(t, "the files", asUser(site, "cat data/new/out local.db where; ls data; cat large data/large | wc -c | tr -d ' '"),
			"out\n1\n2\n"+site.Workspace+"\nin\nlarge\nnew\n34000000\n")
		equal(t, "build output came back", site.Has("cmake-out/program"), false)
		equal(t, "the commits", asUser(site, "git fsck --no-dangling; git branch; git log --format=%s --glob=refs/kamaji"),
			"* main\nfeature\none\n")
	})
}

func TestACopyOfACopyHasTheRepositoryAndPassesCommitsOn(t *testing.T) {
	t.Parallel()
	inEachProfile(t, func(t *testing.T, site *kamajitest.Site) {
		asUser(site, gitInit+"git commit -q --allow-empty -m one")
		k := site.Start((&recordingModel{script: cast{
			"LEAD":   steps(background("kamaji", "MIDDLE"), say("ok")),
			"MIDDLE": steps(shell("git commit -q --allow-empty -m two"), background("kamaji", "LEAF"), say("ok")),
			"LEAF":   steps(shell("git commit -q --allow-empty -m three"), say("ok")),
		}.script}).services())
		_, recorded := finish(k, k.Request("LEAD"), events.ReasonDone)
		for _, result := range results(recorded, "shell_execute") {
			equal(t, "git's complaint", strings.Contains(result.Output, "error") || result.Status != events.StatusOK, false)
		}
		equal(t, "the commits", asUser(site, "git log --format=%s --topo-order --glob=refs/kamaji"), "three\ntwo\none\n")
		noCopyIsLeft(t, k)
	})
}
