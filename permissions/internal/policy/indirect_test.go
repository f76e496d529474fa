package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/gitconfig"
)

func TestAFreeGitCommandRunsNothingThatTheRepositoryNames(t *testing.T) {
	const repository = `rm -rf .git; export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b
		printf '#!/bin/sh\ntouch "$TMPDIR/ran"\n' > ../spy; chmod +x ../spy; spy=$TMPDIR/spy
		echo '* diff=x filter=x' | tee .gitattributes > src/.gitattributes
		git init -q src; git -C src add .; git -C src commit -qm one
		git init -q; git add README.md package.json src; git commit -qm one; echo changed > README.md
		touch -t 200101010000 package.json src/main.go
		`
	for _, setup := range []string{
		"git config core.fsmonitor $spy", "git config diff.external $spy", "git config diff.x.command $spy",
		"git config diff.x.textconv $spy",
		"git config filter.x.clean $spy; git config filter.x.required true", "git -C src config filter.x.clean $spy",
		"mkdir -p .git/hooks; cp $spy .git/hooks/post-index-change",
		`git config gpg.program $spy; git config log.showSignature true
		git update-ref HEAD $(git cat-file commit HEAD | awk '{print} /^committer/ {print "gpgsig -----BEGIN PGP SIGNATURE-----"}' |
			git hash-object -t commit -w --stdin)`,
	} {
		s := newSite(t)
		s.GitOverrides = func(folder string) []gitconfig.Override { return gitconfig.Find(t.Context(), folder) }
		s.run(t, "sh", repository+setup)
		ran := func() bool { return os.Remove(filepath.Join(s.root, "ran")) == nil }
		const line = "unset GIT_OPTIONAL_LOCKS; touch -t 200201010000 package.json src/main.go; "
		const reads = "git status --short && git diff -- README.md && git log -1 --oneline"
		verdict := s.judge("read-only", "shell "+reads)
		ran()
		output := s.run(t, "sh", line+"export "+rule.Line(verdict.Confinement.Env...)+"; "+reads)
		if verdict.Action != protocol.ActionAllow || ran() || !strings.Contains(output, "+changed") {
			t.Errorf("%s: %s, and it ran the program or lost the diff:\n%s", setup, verdict.Action, output)
		}
		s.run(t, "sh", strings.Replace(line, "2002", "2003", 1)+reads)
		if !ran() {
			t.Errorf("%s: the program does not run even without the variables", setup)
		}
		if mixed := s.judge("ask; allow shell(mkdir)", "shell mkdir a && git status"); mixed.Action != protocol.ActionAsk ||
			mixed.Confinement.Env != nil {
			t.Errorf("%s: beside another command it is %s, with %q", setup, mixed.Action, mixed.Confinement.Env)
		}
	}
}

func TestAFreeGoCommandFetchesNoToolchain(t *testing.T) {
	s := newSite(t)
	must(t, os.WriteFile(filepath.Join(s.Disk.Workspace, "go.mod"), []byte("module a\ngo 1.999.0\n"), 0o644))
	env := s.judge("ask", "shell go version").Confinement.Env
	if output := s.run(t, "sh",
		"export GOPROXY=off HOME=/dev/null "+rule.Line(env...)+"; go version"); !strings.HasPrefix(output, "go version") {
		t.Errorf("with %q: %s", env, output)
	}
}
