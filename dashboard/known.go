package dashboard

import (
	"context"
	"slices"
	"sync"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// known is what the services have said of this workspace. It arrives after the
// first frame, so that nothing slow stands between the user and the composer.
type known struct {
	model       protocol.ModelInfo
	noModel     error // advice on getting one
	personas    protocol.Personas
	toolKinds   map[string]protocol.ToolKind
	interrupted *ledger.Summary
	sandbox     *sandbox.Support
	mind        *protocol.Mind
	mindless    error
	following   sync.Once
	probing     bool
	warnings    []string // about the workspace's own files, shown until a message is sent
}

func (d *dashboard) learn() {
	if notice := d.Config.Notice(); notice != "" {
		d.known.warnings = []string{notice}
	}
	_, settings := d.upcoming()
	spawn(d, call(d, protocol.DescribeModel, settings.Model), func(model protocol.ModelInfo, err error) {
		if d.choices.model == "" {
			d.known.model, d.known.noModel = model, err
		}
	})
	fetch(d, call(d, protocol.ListPersonas, d.Config.Workspace), func(personas protocol.Personas) {
		d.known.personas = personas
	})
	fetch(d, call(d, protocol.ListProblems, struct{}{}), func(problems []string) {
		d.known.warnings = append(d.known.warnings, problems...)
	})
	fetch(d, call(d, protocol.ListTools, protocol.ToolQuery{}), func(tools []protocol.ToolInfo) {
		d.known.toolKinds = map[string]protocol.ToolKind{}
		for _, tool := range tools {
			d.known.toolKinds[tool.Name] = tool.Kind
		}
	})
	fetch(d, d.conversations, func(sessions []ledger.Summary) {
		if at := slices.IndexFunc(sessions, func(s ledger.Summary) bool { return s.Status == ledger.Interrupted }); at >= 0 {
			d.known.interrupted = &sessions[at]
		}
	})
}

// conversations lists this workspace's top-level sessions, newest first.
func (d *dashboard) conversations(ctx context.Context) ([]ledger.Summary, error) {
	sessions, err := d.Ledger.Sessions(ctx)
	return slices.DeleteFunc(sessions, func(s ledger.Summary) bool {
		return s.Parent != nil || s.Workspace != d.Config.Workspace || s.Kind == events.KindTool || s.Kind == events.KindAside
	}), err
}

// sandboxState words whether a profile's commands are sandboxed. Finding out
// starts a process, so that waits until a profile needs it.
func (d *dashboard) sandboxState(profile string) styled.Line {
	if profile == "unrestricted" {
		return styled.Of(styled.Bad, "no sandbox")
	}
	if profile != "dev" {
		return nil
	}
	if !d.known.probing {
		d.known.probing = true
		probe := func(context.Context) (sandbox.Support, error) { return sandbox.Probe(), nil }
		fetch(d, probe, func(support sandbox.Support) { d.known.sandbox = &support })
	}
	switch {
	case d.known.sandbox == nil:
		return nil
	case d.known.sandbox.Available:
		return styled.Of(styled.Good, "sandboxed")
	}
	return styled.Of(styled.Warn, "no sandbox here")
}
