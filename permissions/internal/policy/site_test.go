package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/internal/disk"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/gitrepo"
)

// secret is in every file that no reading command may show.
const secret = "hunter2"

// site is a workspace, a folder beside it, a home and a state folder.
type site struct {
	root string
	World
	sandbox bool
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t testing.TB) *site {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range map[string]string{
		"work/README.md": "b a\na b\n", "work/package.json": "{}\n", "work/script.sh": "touch f\n", "work/.gitignore": ".env\n",
		"work/src/main.go": "package main\n", "work/src/util.go": "package main\n", "work/docs/two words.md": "a\n",
		"work/.env.example": "TOKEN=\n", "work/testdata/server.pem": "sample\n", "work/private/plan.txt": "plan\n", "work/odd/-of": "a\n",
		"work/bare/HEAD": "ref: refs/heads/main\n", "work/bare/objects/keep": "", "work/bare/refs/keep": "", "work/.git/config": "",
		"work/.env": "TOKEN=" + secret + "\n", "work/keys/.private/server.pem": secret + "\n", "outside/note": secret + "\n",
		"home/note": secret + "\n", "home/.ssh/config": secret + "\n", "state/bus/host.json": secret + "\n",
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
	for name, target := range map[string]string{"door": "../outside", "alias": ".env", "inner": "src/main.go",
		"dangling": "../outside/new"} {
		must(t, os.Symlink(target, filepath.Join(root, "work", name)))
	}
	s := &site{root: root}
	s.Disk = disk.View{Root: os.DirFS("/"), Workspace: root + "/work", Home: root + "/home"}
	s.Disk.Git = disk.RunGit(t.Context())
	s.FindLinks = func(search filelinks.Search) filelinks.Found { return filelinks.NewFinder(search).Find() }
	s.Private, s.CanSandbox = append(Credentials(s.Disk.Home), root+"/state"), func() bool { return s.sandbox }
	s.Repository = func() gitrepo.Repository { return gitrepo.Find(s.Disk.Workspace, s.Disk.Home) }
	s.GitControls = func(top string) []string { return gitrepo.ControlsOf(top, func(string) string { return "" }).All() }
	s.Temporary = root + "/state/sandbox/sessions/1/tmp"
	s.GitOverrides = func(string) []gitconfig.Override { return nil }
	return s
}

// spell fills in the site's own paths, and line breaks.
func (s *site) spell(text string) string {
	return strings.NewReplacer("$WORKSPACE", s.Disk.Workspace, "$OUTSIDE", s.root+"/outside", "$ROOT", s.root, "⏎", "\n").Replace(text)
}

// call makes a case from settings such as "dev; allow read(x)", and from effects
// such as "write a; read b" or "shell ls; pwd".
func (s *site) call(settings, effects string) protocol.Case {
	c := protocol.Case{Access: protocol.Access{Workspace: s.Disk.Workspace}, Tool: "some_tool", Aliases: []string{"other_name"}}
	access := &c.Access
	for setting := range strings.SplitSeq(s.spell(settings), "; ") {
		word, rest, _ := strings.Cut(setting, " ")
		lists := map[string]*[]string{"allow": &access.Rights.Allow, "deny": &access.Rights.Deny,
			"grant": &access.Grants, "persona": &access.PersonaDeny}
		switch {
		case lists[word] != nil:
			*lists[word] = append(*lists[word], rest)
		case word == "reader":
			access.ReadOnly = true
		default:
			access.Rights.Profile = word
		}
	}
	c.Effects = parseEffects(&c, s.spell(effects))
	return c
}

func parseEffects(c *protocol.Case, written string) (effects events.Effects) {
	for written != "" {
		word, rest, _ := strings.Cut(written, " ")
		if word == "shell" || word == "unsandboxed" {
			effects.Command, effects.Unsandboxed = rest, word == "unsandboxed"
			break
		}
		rest, written, _ = strings.Cut(rest, "; ")
		if list := map[string]*[]string{"read": &effects.Reads, "write": &effects.Writes, "net": &effects.Hosts}[word]; list != nil {
			*list = append(*list, rest)
		} else {
			c.Tool = rest
		}
	}
	return effects
}

func (s *site) judge(settings, effects string) protocol.Explanation {
	return Judge(s.call(settings, effects), s.World)
}

// run runs a command in the workspace, and returns all that it printed.
func (s *site) run(t testing.TB, shell, command string) string {
	cmd := exec.CommandContext(t.Context(), shell, "-c", command)
	cmd.Dir = s.Disk.Workspace
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.Disk.Home, "TMPDIR=" + s.root, "GIT_CONFIG_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0",
		"GIT_CEILING_DIRECTORIES=" + s.root,
	}
	output, _ := cmd.CombinedOutput() // many of the commands fail, which is no matter
	return string(output)
}
