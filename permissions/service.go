// Package permissions judges tool calls, and asks a person about those that the
// policy cannot decide.
package permissions

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/hookfile"
	"github.com/kamaji/kamaji/permissions/internal/disk"
	"github.com/kamaji/kamaji/permissions/internal/policy"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

type Options struct {
	Bus *bus.Bus
	// Attended is set when a person can answer. Without one, a question is a denial.
	Attended bool
	// ConfigDir holds the stored rules. It and StateDir are closed to agents.
	ConfigDir, StateDir string
	Home                string
	// Credentials are more files that are closed to agents.
	Credentials []string
	// HookScripts are protected where a hook would run them outside the sandbox.
	HookScripts []hookfile.Script
	// CanSandbox tells whether commands can be sandboxed. If it is nil, they cannot.
	CanSandbox func() bool
	// Ceiling, if set, bounds every call.
	Ceiling *protocol.Ceiling
	// Elsewhere, if set, applies the policy on the machine that has a call's files.
	RemoteJudge func(context.Context, protocol.Case) (protocol.Explanation, error)
}

type service struct {
	Options
	folders     func() folders
	grants      grants
	linkFinders linkFinders
	listeners   sync.Map // protocol.CallRef to the *context.CancelFunc that stops its question's listener
}

func Serve(ctx context.Context, options Options) error {
	s := &service{Options: options, folders: resolveOnce(options), grants: grants{trees: map[string]*treeGrants{}}}
	if s.Ceiling != nil {
		if err := policy.Check(protocol.Access{Rights: s.Ceiling.Rights}); err != nil {
			return bus.InvalidError{Err: err}
		}
	}
	return errors.Join(
		protocol.CheckRights.Serve(ctx, s.Bus, s.check),
		protocol.Judge.Serve(ctx, s.Bus, s.judge),
		protocol.Explain.Serve(ctx, s.Bus, s.explain),
		protocol.ListHidden.Serve(ctx, s.Bus, s.hidden),
		protocol.Usable.Serve(ctx, s.Bus, s.usable),
		protocol.Ask.Serve(ctx, s.Bus, s.ask),
		protocol.GiveAnswer.Serve(ctx, s.Bus, s.answer),
	)
}

func (s *service) check(ctx context.Context, access protocol.Access) (struct{}, error) {
	world, err := s.world(ctx, access)
	if err := errors.Join(policy.Check(access), err); err != nil {
		return struct{}{}, bus.InvalidError{Err: err}
	}
	return struct{}{}, s.checkToolRules(ctx, access, world.Stored)
}

func (s *service) explain(ctx context.Context, c protocol.Case) (explanation protocol.Explanation, _ error) {
	// A third-party parser reads a command line that a model wrote, so a panic must only deny the call.
	defer func() {
		if fault := recover(); fault != nil {
			explanation = policy.Refusal(fmt.Errorf("judging it met a bug in Kamaji (%v); write the call in a simpler way", fault))
		}
	}()
	world, err := s.world(ctx, c.Access)
	if err != nil {
		return policy.Refusal(err), nil
	}
	if s.RemoteJudge == nil {
		c.Access = s.withCeiling(c.Access, nil)
		return policy.JudgeWithin(c, world), nil
	}
	c.Access = s.withCeiling(c.Access, world.Stored)
	return s.RemoteJudge(ctx, c)
}

// withCeiling adds the process's ceiling, extended by the stored rules that are not
// available on the machine where the call is judged.
func (s *service) withCeiling(access protocol.Access, stored []rule.Entry) protocol.Access {
	if s.Ceiling != nil {
		ceiling := protocol.Ceiling{Of: s.Ceiling.Of, Rights: rule.Extend(s.Ceiling.Rights, stored)}
		access.Ceilings = append(slices.Clip(access.Ceilings), ceiling)
	}
	return access
}

func (s *service) judge(ctx context.Context, c protocol.Case) (protocol.Verdict, error) {
	explanation, err := s.explain(ctx, c)
	verdict := explanation.Verdict
	if verdict.Action != protocol.ActionAsk || s.Attended && !c.Access.Unattended {
		return verdict, err
	}
	if len(verdict.Scope) == 0 && c.Effects.Command != "" { // no answer grants it, but a rule can name it
		verdict.Scope = []string{rule.ForCommand(c.Effects.Command).String()}
	}
	var profiles []string
	if c.Access.Rights.Profile == policy.Ask {
		c.Access.Rights.Profile = policy.Dev
		if inDev, _ := s.explain(ctx, c); inDev.Action == protocol.ActionAllow {
			profiles = []string{policy.Dev}
		}
	}
	remedy := policy.Remedy(verdict.Scope, profiles...)
	if c.Hook.Asks != "" {
		remedy = "No flag allows it; tell the user."
	}
	reason := fmt.Sprintf("it needs approval (%s), and no person is attached to give it. %s", verdict.Reason, remedy)
	return protocol.Verdict{Action: protocol.ActionDeny, By: verdict.By, Rule: verdict.Rule, Reason: reason}, nil
}

