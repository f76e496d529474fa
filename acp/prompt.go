package acp

import (
	"cmp"
	"context"
	"errors"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/rule"
)

// prompt is a request of the editor's that waits for a turn to end.
type prompt struct {
	response sdk.PromptResponse
	err      error
	done     chan struct{}
}

func (a *agent) Prompt(ctx context.Context, request sdk.PromptRequest) (sdk.PromptResponse, error) {
	s, err := a.find(request.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	s.prompting.Lock()
	defer s.prompting.Unlock()
	response, err := s.run(ctx, request.Prompt)
	context.AfterFunc(ctx, s.showCommands) // the turn may have written one, or started the server that has it
	if ctx.Err() != nil {                  // the protocol wants this, however the turn ended
		response.StopReason, err = sdk.StopReasonCancelled, nil
	}
	return response, coded(err)
}

// Cancel is for a turn that waits for a typed answer. The SDK itself cancels the context of a prompt request.
func (a *agent) Cancel(_ context.Context, notice sdk.CancelNotification) error {
	if s, _ := a.find(notice.SessionId); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.interrupt()
	}
	return nil
}

func (s *session) interrupt() {
	s.stopping = true
	if s.turn != nil {
		s.turn.Interrupt()
	}
	s.withdraw()
}

func (s *session) run(ctx context.Context, blocks []sdk.ContentBlock) (sdk.PromptResponse, error) {
	message, err := s.readPrompt(ctx, blocks)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	p, err := s.joinTurn(ctx, message)
	if p == nil && err == nil {
		p, err = s.startTurn(ctx, message)
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.prompt = nil
		return sdk.PromptResponse{}, err
	}
	select {
	case <-p.done:
		return p.response, p.err
	case <-ctx.Done():
	}
	if s.agent.editorGone() { // the turn is left to be resumed
		return sdk.PromptResponse{}, ctx.Err()
	}
	s.mu.Lock()
	s.interrupt()
	s.mu.Unlock()
	select {
	case <-p.done:
		return p.response, p.err
	case <-s.ctx.Done():
		return sdk.PromptResponse{}, ctx.Err()
	}
}

// beginPrompt needs the lock.
func (s *session) beginPrompt() *prompt {
	s.prompt, s.lastChunk = &prompt{done: make(chan struct{})}, noChunk
	for _, warning := range s.warnings {
		s.note(warning)
	}
	s.warnings = nil
	return s.prompt
}

func (s *session) startTurn(ctx context.Context, message message) (*prompt, error) {
	request, err := s.request(ctx, message)
	s.mu.Lock()
	if err = cmp.Or(s.lost, ctx.Err(), err); err != nil {
		s.mu.Unlock()
		return nil, err
	}
	p := s.beginPrompt()
	s.stopping = false
	s.mu.Unlock()

	turn := s.opened.Start(s.ctx, request)
	s.mu.Lock()
	if s.prompt == p || s.tree.Turn == turn { // or else it has ended already
		s.turn = turn
	}
	stopping, profile := s.stopping, s.profile // either may have changed while it was starting
	s.mu.Unlock()
	if stopping {
		turn.Interrupt()
	} else if profile != "" && rule.Tightens(request.Settings.Rights.Profile, profile) {
		if _, err := s.client.Tighten(ctx, string(s.id), profile, turn); err != nil {
			turn.Interrupt()
		}
	}
	return p, nil
}

// joinTurn gives a message to a turn that has outlasted its request, to wait for a typed answer.
// It returns nil once there is no such turn.
func (s *session) joinTurn(ctx context.Context, message message) (*prompt, error) {
	s.mu.Lock()
	if s.turn == nil {
		s.mu.Unlock()
		return nil, nil
	}
	p, question := s.beginPrompt(), s.question
	s.ask()
	s.mu.Unlock()
	switch {
	case question != nil && len(message.images) > 0:
		return nil, invalid("the agent waits for an answer, which can only be text; send the image afterwards")
	case question != nil:
		return p, s.answer(ctx, question.Question, client.Answer{Decision: events.Allow, Text: message.whole()})
	}
	select { // it was cancelled, or answered elsewhere, so the message is for the turn after it
	case <-ctx.Done():
		return p, nil
	case <-p.done:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		return nil, invalid("the agent has asked another question meanwhile; answer it, and then send this again")
	}
	return nil, nil
}

func (s *session) endTurn(turn *client.Turn) {
	s.withdraw()
	s.turn = nil
	outcome, err := turn.Outcome, cmp.Or(s.lost, turn.Err)
	used := outcome.Spend.Usage
	response := sdk.PromptResponse{StopReason: s.stopReason(outcome), Usage: &sdk.Usage{
		InputTokens: int64(used.InputTokens), OutputTokens: int64(used.OutputTokens), TotalTokens: int64(outcome.Spend.Tokens()),
		CachedReadTokens: new(int64(used.CacheReadTokens)), CachedWriteTokens: new(int64(used.CacheWriteTokens)),
		ThoughtTokens: new(int64(used.ReasoningTokens)),
	}}
	switch {
	case response.StopReason == sdk.StopReasonCancelled, s.stopping && s.lost == nil:
		response.StopReason, err = sdk.StopReasonCancelled, nil
	case err == nil && response.StopReason == "":
		err = errors.New(outcome.Message)
	}
	s.showSettings()
	s.endPrompt(response, err)
}

func (s *session) endPrompt(response sdk.PromptResponse, err error) {
	if s.prompt != nil {
		s.prompt.response, s.prompt.err = response, err
		close(s.prompt.done)
		s.prompt = nil
	}
}

// stopReason is empty for a failure, which the protocol reports as an error.
func (s *session) stopReason(end client.Outcome) sdk.StopReason {
	tokens := s.tree.Root.Settings.Limits.Tokens
	switch {
	case end.Reason == events.ReasonDone:
		return sdk.StopReasonEndTurn
	case end.Reason == events.ReasonCancelled:
		return sdk.StopReasonCancelled
	case end.Reason == events.ReasonLimit && (s.lastStop == events.StopLength || tokens > 0 && end.Spend.Tokens() >= tokens):
		return sdk.StopReasonMaxTokens
	case end.Reason == events.ReasonLimit:
		return sdk.StopReasonMaxTurnRequests
	case end.Reason == events.ReasonError && s.lastStop == events.StopRefusal:
		return sdk.StopReasonRefusal
	}
	return ""
}
