package policy

import (
	"strings"
	"testing"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

// expectHidden checks files against a read, a search and the sandbox.
func (s *site) expectHidden(t *testing.T, rules, files string, want bool) {
	t.Helper()
	s.sandbox = true
	for file := range strings.FieldsSeq(files) {
		if got := outcome(s.judge("ask"+rules, "read "+file)); (got != "allow") != want {
			t.Errorf("reading %s under %q: %s", file, rules, got)
		}
		for _, effects := range []string{"read .", "shell make"} {
			if hidden := s.judge("dev"+rules, effects).Confinement.Unreadable; pathglob.New(s.Disk.Workspace,
				hidden...).Covers(file) != want {
				t.Errorf("%s under %q: hiding %s should be %v", effects, rules, file, want)
			}
		}
	}
}

func TestTheUsualNamesAreProtected(t *testing.T) {
	s := newSite(t)
	s.expectHidden(t, "", `.envrc prod.env a/.dev.vars .dev.vars.staging .pgpass terraform.tfstate a/x.tfstate.backup credentials.json
		.env-local secrets.toml client_secret_1.json site.example/.env mongo.env`, true)
	s.expectHidden(t, "",
		"example.env a/prod.sample.env .env.local.example .envrc.example .dev.vars.example go.env env.go templates/secrets.yaml", false)
}

func TestASettingsFileIsProtectedOnlyWithACredential(t *testing.T) {
	s := newSite(t)
	for content, secret := range map[string]bool{
		"registry=https://r.example/@a/\nalways-auth=true\nauth-type=legacy": false, "//r.example/:_authToken=${NPM_TOKEN}": false,
		"registry=https://me:${PASS}@r.example/": false, "npmAuthToken: \"${TOKEN}\"": false,
		"//r.example/:_authToken=abc": true, "; _auth = YTpi": true, "registry=https://me:pw@r.example/": true,
		"  npmAuthToken: YTpi==": true,
	} {
		s.prepare(t, "printf '%s\n' '"+content+"' | tee .npmrc >src/.npmrc")
		t.Log(content)
		s.expectHidden(t, "", ".npmrc src/.npmrc", secret)
	}
}

func TestAProtectedFileIsProtectedUnderItsOtherNames(t *testing.T) {
	s := newSite(t)
	s.prepare(t, `ln .env docs/hard; echo a >docs/target; ln -s ../docs/target src/.env.local; ln -s .env.example .env.test
		ln private/plan.txt docs/plan; ln ~/.ssh/config docs/ssh; ln README.md docs/readme`)
	s.expectHidden(t, "", "docs/hard docs/target docs/ssh", true)
	s.expectHidden(t, "", ".env.example docs/plan docs/readme", false)
	s.expectHidden(t, "; deny read(private)", "docs/plan", true)
	s.expectHidden(t, "; allow read(.env); allow read(src/.env.local)", "docs/hard docs/target", false)
	s.expect(t, "dev", "ask echo x >docs/target\nask cat src/.env.local")
	s.sandbox = false
	s.expect(t, "ask", "ask grep -r TOKEN docs")

	s.prepare(t, "mkdir ../state/copy; cp -r docs .env ../state/copy")
	origin := s.Disk.Workspace
	s.Disk.Workspace = s.root + "/state/copy"
	inCopy := s.call("dev", "read docs/hard")
	inCopy.Access.Origin = origin
	if got := outcome(Judge(inCopy, s.World)); got != "ask" {
		t.Errorf("the copy of a hard link: %s", got)
	}
}

func TestAnIgnoreFileCannotShowAHiddenFileToRipgrep(t *testing.T) {
	s := newSite(t)
	for lines, want := range map[string]string{"!.env.example": "allow", "!.e*": "ask", "!/keys/.private/": "ask"} {
		s.prepare(t, "echo '"+lines+"' >.ignore")
		if got := s.judge("ask", "shell rg TOKEN"); outcome(got) != want {
			t.Errorf("with %s: %s (%s)", lines, outcome(got), got.Reason)
		}
	}
}
