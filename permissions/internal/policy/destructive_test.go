package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/protocol"
)

func destructive(asked protocol.Explanation) bool {
	return slices.ContainsFunc(asked.Findings, func(f protocol.Finding) bool { return strings.HasSuffix(f.Reason, "for good") })
}

func TestAGrantCoversNoDestructiveForm(t *testing.T) {
	s := newSite(t)
	for _, row := range []struct{ granted, covered, destructive string }{
		{"git push origin main", "git push -u origin HEAD:topic --follow-tags",
			"git push --force¦git push -uf origin¦git push origin +main¦git push origin :old¦" +
				"git push --del origin old¦git push --mirror¦git push --force-with-lease=main¦git push --prune¦" +
				"env git push -f¦git push && git push -d origin a"},
		{"git reset HEAD~1", "git reset --soft HEAD~1", "git reset --hard¦git reset HEAD~1 --har"},
		{"git stash", "git stash pop¦git stash push -m wip", "git stash clear¦git stash drop -q"},
		{"git branch topic", "git branch -m a b", "git branch -D a¦git branch -qd a¦git branch --delete --force a¦git branch -M a b"},
		{"git checkout main", "git checkout -b fix origin/main¦git checkout release/1.2",
			"git checkout -- .¦git checkout .¦git checkout README.md¦git checkout main src¦git checkout -f¦git checkout '*.go'"},
		{"git switch main", "git switch -c fix", "git switch -f main¦git switch --discard main"},
		{"git fetch", "git fetch --prune", "git fetch origin +main:main"},
		{"git add a", "git add --force a", "git clean -fdx¦git restore a¦git -C src reset --hard¦/usr/bin/git clean -f"},
		{"git clean -n", "git clean -ndx", "git clean -f¦git clean -d¦git clean -n --no-dry-run -d"},
		{"git restore --staged a", "git restore -S -- b", "git restore .¦git restore -SW a¦git restore -- a --staged"},
		{"pytest", "pytest -k delete", "pytest --force"},
		{"cargo test", "cargo test remove", "cargo yank"},
		{"docker volume ls", "docker volume create a", "docker volume rm a¦docker volume prune"},
		{"docker compose down", "docker compose down -t 1", "docker compose down -v"},
		{"aws s3 sync a b", "aws s3 sync c d", "aws s3 sync a b --delete¦aws ec2 terminate-instances"},
		{"terraform apply", "terraform apply plan", "terraform apply -destroy¦terraform destroy"},
		{"rails test", "rails db:migrate", "rails db:drop¦rails new a --force"},
		{"npm uninstall a", "npm uninstall b", "npm unpublish a"},
	} {
		settings := "ask; grant " + strings.Join(s.judge("ask", "shell "+row.granted).Scope, "; grant ")
		for command := range strings.SplitSeq(row.covered, "¦") {
			if got := s.judge(settings, "shell "+command); got.Action != protocol.ActionAllow {
				t.Errorf("%s, with %s: %s (%s)", command, settings, got.Action, got.Reason)
			}
		}
		for command := range strings.SplitSeq(row.destructive, "¦") {
			if got := s.judge(settings+"; grant shell(="+command+")", "shell "+command); got.Action != protocol.ActionAsk ||
				got.Scope != nil {
				t.Errorf("%s, with %s: %s, offering %q", command, settings, got.Action, got.Scope)
			}
		}
	}
}

func TestARuleCoversADestructiveFormOnlyByNamingIt(t *testing.T) {
	s := newSite(t)
	for _, row := range []struct {
		rule, command string
		want          protocol.Action
	}{
		{"shell(git)", "git reset --hard", protocol.ActionAsk},
		{"shell(git push)", "git push -f", protocol.ActionAsk},
		{"shell(git push)", "git push $(cat README.md)", protocol.ActionAsk},
		{"shell(git push --force)", "git push --force origin main", protocol.ActionAllow},
		{"shell(git push --force)", "git push --force --mirror", protocol.ActionAsk},
		{"shell(git restore)", "git restore a", protocol.ActionAsk},
		{"shell(git stash drop)", "git stash drop -q", protocol.ActionAllow},
		{"shell(git commit)", `git commit -m "$(cat README.md)"`, protocol.ActionAllow},
		{"shell(rm)", "rm --force a", protocol.ActionAllow},
		{"shell(=git push -f)", "git push -f", protocol.ActionAllow},
		{"shell(*)", "git push -f", protocol.ActionAllow},
	} {
		if got := s.judge("ask; allow "+row.rule, "shell "+row.command); got.Action != row.want {
			t.Errorf("%s, with %s: %s, want %s", row.command, row.rule, got.Action, row.want)
		}
	}
}

func TestDevAsksBeforeHistoryIsDropped(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	for want, commands := range map[protocol.Action]string{
		protocol.ActionAsk: "git stash drop¦git stash clear¦git branch -D a¦git branch -d a¦git -C src branch -f a b¦" +
			"git gc --prune=now¦git prune¦git repack -ad¦" +
			"git reflog expire --all¦git update-ref -d refs/stash¦git tag -d v1¦echo a | xargs git branch -D¦" +
			"setsid git stash clear¦sh -c 'git prune'",
		protocol.ActionAllow: "git stash¦git stash pop¦git branch a¦git checkout -b a¦git switch --force a¦" +
			"git reset --hard¦git restore .¦git clean -fd¦git tag v1¦rm .git/index.lock",
	} {
		for command := range strings.SplitSeq(commands, "¦") {
			if got := s.judge("dev", "shell "+command); got.Action != want || !got.Confinement.Sandbox {
				t.Errorf("%s: %s (%s), want %s in the sandbox", command, got.Action, got.Reason, want)
			}
		}
	}
	if got := s.judge("dev; allow shell(rm)", "shell rm -r .git/refs/heads"); got.Action != protocol.ActionAsk || got.Confinement.Sandbox {
		t.Errorf("removing refs by hand, which the sandbox refuses: %+v", got.Verdict)
	}
}

func TestInDevARuleDoesNotTakeAProgramOutOfTheSandbox(t *testing.T) {
	s := newSite(t)
	s.sandbox = true
	const rules = "dev; allow shell(go test); allow shell(docker); allow shell(=make all); grant shell(git commit); grant shell(git push)"
	for effects, want := range map[string]protocol.Action{
		"unsandboxed go test": protocol.ActionAsk, "shell go test && git push": protocol.ActionAsk,
		"unsandboxed git commit":       protocol.ActionAsk,
		"unsandboxed docker ps | head": protocol.ActionAllow, "unsandboxed make all": protocol.ActionAllow,
		"shell git commit && git push": protocol.ActionAllow,
	} {
		c := s.call(rules, "tool shell_execute; "+effects)
		if got := Judge(c, s.World); got.Action != want {
			t.Errorf("%s: %s (%s), want %s", effects, got.Action, got.Reason, want)
		}
		checkScope(t, s, c)
	}
}
