package loop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
)

// The types of notification.
const (
	permissionPrompt = "permission_prompt"
	questionPrompt   = "elicitation_dialog"
)

// applyToHooks folds in an event, after the rest of the state has.
func (s *State) applyToHooks(data events.Payload) {
	h := &s.Turn.hooks
	if set, ok := data.(events.HooksSet); ok {
		h.set = set.Hooks
		if h.ran == nil {
			h.ran, h.prompts = map[events.HookStarted]bool{}, map[uint64]string{}
		}
		s.startSession(set.Source)
	}
	if h.ran == nil {
		return
	}
	switch data := data.(type) {
	case events.UserMessage:
		if s.Session.Parent == "" {
			h.prompts[s.Seq] = data.Text
			s.enqueue(h.matching(events.HookStarted{Event: events.UserPromptSubmit, Prompt: s.Seq}, nil, nil))
		}
	case events.PermissionRequested:
		s.enqueue(h.matching(events.HookStarted{Event: events.Notification, Call: data.Call}, []string{permissionPrompt}, nil))
	case events.ToolStarted:
		if _, asks := protocol.QuestionIn(data); asks && len(data.Hosted) > 0 {
			s.enqueue(h.on(events.Notification, questionPrompt))
		}
	case events.ModelReplied:
		clear(h.ran)
		h.stopFeedback, h.stopAccepted, h.keepsContext = nil, false, ""
	case events.SteeringDelivered:
		h.stopFeedback = nil // it was about an answer that is now out of date
	case events.ContextCompacted:
		if data.IsSummary() {
			s.startSession("compact")
		}
	case events.AgentNotified:
		if data.Reason == events.HookNotes && len(h.stopFeedback) > 0 {
			h.stopFeedback = nil
			h.stopBlocks++
		}
	case events.HookStarted:
		if len(h.queue) > 0 && occasionOf(h.queue[0]) == occasionOf(data) {
			h.queue = h.queue[1:]
		}
		h.running, h.ran[occasionOf(data)] = &data, true
	case events.HookFinished:
		s.finishHook(data)
	case events.TurnInterrupted:
		s.dropQueuedHooks()
	case events.TurnFinished:
		s.erasePrompt()
	}
}

func (s *State) enqueue(runs []events.HookStarted) {
	if !s.Turn.Interrupted {
		s.Turn.hooks.queue = append(s.Turn.hooks.queue, runs...)
	}
}

func (s *State) startSession(source string) {
	// A turn that waited in the queue is resumed before its start has been announced.
	pending := slices.ContainsFunc(s.Turn.hooks.queue, func(run events.HookStarted) bool { return run.Event == events.SessionStart })
	if source != "" && s.isConversation() && !pending {
		s.enqueue(s.Turn.hooks.on(events.SessionStart, source))
	}
}

// queueAfterCall queues the hooks that follow a call which ran, and reports whether there are any.
func (s *State) queueAfterCall(call *Call) bool {
	switch call.Result.Status {
	case events.StatusOK:
		s.enqueue(s.Turn.hooks.onCall(events.PostToolUse, call.ID, call.Start.Plan))
	case events.StatusError:
		s.enqueue(s.Turn.hooks.onCall(events.PostToolUseFailure, call.ID, call.Start.Plan))
	}
	return s.Turn.hooks.follow(call.ID)
}

func followsCall(run events.HookStarted) bool {
	return run.Event == events.PostToolUse || run.Event == events.PostToolUseFailure
}

// follow reports whether a finished call still waits for a hook.
func (h *hooks) follow(call string) bool {
	about := func(run events.HookStarted) bool { return run.Call == call && followsCall(run) }
	return h.running != nil && about(*h.running) || slices.ContainsFunc(h.queue, about)
}

// dropQueuedHooks also takes back a prompt that its hooks have not all seen.
func (s *State) dropQueuedHooks() {
	h := &s.Turn.hooks
	for len(h.queue) > 0 {
		run := h.queue[0]
		h.queue = h.queue[1:]
		s.dropPrompt(run.Prompt)
		s.afterHook(run)
	}
}

func (s *State) afterHook(run events.HookStarted) {
	if followsCall(run) && !s.Turn.hooks.follow(run.Call) {
		s.settleCall()
	}
}

func (s *State) finishHook(result events.HookFinished) {
	h := &s.Turn.hooks
	if h.running == nil || h.running.Run != result.Run {
		return
	}
	run := *h.running
	h.running = nil
	changed := s.noteHookChanges(result)
	blocks, reason := result.Decision == events.HookBlocks, cmp.Or(result.Reason, "it gave no reason")
	name := fmt.Sprintf("the %s hook `%s`", run.Event, run.Name)
	switch call := s.Call(run.Call); run.Event {
	case events.PreToolUse:
		call.takeOpinion(name, run.Target, result)
		call.hooks.note(result.Context)
	case events.PostToolUse, events.PostToolUseFailure:
		call.hooks.output = cmp.Or(result.NewOutput, call.hooks.output)
		if blocks {
			call.hooks.note(reason)
		}
		call.hooks.note(result.Context)
		call.hooks.note(changed)
	case events.UserPromptSubmit:
		if !blocks && !result.EndsTurn && !s.Turn.Interrupted {
			s.addHookContext(result.Context)
		} else if s.dropPrompt(run.Prompt) && blocks {
			h.end = events.TurnFinished{Reason: events.ReasonError, Message: name + " blocked the prompt: " + reason}
		}
	case events.SessionStart:
		s.addHookContext(result.Context)
	case events.AgentStop, events.SubagentStop:
		if blocks || result.Context != "" {
			h.stopFeedback = append(h.stopFeedback, strings.TrimSpace(cmp.Or(result.Reason, result.Context, reason)+"\n"+changed))
		}
		h.stopAccepted, result.EndsTurn = h.stopAccepted || result.EndsTurn, false
	case events.PreCompact:
		if blocks {
			h.keepsContext = name + " blocked it: " + reason
		}
	}
	if result.EndsTurn && h.end.Reason == "" {
		h.end = events.TurnFinished{Reason: events.ReasonLimit, Message: strings.TrimSuffix(name+" ended the turn: "+result.Message, ": ")}
	}
	s.afterHook(run)
}

