package permissions

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/internal/disk"
	"github.com/kamaji/kamaji/permissions/internal/policy"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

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
func (s *service) world(ctx context.Context, standing protocol.Standing) (policy.World, error) {
	stored, err := rule.Lasting(s.ConfigDir, standing.Project())
	overrides := map[string][]gitconfig.Override{}
	return policy.World{
		Repository:  sync.OnceValue(func() gitrepo.Repository { return gitrepo.Find(standing.Workspace, s.folders().home) }),
		GitControls: func(top string) []string { return gitrepo.ControlsOf(top, s.getenv).All() },
		Temporary:   sandbox.TemporaryFolder(s.StateDir, standing.Root),
		GitOverrides: func(folder string) []gitconfig.Override {
			if _, known := overrides[folder]; !known {
				overrides[folder] = gitconfig.Find(ctx, folder)
			}
			return overrides[folder]
		},
		Disk:      disk.View{Root: os.DirFS("/"), Workspace: standing.Workspace, Home: s.folders().home, Git: disk.RunGit(ctx)},
		FindLinks: s.linkFinders.find,
		Stored:    stored, Private: s.folders().private, CanSandbox: func() bool { return s.CanSandbox != nil && s.CanSandbox() },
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
