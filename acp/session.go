package acp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// session is a session that the editor has open.
type session struct {
	agent   *agent
	id      sdk.SessionId
	folder  string // the workspace as the editor names it, which may be through a link
	client  *client.Client
	opened  *client.Session
	ctx     context.Context // ends when it is closed
	stop    context.CancelFunc
	release func()

	loaded chan struct{} // closed once the stored events are folded, or cannot be
	// prompting is held for the whole of a prompt request. The SDK cancels one when the next comes.
	prompting sync.Mutex

	// mu guards the rest. The client's updates take it, so it is never held while a turn is started.
	mu       sync.Mutex
	tree     *display.Tree
	summary  client.Summary // as it was when opened
	isLoaded bool
	lost     error
	warnings []string // for the next prompt to show
	prompt   *prompt  // nil while the editor waits for none
	turn     *client.Turn
	stopping bool        // the turn has been told to
	lastStop events.Stop // of the turn's latest reply
	question *openQuestion
	settings
	messages
	calls
	sentUsage usage
	sentTitle string
}

func newSession(a *agent, c *client.Client, release func(), summary client.Summary, folder string) *session {
	s := &session{
		agent: a, id: sdk.SessionId(summary.ID), folder: folder, client: c, release: release,
		loaded: make(chan struct{}), tree: display.NewTree(summary.ID), summary: summary,
		settings: settings{effort: c.Config.Effort}, calls: calls{sent: map[string]*sentCall{}},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.opened = c.Open(s.ctx, summary, s.receive)
	return s
}

// prepare refuses a new session that needs a login. A recorded one can be read without.
func (s *session) prepare(ctx context.Context, servers []sdk.McpServer) error {
	c := s.client
	listed := s.listModels()
	name := cmp.Or(c.Turn(s.summary, events.GoalAnswer).Settings.Model, s.summary.Model)
	model, err := c.Model(ctx, name)
	if s.summary.Events == 0 && errors.Is(err, client.ErrNeedsLogin) && len(c.Config.Fallback) == 0 {
		return err
	}
	s.addServers(ctx, servers)
	s.warn(c.Config.Notice())
	s.warn(c.Problems(ctx)...)
	awaitModels(listed)
	select {
	case <-s.loaded:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.model = cmp.Or(model.Name, name)
	return s.lost
}

func (s *session) addServers(ctx context.Context, servers []sdk.McpServer) {
	if len(servers) == 0 {
		return
	}
	problems, err := s.client.AddServers(ctx, givenServers(servers))
	if err != nil {
		problems = append(problems, "the editor's MCP servers are skipped: "+err.Error())
	}
	s.warn(problems...)
}

func (s *session) warn(warnings ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, warning := range warnings {
		if warning != "" && !slices.Contains(s.warnings, warning) {
			s.warnings = append(s.warnings, warning)
		}
	}
}

// close ends the turn as a cancellation does, and then frees the session.
func (s *session) close() {
	s.mu.Lock()
	s.lost = notOpen(s.id) // for a prompt that has yet to begin
	turn := s.turn
	s.interrupt()
	s.mu.Unlock()
	s.prompting.Lock()
	defer s.prompting.Unlock()
	if turn != nil {
		<-turn.Done
	}
	s.leave()
}

// leave frees the session, and records nothing more. A turn of another process goes on.
func (s *session) leave() {
	s.mu.Lock()
	turn := s.turn
	s.mu.Unlock()
	if turn != nil && turn.Remote {
		turn.Leave()
		<-turn.Done
	}
	s.release()
	s.stop()
}

// send writes an update at once, so updates keep their order. If that fails, the editor has gone.
func (s *session) send(update sdk.SessionUpdate) {
	s.lastChunk = noChunk
	s.sendAside(update)
}

// sendAside is for an update that is no part of the conversation, and so does not end a message.
func (s *session) sendAside(update sdk.SessionUpdate) {
	if !s.agent.editorGone() {
		_ = s.agent.conn.SessionUpdate(s.ctx, sdk.SessionNotification{SessionId: s.id, Update: update})
	}
}

func (s *session) receive(update client.Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if commit, ok := update.(client.Committed); ok && s.isLoaded {
		s.showCommit(commit)
		return
	}
	s.tree.Update(update)
	switch update := update.(type) {
	case client.Loaded:
		s.markLoaded()
	case client.Live:
		s.showLive(update.Delta)
	case client.Damaged:
		if s.isLoaded {
			s.note(display.DamageNote(update.DamageError))
		}
	case client.Begun:
		if update.Turn.Request.Attach { // any other turn's first commit clears the questions of a dead process
			s.ask()
		}
	case client.Ended:
		s.endTurn(update.Turn)
	case client.Lost:
		s.lost = update.Err
		s.markLoaded()
		s.interrupt()
	}
}

func (s *session) markLoaded() {
	if !s.isLoaded {
		s.isLoaded = true
		close(s.loaded)
	}
}

func (s *session) showCommit(commit client.Committed) {
	for _, event := range commit.Events {
		for _, change := range s.tree.Apply(event) {
			s.showChange(change, event)
		}
		if event.Session == s.tree.Root.ID {
			s.followReply(event)
		}
	}
	s.showCalls()
	s.showDrafts()
	s.showFigures()
	s.showSettings()
	s.ask()
}

// showChange leaves out a child's words, which reach the editor as the result of the call that started it.
func (s *session) showChange(change display.Change, event events.Event) {
	end, ends := event.Data.(events.TurnFinished)
	switch {
	case change.Call != nil:
		s.noteCall(change.Owner, change.Call)
		if change.Step == display.Planned && change.Owner == s.tree.Root {
			s.showPlan()
		}
	case change.Owner != s.tree.Root, s.resendsSoon(event):
	case change.Kind == display.Prompt && s.prompt != nil && !change.Undelivered: // the editor shows what it sent
	case ends && s.prompt != nil && s.stopReason(client.Outcome{TurnFinished: end}) == "": // it is the request's error
	default:
		s.showCalls()
		s.showEntry(change.Entry)
	}
}

// replay sends the whole conversation, with each call as it ended.
func (s *session) replay() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages, s.sentUsage, s.sentTitle = messages{}, usage{}, ""
	clear(s.sent)
	s.replayAgent(s.tree.Root)
	if len(s.tree.Root.Plan) > 0 {
		s.showPlan()
	}
	if root := s.tree.Root; root.Open && s.turn == nil {
		s.note("The last turn has not finished. /resume takes it up.")
	} else if s.question != nil && s.question.typed {
		s.note(questionText(s.question.Question))
	}
	s.showFigures()
}

func (s *session) replayAgent(a *display.Agent) {
	for _, entry := range a.Entries {
		switch {
		case entry.Call != nil:
			s.showCall(s.callOf(a, entry.Call), s.turn != nil || s.summary.Status != client.Interrupted)
			if entry.Call.Child != nil {
				s.replayAgent(entry.Call.Child)
			}
		case a == s.tree.Root && !entry.Withdrawn:
			s.showEntry(entry)
		}
	}
}

func (s *session) showPlan() {
	entries := []sdk.PlanEntry{}
	for _, step := range s.tree.Root.Plan {
		entry := sdk.PlanEntry{Content: text.Clean(step.Text), Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatusPending}
		switch step.State {
		case events.StepDoing:
			entry.Status = sdk.PlanEntryStatusInProgress
		case events.StepDone:
			entry.Status = sdk.PlanEntryStatusCompleted
		}
		entries = append(entries, entry)
	}
	s.sendAside(sdk.UpdatePlan(entries...))
}

type usage struct {
	used, window int
	spend        events.Spend
}

// showFigures sends the use of the window, the cost of the whole tree, and the title, if they have changed.
func (s *session) showFigures() {
	root := s.tree.Root
	if now := (usage{root.Used, root.Window, s.tree.Spend}); now != s.sentUsage && now.window > 0 && now.spend.Steps > 0 {
		s.sentUsage = now
		update := &sdk.SessionUsageUpdate{Used: int64(now.used), Size: int64(now.window)}
		if !now.spend.Unpriced {
			update.Cost = &sdk.Cost{Amount: now.spend.CostUSD, Currency: "USD"}
		}
		s.sendAside(sdk.SessionUpdate{UsageUpdate: update})
	}
	if title := text.OneLine(cmp.Or(s.tree.Title, typedPart(root.Task)), titleLength); title != s.sentTitle {
		s.sentTitle = title
		s.sendAside(sdk.SessionUpdate{SessionInfoUpdate: &sdk.SessionSessionInfoUpdate{Title: sdk.PatchSet(title)}})
	}
}
