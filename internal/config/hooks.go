package config

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/hookfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// readHookFiles adds the deny rules of Claude Code's settings, and notes the hooks that wait for trust.
func (c *Config) readHookFiles() {
	c.HookFiles = c.Trust().HookFiles()
	for _, section := range trust.HookSections(c.HookFiles) {
		if section.Status != trust.Trusted {
			c.Ignored = append(c.Ignored, section)
		}
	}
	// In a subfolder, the repository's deny rules still hold.
	if root := userfile.FromRoot(c.Workspace)[0]; root != c.Workspace && root != c.Getenv("HOME") {
		for _, source := range hookfile.Sources("", "", root) {
			source.Name, source.Root, source.Above = source.Path, pathglob.Quote(root), true
			if file, found := hookfile.Read(source); found {
				c.HookFiles = append(c.HookFiles, trust.HookFile{File: file, Status: trust.Trusted})
			}
		}
	}
	for _, file := range c.HookFiles {
		for _, entry := range file.Deny {
			if !slices.Contains(c.Deny, entry.Rule.String()) {
				c.Deny, c.Rules = append(c.Deny, entry.Rule.String()), append(c.Rules, entry)
			}
		}
	}
}

// HookProblems names the hooks and deny rules that were skipped, each with its file and line.
func (c *Config) HookProblems() (problems []string) {
	for _, file := range c.HookFiles {
		problems = append(problems, file.Problems...)
	}
	return problems
}

// HookFileState is how far a file's hooks and deny rules apply.
type HookFileState string

const (
	HooksInUse   HookFileState = "in use"
	HooksWaiting HookFileState = "waits for trust"
	HooksBroken  HookFileState = "broken"
)

// HookFileReport describes a hooks.json or one of Claude Code's settings files.
type HookFileReport struct {
	Name    string
	State   HookFileState
	Summary string // such as "hooks: 2, deny rules in force: 1"
}

// DescribeHookFiles lists the files that have hooks, deny rules or faults. [Config.HookProblems] has the faults.
func (c *Config) DescribeHookFiles() (reports []HookFileReport) {
	for _, file := range c.HookFiles {
		report := HookFileReport{file.Name, HooksInUse, fmt.Sprintf("hooks: %d, deny rules in force: %d", len(file.Hooks), len(file.Deny))}
		if file.AskRules > 0 {
			report.Summary += fmt.Sprintf(", ask rules not used: %d", file.AskRules)
		}
		switch {
		case file.Broken:
			report.State = HooksBroken
		case file.Status != trust.Trusted:
			report.State = HooksWaiting
		case len(file.Hooks)+len(file.Deny)+len(file.Problems)+file.AskRules == 0:
			continue
		}
		reports = append(reports, report)
	}
	return reports
}

// SourceOfDenial returns the file and line of Claude Code's settings that a rule comes from, or "".
func (c *Config) SourceOfDenial(denied string) string {
	for _, file := range c.HookFiles {
		for _, entry := range file.Deny {
			if entry.Rule.String() == denied {
				return entry.Source
			}
		}
	}
	return ""
}

// HookScripts lists the workspace's files that hooks run, or will once they are trusted, and the targets of linked settings.
func (c *Config) HookScripts() (scripts []hookfile.Script) {
	for _, file := range c.HookFiles {
		if target, err := filepath.EvalSymlinks(file.Path); err == nil && target != file.Path {
			scripts = append(scripts, hookfile.Script{Path: workspace.Rel(c.Workspace, target)})
		}
		for _, hook := range file.Hooks {
			scripts = append(scripts, hook.Scripts(c.Workspace)...)
		}
	}
	return scripts
}
