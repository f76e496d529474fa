// Package memory searches the messages and tool results of recorded sessions.
//
// It keeps no index: each search streams the ledger. So nothing can outlive a
// session that is forgotten, and nothing is added to the cost of a step.
package memory

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace"
)

// ToolName is the tool that searches. Its results are never searched: they only
// repeat other sessions, which may since have been forgotten.
const ToolName = "recall"

const maxLimit = 200

// Query is what to look for, and where.
type Query struct {
	Text      string
	Workspace string // stands for its repository; empty for all
	Limit     int
	// Asker is the session that asks, if one does. Of it, only what compaction has
	// dropped is searched.
	Asker string
	// Withhold, if set, selects results to hide. Whatever that tree's agents wrote afterwards is hidden
	// too, since it may quote them. Paths in a result are relative to folder, which is as in [Hit].
	Withhold func(folder string, effects events.Effects, result events.ToolFinished) bool
}

// Kind tells what a passage is.
type Kind string

// The kinds of passage.
const (
	Prompt  Kind = "prompt"
	Reply   Kind = "reply"
	Result  Kind = "result" // of a tool call
	Summary Kind = "summary"
)

// Hit is a passage that matches.
type Hit struct {
	// Folder is where its session worked, relative to the searched workspace.
	Folder  string    `json:"-"`
	Session string    `json:"session"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Agent   string    `json:"agent"`
	Kind    Kind      `json:"kind"`
	Title   string    `json:"title"`   // of its session
	Excerpt string    `json:"excerpt"` // clean text, on one line
	// Effects are what a result's call touched.
	Effects events.Effects `json:"effects,omitzero"`
	// Approval is the decision that let a result's call run.
	Approval events.PermissionDecided `json:"-"`
}

// Search returns the passages that match best, the best first. It skips
// what follows damage in a session.
func Search(ctx context.Context, from *ledger.Ledger, query Query) ([]Hit, error) {
	terms := termsOf(query.Text)
	if len(terms) == 0 {
		return nil, bus.Invalid("the query has no word to look for")
	}
	list, err := from.Sessions(ctx)
	if err != nil {
		return nil, err
	}
	s := search{
		asker: query.Asker, withhold: query.Withhold, ranking: newRanking(terms),
		sessions: map[string]ledger.Summary{}, running: map[[2]string]events.PermissionDecided{}, exposed: map[string]bool{},
		folders: map[string]string{},
	}
	for _, session := range list {
		if session.ID == query.Asker { // it may work in a private copy of the workspace
			query.Workspace = session.Workspace
		}
	}
	if query.Workspace == "" {
		for _, session := range list {
			s.sessions[session.ID] = session
		}
	} else {
		for _, session := range ledger.Relate(ctx, list, query.Workspace) {
			s.sessions[session.ID] = session.Summary
			s.folders[session.ID] = workspace.Rel(query.Workspace, session.Here)
		}
	}
	if s.kept, err = firstKept(ctx, from, query.Asker); err != nil {
		return nil, err
	}
	wanted := func(session string) bool { _, listed := s.sessions[session]; return listed }
	err = from.Read(ctx, ledger.All().Only(wanted), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			s.take(event)
		}
		return nil
	})
	return s.ranking.best(min(query.Limit, maxLimit)), err
}

// firstKept returns the first event that a session's model still sees.
func firstKept(ctx context.Context, from *ledger.Ledger, session string) (kept uint64, err error) {
	if session == "" {
		return 0, nil
	}
	err = from.Read(ctx, ledger.Session(session), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			if compacted, ok := event.Data.(events.ContextCompacted); ok {
				kept = cmp.Or(compacted.KeptFrom, event.Seq)
			}
		}
		return nil
	})
	return kept, err
}

type search struct {
	asker    string
	kept     uint64
	withhold func(string, events.Effects, events.ToolFinished) bool
	folders  map[string]string                      // by session, as in [Hit]
	sessions map[string]ledger.Summary              // those to search
	running  map[[2]string]events.PermissionDecided // by session and call
	exposed  map[string]bool                        // the trees that have had a withheld result
	ranking  *ranking
}

func (s *search) take(event events.Event) {
	session := s.sessions[event.Session]
	hit := Hit{
		Session: event.Session, Seq: event.Seq, Time: event.Time, Agent: event.Agent,
		Title: session.Title, Folder: s.folders[event.Session],
	}
	var content string
	mayQuote := true
	switch data := event.Data.(type) {
	case events.UserMessage:
		hit.Kind, content = Prompt, data.Text
		mayQuote = session.Parent != nil
	case events.ModelReplied:
		hit.Kind, content = Reply, data.Text
	case events.ContextCompacted:
		hit.Kind, content = Summary, data.Text
	case events.PermissionDecided:
		// A later decision on the same call is about a host that its command wanted.
		if call := [2]string{event.Session, data.Call}; data.Decision != events.Deny && s.running[call].Call == "" {
			s.running[call] = data
		}
	case events.ToolFinished:
		call := [2]string{event.Session, data.Call}
		approval, ran := s.running[call]
		delete(s.running, call)
		if !ran || data.Tool == ToolName {
			return
		}
		if s.withhold != nil && s.withhold(hit.Folder, approval.Effects, data) {
			s.exposed[session.Root] = true
			return
		}
		hit.Effects, hit.Approval = approval.Effects, approval
		hit.Kind, content = Result, strings.Join([]string{data.Title, data.Output, data.Diff}, "\n")
		// A child's report and a page of an earlier output name no file, and an edit holds the model's words.
		mayQuote = len(approval.Effects.Writes) > 0 || len(approval.Effects.Reads) == 0 && approval.Effects.Command == ""
	}
	if event.Session == s.asker && event.Seq >= s.kept || mayQuote && s.exposed[session.Root] {
		return
	}
	for _, passage := range passages(content) {
		s.ranking.add(hit, passage)
	}
}
