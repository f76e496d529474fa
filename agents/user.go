package agents

import (
	"context"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// maxAttachments bounds the files that one message attaches.
const maxAttachments = 50

// findAttachments asks a worker, which has the files, what a typed text names with @.
func (d *driver) findAttachments(ctx context.Context, access protocol.Access, typed string) ([]events.Attachment, error) {
	if !strings.Contains(typed, "@") {
		return nil, nil
	}
	found, err := protocol.Inspect.Call(ctx, d.Bus, protocol.InspectRequest{Access: access, Attach: typed})
	if len(found.Attachments) > maxAttachments {
		return nil, bus.Invalid("the message attaches more than %d files with @; name their folder, or leave out the @", maxAttachments)
	}
	return found.Attachments, err
}

// asSteering completes a message that comes during a turn. If its files cannot be attached, the agent still has their names.
func (d *driver) asSteering(ctx context.Context, message events.UserMessage) events.UserMessage {
	message.Steering = true
	message.Attachments, _ = d.findAttachments(ctx, d.access(), attachable(message, message.Text))
	return message
}
