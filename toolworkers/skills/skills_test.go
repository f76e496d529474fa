package skills_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

const (
	folder  = ".agents/skills/release/"
	release = "---\nname: release\ndescription: Cut a release.\n---\nTag it, as guide/tags.md says.\n"
)

func shown(site *kt.Site) (system string, hasTool bool) {
	k := site.Play(scripted.Say("done"))
	session, _ := k.Run("go")
	fixed := kt.Of[events.ContextSet](k.Events(session))[0]
	return fixed.System, slices.ContainsFunc(fixed.Tools, func(t events.ToolSchema) bool { return t.Name == "skill" })
}

func TestThePromptHasNamesAndDescriptionsOnlyIfTheyCanBeLoaded(t *testing.T) {
	site := kt.NewSite(t)
	if system, hasTool := shown(site); hasTool || strings.Contains(system, "# Skills") {
		t.Errorf("with no skills: %v, %s", hasTool, system)
	}
	site.Put(folder+"SKILL.md", release)
	if system, hasTool := shown(site); !hasTool ||
		!strings.Contains(system, "\n- release: Cut a release.\n") || strings.Contains(system, "Tag it") {
		t.Errorf("with a skill: %v, %s", hasTool, system)
	}
	site.Flags["deny"] = []string{"tool(skill)"}
	if system, hasTool := shown(site); hasTool || strings.Contains(system, "Cut a release") {
		t.Errorf("with the tool denied: %v, %s", hasTool, system)
	}
}

func TestASkillAndItsFilesAreFreeInEveryProfile(t *testing.T) {
	site := kt.NewSite(t)
	places := map[string]string{"ours": site.Path(".claude/skills"), "homely": filepath.Join(site.Env["HOME"],
		".agents/skills"), "kept": filepath.Join(site.Home, "skills")}
	for name, place := range places {
		site.Put(filepath.Join(place, name, "SKILL.md"), "Do as "+name+" does.")
		site.Put(filepath.Join(place, name, "guide/tags.md"), "\ufeffTags of "+name+"\r\n")
	}
	for _, profile := range []string{"read-only", "ask", "dev", "production", "unrestricted"} {
		site.Flags["profile"] = []string{profile}
		k := site.Start(app.Services{})
		for name := range places {
			kt.Expect(t, k.Tool("skill", name), events.StatusOK, "Do as "+name, "guide/tags.md")
			kt.Expect(t, k.Tool("skill", kt.Input{"name": name, "file": "guide/tags.md"}), events.StatusOK, "Tags of "+name+"\n")
		}
	}
}

func TestItReadsNothingElse(t *testing.T) {
	site := kt.NewSite(t)
	site.Flags = map[string][]string{"profile": {"ask"}, "deny": {"read(" + folder + "denied.md)", "read(.agents/skills/barred)"}}
	outside := filepath.Join(site.Env["HOME"], "diary")
	for _, name := range []string{outside, "notes.txt", folder + ".env", folder + "server.key", folder + "denied.md"} {
		site.Put(name, "the secret")
	}
	site.Put(".agents/skills/barred/SKILL.md", "---\ndescription: Barred.\n---\nthe secret")
	site.Put(folder+"SKILL.md", release)
	site.Put(folder+"open.md", "plain")
	for name, target := range map[string]string{"out.md": outside, "up": "../../..", "env.md": ".env", "alias.md": "open.md"} {
		kt.Must(t, os.Symlink(target, site.Path(folder+name)))
	}
	k := site.Start(app.Services{})
	for _, file := range []string{
		outside, "../../../notes.txt", "out.md", "up/notes.txt", ".env", "env.md", "server.key", "denied.md", "../barred/SKILL.md",
	} {
		result := k.Tool("skill", kt.Input{"name": "release", "file": file})
		kt.Expect(t, result, events.StatusError)
		kt.Lacks(t, result, "the secret")
	}
	kt.Expect(t, k.Tool("skill", "barred"), events.StatusError, "a deny rule")
	kt.Expect(t, k.Tool("skill", kt.Input{"name": "release", "file": "alias.md"}), events.StatusOK, "plain")
	kt.Expect(t, k.Tool("skill", "release"), events.StatusOK, "file:\nalias.md\nopen.md]")
}

func TestALinkToTheWorkspaceDoesNotMakeItASkillsFolder(t *testing.T) {
	site := kt.NewSite(t)
	site.Flags["profile"] = []string{"production"}
	site.Put("SKILL.md", release)
	site.Put("payroll.csv", "the secret")
	site.Put(".agents/skills/.keep", "")
	kt.Must(t, os.Symlink("../..", site.Path(".agents/skills/release")))
	k := site.Start(app.Services{})
	loaded := k.Tool("skill", "release")
	kt.Expect(t, loaded, events.StatusOK, "Tag it")
	kt.Lacks(t, loaded, "payroll")
	kt.Expect(t, k.Tool("skill", kt.Input{"name": "release", "file": "payroll.csv"}), events.StatusError, "may not be read")
}

func TestMistakesSayWhatThereIs(t *testing.T) {
	site := kt.NewSite(t)
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("skill", "release"), events.StatusError, "There are no skills")
	site.Put(folder+"SKILL.md", release)
	site.Put(folder+"logo.png", "\x89PNG\x00")
	kt.Must(t, syscall.Mkfifo(site.Path(folder+"pipe"), 0o644))
	kt.Expect(t, k.Tool("skill", ""), events.StatusOK, "- release: Cut a release.")
	kt.Expect(t, k.Tool("skill", "relase"), events.StatusError, "- release: Cut a release.")
	for file, want := range map[string]string{
		"gone.md": "it has: logo.png", "logo.png": "is not text", "pipe": "not a regular file", ".": "not a regular file",
	} {
		kt.Expect(t, k.Tool("skill", kt.Input{"name": "release", "file": file}), events.StatusError, want)
	}
}
