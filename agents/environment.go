package agents

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/agents/internal/prompt"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// surroundings are where a turn will work.
type surroundings struct {
	protocol.Inspection
	rights prompt.Rights
}

// inspect finds the surroundings while the rest of the turn is put together. It uses
// only its arguments and the bus. The function that it returns waits for them.
func (s *service) inspect(ctx context.Context, request protocol.InspectRequest) func() (surroundings, error) {
	var found surroundings
	standing := request.Standing
	done := make(chan error, 1)
	go func() {
		reading, readErr := protocol.Judge.Call(ctx, s.Bus, protocol.Case{Standing: standing, Tool: "git_status", Effects: events.Effects{Reads: []string{"."}}, Trial: true})
		request.Unreadable = reading.Confinement.Unreadable
		if reading.Ruling != protocol.RulingAllow {
			request.Status, request.Prompt = false, ""
		}
		inspected := make(chan error, 1)
		go func() {
			var err error
			found.Inspection, err = protocol.Inspect.Call(ctx, s.Bus, request)
			inspected <- err
		}()
		var rightsErr error
		found.rights, rightsErr = s.describeRights(ctx, standing)
		done <- errors.Join(<-inspected, readErr, rightsErr)
	}()
	return func() (surroundings, error) {
		err := <-done
		return found, err
	}
}

// describeRights asks the policy about an ordinary edit, command and host, so that
// rules, ceilings and a missing sandbox all show in what the model is told.
func (s *service) describeRights(ctx context.Context, standing protocol.Standing) (prompt.Rights, error) {
	judge := func(tool string, effects events.Effects) (protocol.Verdict, error) {
		return protocol.Judge.Call(ctx, s.Bus, protocol.Case{Standing: standing, Tool: tool, Effects: effects, Trial: true})
	}
	edit, editErr := judge("file_write", events.Effects{Writes: []string{"new-file"}})
	command, commandErr := judge("shell_execute", events.Effects{Command: "./program"})
	host, hostErr := judge("shell_execute", events.Effects{Hosts: []string{"host.invalid"}})
	return prompt.Rights{Rights: standing.Rights, Edit: edit, Command: command, Host: host}, errors.Join(editErr, commandErr, hostErr)
}

// settle completes a turn with its surroundings.
func (d *driver) settle(start *turnStart, found surroundings) error {
	turn := &start.turn
	if turn.Check != nil {
		if found.NoCheck != "" {
			return bus.Invalid("there is no check to judge the work by; give one with --check COMMAND (%s)", found.NoCheck)
		}
		turn.CheckDefinition = found.Check
		if earlier := d.state.Unpassed; earlier.Command != "" && d.state.Check.Digest() == turn.Check.Digest() {
			turn.CheckDefinition = earlier
		}
	} else if shared := d.tree.check(); shared.Command != "" && d.session != d.tree.root {
		found.Check = shared
	}
	turn.Environment = events.Environment{
		Permissions: found.rights.String(), Branch: found.Branch, Check: prompt.Check(found.Check.Command, turn.Check != nil),
	}
	return nil
}
