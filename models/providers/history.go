package providers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/internal/textcall"
	"github.com/kamaji/kamaji/models/internal/wire"
)

// history keeps the last request's messages as they were encoded, so that a step
// costs the same however many came before it.
type history struct {
	dropped unsupported
	runs    []run
	small   bool // the model is small
}

// run is the messages that became one entry.
type run struct {
	first, last *models.Message
	entry       wire.Entry
	carries     wire.Features
}

// encode returns a request's entries, and the features that they carry.
func (h *history) encode(
	ctx context.Context, dialect wire.Dialect, request models.Request, dropped unsupported,
) ([]wire.Entry, wire.Features, error) {
	if h.dropped != dropped {
		h.dropped, h.runs = dropped, nil
	}
	entries, carried := make([]wire.Entry, 0, len(request.Messages)), wire.Features(0)
	for i, rest := 0, request.Messages; len(rest) > 0; i++ {
		length := runLength(rest, dropped.always)
		if i >= len(h.runs) || h.runs[i].first != rest[0] || h.runs[i].last != rest[length-1] {
			task := taskOf(request.Messages[:len(request.Messages)-len(rest)+length])
			next, err := h.encodeRun(ctx, dialect, rest[:length], task, request.Blob)
			if err != nil {
				return nil, 0, err
			}
			h.runs = append(h.runs[:i], next)
		}
		if done := h.runs[i]; len(done.entry.Body) > 0 {
			entries = append(entries, done.entry)
			carried |= done.carries
		}
		rest = rest[length:]
	}
	return entries, carried, nil
}

// runLength joins all that lies between two replies for a model with no tool API,
// because the templates of such models insist that the roles take turns.
func runLength(messages []*models.Message, lacks wire.Features) int {
	length := 1
	joinable := lacks.Has(wire.Tools) && messages[0].Role != models.Assistant
	for joinable && length < len(messages) && messages[length].Role != models.Assistant {
		length++
	}
	return length
}

type loadBlob = func(ctx context.Context, hash string) ([]byte, error)

func (h *history) encodeRun(
	ctx context.Context, dialect wire.Dialect, messages []*models.Message, task string, load loadBlob,
) (run, error) {
	encoded := run{first: messages[0], last: messages[len(messages)-1]}
	var whole wire.Message
	for i, message := range messages {
		lacks := h.dropped.at(message.Seq)
		part := prepare(ctx, *message, lacks, load)
		if lacks.Has(wire.Tools) {
			part.Message = h.asText(part.Message, task)
		}
		if i > 0 {
			part.Text = whole.Text + "\n\n" + part.Text
			part.Pictures = append(whole.Pictures, part.Pictures...)
		}
		whole = part
	}
	if whole.Text == "" && len(whole.Calls) == 0 || ctx.Err() != nil { // an interrupt must not be cached as a lost image
		return encoded, ctx.Err()
	}
	if len(whole.Pictures) > 0 {
		encoded.carries |= wire.Images
	}
	if whole.Opaque != nil {
		encoded.carries |= wire.PastReasoning
	}
	entry, err := dialect.Encode(whole)
	entry.Role = whole.Role
	encoded.entry = entry
	return encoded, err
}

// asText is for a model with no tool API.
func (h *history) asText(message models.Message, task string) models.Message {
	if h.small {
		return textcall.RewriteSmall(message, task)
	}
	message = textcall.Rewrite(message)
	message.Text = cmp.Or(message.Text, "(no text)") // left out, it would put two turns of the user in a row
	return message
}

// taskOf returns the user's latest words.
func taskOf(messages []*models.Message) string {
	for _, message := range slices.Backward(messages) {
		if message.Role == models.User && !message.Notice {
			return message.Text
		}
	}
	return ""
}

// prepare makes a message one that any provider accepts. Only an assistant's can be empty.
func prepare(ctx context.Context, message models.Message, lacks wire.Features, load loadBlob) wire.Message {
	if lacks.Has(wire.PastReasoning) {
		message.Reasoning, message.Opaque = "", nil
	}
	message.Answers.Name = safeToolName(message.Answers.Name)
	message.Calls = slices.Clone(message.Calls)
	for i, call := range message.Calls {
		message.Calls[i].Name, message.Calls[i].ID = safeToolName(call.Name), callID(call.ID, lacks)
	}
	message.Answers.ID = callID(message.Answers.ID, lacks)
	if message.Role != models.Tool {
		message.Answers = events.Call{}
	}
	if strings.TrimSpace(message.Text) == "" {
		message.Text = map[models.Role]string{models.User: "(no text)", models.Tool: "(no output)"}[message.Role]
	}
	var pictures []wire.Picture
	for _, image := range message.Images {
		if data, problem := loadImage(ctx, image, lacks, load); problem == "" {
			pictures = append(pictures, wire.Picture{MediaType: image.MediaType, Data: data})
		} else {
			message.Text += fmt.Sprintf("\n[The image %s (%s, %d bytes) is not shown: %s.]",
				cmp.Or(image.Name, "here"), image.MediaType, image.Blob.Size, problem)
		}
	}
	return wire.Message{Message: message, Pictures: pictures, Lacks: lacks}
}

func callID(id string, lacks wire.Features) string {
	if lacks.Has(wire.AnyCallID) {
		return events.ContentHash([]byte(id))[:9]
	}
	return id
}

func loadImage(ctx context.Context, image events.Image, lacks wire.Features, load loadBlob) (data []byte, problem string) {
	switch {
	case lacks.Has(wire.Images):
		return nil, "this model cannot see it"
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType):
		return nil, "models take only PNG, JPEG, GIF and WebP"
	}
	data, err := load(ctx, image.Blob.Hash)
	if err != nil {
		return nil, "it could not be read from the ledger"
	}
	return data, ""
}

// safeToolName fixes a name that a model invented, for which a provider would reject the whole history.
func safeToolName(name string) string {
	return cmp.Or(text.Head(strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' {
			return r
		}
		return '_'
	}, name), 64), "unnamed")
}