func (s *service) hidden(ctx context.Context, access protocol.Access) (protocol.Hidden, error) {
	world, err := s.world(ctx, access)
	if err != nil {
		return protocol.Hidden{}, bus.InvalidError{Err: err}
	}
	return policy.Hidden(s.withCeiling(access, nil), world)
}

func (s *service) usable(ctx context.Context, request protocol.UsableRequest) ([]bool, error) {
	world, err := s.world(ctx, request.Access)
	if err != nil {
		return nil, bus.InvalidError{Err: err}
	}
	request.Access = s.withCeiling(request.Access, nil)
	return policy.UsableWithin(request, world)
}

// checkToolRules refuses a deny rule that names no tool, since what it was meant to
// deny would be allowed.
func (s *service) checkToolRules(ctx context.Context, access protocol.Access, stored []rule.Entry) error {
	entries, _ := rule.ParseAll(rule.Deny, policy.FromSettings, access.Rights.Deny) // the policy reports those that are malformed
	irrelevant := func(entry rule.Entry) bool { return entry.Action != rule.Deny || entry.Rule.Kind != rule.Tool }
	entries = slices.DeleteFunc(append(entries, stored...), irrelevant)
	if len(entries) == 0 {
		return nil
	}
	query := protocol.ToolQuery{Workspace: access.Project()}
	for _, entry := range entries {
		query.Names = append(query.Names, entry.Rule.String())
	}
	problems, err := protocol.CheckToolNames.Call(ctx, s.Bus, query)
	if errors.Is(err, bus.ErrGone) {
		return nil // with no workers, no tool can run
	}
	for i, problem := range problems {
		if problem != "" {
			err = errors.Join(err, bus.InvalidError{Err: fmt.Errorf("%s: the deny rule %s", entries[i].Source, problem)})
		}
	}
	return err
}

// folders have their links resolved, as the paths that are judged do.
type folders struct {
	home    string
	private []string
}

func resolveOnce(options Options) func() folders {
	resolve := func(folder string) string {
		if resolved, err := (disk.View{Root: os.DirFS("/"), Workspace: "/"}).Resolve("/", folder); err == nil && folder != "" {
			return "/" + resolved
		}
		return folder
	}
	return sync.OnceValue(func() folders {
		found := folders{home: resolve(options.Home)}
		private := []string{options.ConfigDir, options.StateDir}
		for _, file := range options.Credentials {
			if whole, err := filepath.Abs(file); err == nil {
				private = append(private, whole)
			}
		}
		if found.home != "" {
			private = append(private, policy.Credentials(found.home)...)
		}
		for _, file := range private {
			file = resolve(file)
			if file != "" && !slices.Contains(found.private, file) {
				found.private = append(found.private, file)
			}
		}
		return found
	})
}

// world reads the stored rules again for each call, so that one added or revoked
// in any process applies at once.
func (s *service) world(ctx context.Context, access protocol.Access) (policy.World, error) {
	stored, err := rule.Stored(s.ConfigDir, access.Project())
	overrides := map[string][]gitconfig.Override{}
	return policy.World{
		Repository:  sync.OnceValue(func() gitrepo.Repository { return gitrepo.Find(access.Workspace, s.folders().home) }),
		GitControls: func(top string) []string { return gitrepo.ControlsOf(top, s.getenv).All() },
		Temporary:   sandbox.TemporaryFolder(s.StateDir, access.Root),
		GitOverrides: func(folder string) []gitconfig.Override {
			if _, known := overrides[folder]; !known {
				overrides[folder] = gitconfig.Find(ctx, folder)
			}
			return overrides[folder]
		},
		Disk:      disk.View{Root: os.DirFS("/"), Workspace: access.Workspace, Home: s.folders().home, Git: disk.RunGit(ctx)},
		FindLinks: s.linkFinders.find, HookScripts: s.HookScripts,
		Stored: stored, Private: s.folders().private, CanSandbox: func() bool { return s.CanSandbox != nil && s.CanSandbox() },
	}, err
}

func (s *service) getenv(name string) string {
	if name == "HOME" {
		return s.Home
	}
	return os.Getenv(name)
}

// maxLinkFinders bounds the searches that are remembered, since each copy of a workspace has its own.
const maxLinkFinders = 32

// linkFinders caches each workspace's search for links from one call to the next.
type linkFinders struct {
	mu       sync.Mutex
	bySearch map[string]*filelinks.Finder
}

func (f *linkFinders) find(search filelinks.Search) filelinks.Found {
	key := strings.Join(append([]string{search.Workspace, search.Repository}, search.Inside...), "\x00")
	f.mu.Lock()
	finder := f.bySearch[key]
	if finder == nil {
		if f.bySearch == nil || len(f.bySearch) == maxLinkFinders {
			f.bySearch = map[string]*filelinks.Finder{}
		}
		finder = filelinks.NewFinder(search)
		f.bySearch[key] = finder
	}
	f.mu.Unlock()
	return finder.Find()
}
