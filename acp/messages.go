package acp

import (
	"encoding/base64"
	"strings"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// quietRetryMS is the longest wait for a retry that is not announced in the middle of a reply.
const quietRetryMS = 10_000

type chunkKind int

const (
	noChunk chunkKind = iota
	userChunk
	replyChunk
	thoughtChunk
	noteChunk
)

// messages is what the editor has been sent of the reply that is being written. It cannot take text back. So a
// retry that repeats that text only adds what is new, and one that differs starts again below a note.
type messages struct {
	reply, thought string
	cutOff         bool // they are of an attempt that failed

	lastChunk chunkKind // if the last update was one
	messageID sdk.MessageId
}

func (s *session) showLive(delta client.Delta) {
	switch {
	case !s.isLoaded:
	case delta.Kind == client.DeltaOutput:
		s.showOutputSoon()
	default:
		s.showDrafts()
	}
}

// showDrafts holds back a draft that has overtaken the events before it.
func (s *session) showDrafts() {
	root := s.tree.Root
	for _, draft := range root.Drafts {
		if draft.Seq <= root.Seq {
			s.showText(draft)
		}
	}
}

func (s *session) showEntry(entry *display.Entry) {
	switch entry.Kind {
	case display.Prompt:
		s.showPrompt(entry)
	case display.Reply, display.Thought:
		s.showText(entry)
	default:
		s.note(entry.Text)
	}
}

// showText sends the part of a reply or a thought that the editor lacks.
func (s *session) showText(entry *display.Entry) {
	kind, sent := replyChunk, &s.reply
	if entry.Kind == display.Thought {
		kind, sent = thoughtChunk, &s.thought
	}
	whole := entry.Text
	if !entry.IsDraft() {
		whole = text.Clean(whole)
		defer func() { *sent = "" }()
	}
	whole = strings.TrimLeftFunc(whole, unicode.IsSpace)
	added, continues := strings.CutPrefix(whole, *sent)
	switch {
	case entry.IsDraft() && strings.HasPrefix(*sent, whole):
		return
	case s.cutOff && (!continues || kind == thoughtChunk && added != "" && s.reply != ""):
		s.dropCutOff()
		added = whole
	case continues:
	case kind == thoughtChunk, strings.Contains(*sent, strings.TrimSpace(whole)): // the record is tidier than the stream
		return
	default: // some of the stream was lost, or was not what the model's provider recorded
		s.note("The reply as it was recorded:")
		added = whole
	}
	s.cutOff = s.cutOff && kind == thoughtChunk
	if added != "" {
		s.sendChunk(kind, added == whole, sdk.TextBlock(added))
	}
	*sent = whole
}

// dropCutOff gives up on continuing the text of a failed attempt.
func (s *session) dropCutOff() {
	if !s.cutOff {
		return
	}
	unfinished := s.reply != ""
	s.reply, s.thought, s.cutOff = "", "", false
	if unfinished {
		s.note("The reply above was cut off, and is not part of the conversation.")
	}
}

// resendsSoon reports whether an event is a failure in the middle of a reply, which a retry may yet complete.
func (s *session) resendsSoon(event events.Event) bool {
	failed, _ := event.Data.(events.ModelFailed)
	return s.reply != "" && failed.RetryInMS > 0 && failed.RetryInMS <= quietRetryMS
}

func (s *session) followReply(event events.Event) {
	switch data := event.Data.(type) {
	case events.TurnStarted:
		s.lastStop = ""
	case events.ModelFailed, events.TurnResumed:
		s.cutOff = true
		if !s.resendsSoon(event) {
			s.dropCutOff()
		}
	case events.ModelReplied:
		s.lastStop = data.Stop
		s.dropCutOff()
		s.reply, s.thought = "", ""
	case events.TurnFinished:
		s.reply, s.thought, s.cutOff = "", "", false
	}
}

// note sends a remark of Kamaji's own, as a quotation.
func (s *session) note(remark string) {
	s.dropCutOff()
	s.sendChunk(noteChunk, true, sdk.TextBlock("> "+strings.ReplaceAll(strings.TrimSpace(text.Clean(remark)), "\n", "\n> ")))
}

func (s *session) showPrompt(entry *display.Entry) {
	s.sendChunk(userChunk, true, sdk.TextBlock(text.Clean(typedPart(entry.Text))))
	for _, image := range entry.Images {
		block := sdk.TextBlock(" [the image cannot be read]")
		if data, err := s.client.Blob(s.ctx, image.Blob.Hash); err == nil {
			block = sdk.ImageBlock(base64.StdEncoding.EncodeToString(data), image.MediaType)
		}
		s.sendChunk(userChunk, false, block)
	}
}

// sendChunk sets a message apart with a blank line too, for the editors that ignore its id.
func (s *session) sendChunk(kind chunkKind, begins bool, block sdk.ContentBlock) {
	byAgent := func(kind chunkKind) bool { return kind == replyChunk || kind == noteChunk }
	if begins || kind != s.lastChunk {
		s.messageID = sdk.MessageId(uuid.NewString())
		if block.Text != nil && (kind == s.lastChunk || byAgent(kind) && byAgent(s.lastChunk)) {
			block.Text.Text = "\n\n" + block.Text.Text
		}
	}
	var update sdk.SessionUpdate
	switch kind {
	case userChunk:
		update.UserMessageChunk = &sdk.SessionUpdateUserMessageChunk{Content: block, MessageId: &s.messageID}
	case thoughtChunk:
		update.AgentThoughtChunk = &sdk.SessionUpdateAgentThoughtChunk{Content: block, MessageId: &s.messageID}
	default:
		update.AgentMessageChunk = &sdk.SessionUpdateAgentMessageChunk{Content: block, MessageId: &s.messageID}
	}
	s.send(update)
	s.lastChunk = kind
}