func (s *State) addHookContext(context string) {
	if context != "" {
		s.hookContext = append(s.hookContext, context)
	}
}

// hookContextNotice passes on what hooks have said outside any call.
func (s *State) hookContextNotice() Action {
	return notify(events.HookNotes, "From the user's hooks:\n"+strings.Join(s.hookContext, "\n\n"))
}

func (c *callHooks) note(note string) {
	if line := "\n[From a hook of the user's] " + note; note != "" && !strings.Contains(c.notes, line) {
		c.notes += line
	}
}

// takeOpinion keeps the strictest of the hooks' decisions.
func (c *Call) takeOpinion(name string, target int, result events.HookFinished) {
	h := &c.hooks
	if changed := result.NewCall; changed != nil {
		h.made, h.allows = cmp.Or(h.made, new(c.Call)), nil // what was allowed was another call
		c.Name, c.Input = changed.Name, changed.Input
		h.note("The arguments were changed to " + text.Clip(string(changed.Input), shownLength))
	}
	switch {
	case result.Decision == events.HookBlocks:
		h.blocked = cmp.Or(h.blocked, &protocol.Verdict{
			Action: protocol.ActionDeny, By: events.ByHook, Rule: result.Name,
			Reason: "a hook blocked this call: " + cmp.Or(result.Reason, "it gave no reason"),
		})
	case result.Problem != "":
		h.asks = cmp.Or(h.asks, name+" "+result.Problem)
	case result.Decision == events.HookAsks:
		h.asks = cmp.Or(h.asks, strings.TrimSuffix(name+" asks: "+result.Reason, ": "))
	case result.Decision == events.HookAllows && h.allows == nil:
		h.allows = map[int]string{target: result.Name}
	case result.Decision == events.HookAllows:
		h.allows[target] = result.Name
	}
}

// noteHookChanges treats what a hook is known to have written as the agent's own, and words it for the model.
func (s *State) noteHookChanges(result events.HookFinished) string {
	var known []string
	for _, change := range result.Changes {
		if !change.Inferred && change.Before.Hash != "" && s.Seen[change.Path] == change.Before.Hash {
			s.Seen[change.Path] = change.After.Hash
			delete(s.Turn.read, change.Path)
			known = append(known, change.Path)
		}
	}
	if known == nil {
		return ""
	}
	return "It changed " + text.Clip(strings.Join(known, ", "), shownLength) + ". Read again what you need before you edit it."
}

// dropPrompt keeps a message from the model. It reports whether that is the turn's own prompt, and not steering.
func (s *State) dropPrompt(seq uint64) bool {
	h := &s.Turn.hooks
	if at := slices.IndexFunc(s.inbox, func(message steering) bool { return message.Seq == seq }); at >= 0 {
		s.forgetSaid(s.inbox[at].Text)
		s.inbox = slices.Delete(s.inbox, at, at+1)
		return false
	}
	at := slices.IndexFunc(s.History, func(message *models.Message) bool { return message.Seq == seq })
	if at < 0 || h.erased == seq {
		return false
	}
	s.forgetSaid(s.History[at].Text)
	h.erased = seq
	return true
}

// erasePrompt removes a blocked prompt from the history, with the reads that were to follow it.
func (s *State) erasePrompt() {
	if erased := s.Turn.hooks.erased; erased > 0 {
		s.rewrite(slices.DeleteFunc(slices.Clone(s.History), func(m *models.Message) bool { return m.Seq >= erased && !m.Notice }))
		s.outputs.keepOnly(s.History)
		s.attachments = nil
	}
}

// explainHook accepts a recorded run that does not follow from the state alone.
func (s *rederived) explainHook(data events.Payload, due []Action) error {
	h, fits := &s.Turn.hooks, false
	switch data := data.(type) {
	case events.HookFinished:
		fits = h.running != nil && h.running.Run == data.Run
	case events.HookStarted:
		known := slices.ContainsFunc(h.set, func(hook events.Hook) bool { return hook.ID == data.Hook && hook.Event == events.PreToolUse })
		preparing := len(due) > 0 && due[0] == Action(Prepare{s.Call(data.Call)})
		fits = known && preparing && !h.ran[occasionOf(data)] || s.same(s.EndingHook(), data)
	}
	if !fits {
		return notDue(data, due)
	}
	return nil
}
