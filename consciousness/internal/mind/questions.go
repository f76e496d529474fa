package mind

import (
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/consciousness/mistake"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const questionLength = 300

type Asked struct {
	protocol.Inquiry
	Call string
}

// MistakeRecord is a mistake, and what fixed it in its session.
type MistakeRecord struct {
	protocol.Trace
	Lesson  string
	Command string
	Symptom string
	Fixed   time.Time
	Worked  string
	// OutlastedTurn is set if its turn ended with it unfixed, which makes it a question.
	OutlastedTurn bool
}

func (s *Session) trackQuestions(event events.Event, found mistake.Finding) {
	switch data := event.Data.(type) {
	case events.ToolStarted:
		if input, asks := protocol.QuestionIn(data); asks {
			s.Asked = append(s.Asked, Asked{Call: data.Call, Inquiry: protocol.Inquiry{
				Trace: protocol.TraceOf(event), Kind: "user", Text: text.OneLine(input.Question, questionLength), Open: true,
			}})
		}
	case events.ToolFinished:
		at := slices.IndexFunc(s.Asked, func(asked Asked) bool { return asked.Call == data.Call })
		if at >= 0 && data.Status == events.StatusOK {
			s.Asked[at].Open = false
			s.Asked[at].Answer = text.OneLine(strings.TrimPrefix(data.Output, protocol.AnswerPrefix), questionLength)
		}
	case events.TurnFinished:
		for i, m := range s.Mistakes {
			s.Mistakes[i].OutlastedTurn = m.OutlastedTurn || m.Fixed.IsZero()
		}
	}
	if made := found.Made; made != nil {
		record := MistakeRecord{Trace: protocol.TraceOf(event), Lesson: made.ID, Command: made.Command, Symptom: made.Symptom}
		s.Mistakes = append(s.Mistakes, record)
		s.tally(event.Agent, event.Time).Counts[resilient].Chances++
	}
	for _, fixed := range found.Fixed {
		// A fork may fix a mistake of its source session, which is not among its own.
		if at := slices.IndexFunc(s.Mistakes, func(m MistakeRecord) bool { return m.Seq == fixed.Seq }); at >= 0 {
			m := &s.Mistakes[at]
			m.Fixed, m.Worked = event.Time, found.Worked
			s.tally(m.Agent, m.Time).Counts[resilient].Times++
		}
	}
	if found.Worked != "" {
		s.noteSuccess(found.Worked, event.Time)
	}
}

// Success is when a command last succeeded in a session. Only a command's checksum is
// kept, because there are many.
type Success struct {
	Checksum uint32
	At       int64 // in Unix nanoseconds
}

// maxSuccesses is how many of a session's latest successes are kept.
const maxSuccesses = 64

func (s *Session) noteSuccess(command string, at time.Time) {
	sum := checksum(command)
	s.Successes = slices.DeleteFunc(s.Successes, func(success Success) bool { return success.Checksum == sum })
	s.Successes = append(s.Successes[max(0, len(s.Successes)+1-maxSuccesses):], Success{sum, at.UnixNano()})
}

// Inquiries lists the questions of some workspaces, or of all for "". A failure is one
// question however often it was met, and is answered once its command succeeds in
// any of the workspace's sessions.
func (s *State) Inquiries(workspaces ...string) []protocol.Inquiry {
	type command struct {
		workspace string
		sum       uint32
	}
	var inquiries []protocol.Inquiry
	sessions := s.sessionsIn(workspaces...)
	unresolved := map[string]MistakeRecord{}
	succeeded := map[command]int64{}
	for _, session := range sessions {
		for _, asked := range session.Asked {
			inquiries = append(inquiries, asked.Inquiry)
		}
		for _, m := range session.Mistakes {
			if (m.OutlastedTurn || m.Fixed.IsZero()) && !m.Time.Before(unresolved[m.Lesson].Time) {
				unresolved[m.Lesson] = m
				succeeded[command{session.Watch.Project, checksum(m.Command)}] = 0
			}
		}
	}
	fixes := map[string]MistakeRecord{}
	for _, session := range sessions {
		for _, success := range session.Successes {
			key := command{session.Watch.Project, success.Checksum}
			if at, wanted := succeeded[key]; wanted {
				succeeded[key] = max(at, success.At)
			}
		}
		for _, m := range session.Mistakes {
			if m.Fixed.After(fixes[m.Lesson].Fixed) {
				fixes[m.Lesson] = m
			}
		}
	}
	for id, m := range unresolved {
		question := mistake.Mistake{Command: m.Command, Symptom: m.Symptom}.String() + ". Why?"
		inquiry := protocol.Inquiry{Trace: m.Trace, Kind: "failure", Text: question}
		switch {
		case fixes[id].Fixed.After(m.Time):
			inquiry.Answer = "`" + fixes[id].Worked + "` succeeded later."
		case succeeded[command{s.Sessions[m.Session].Watch.Project, checksum(m.Command)}] > m.Time.UnixNano():
			inquiry.Answer = "`" + m.Command + "` succeeded later."
		default:
			inquiry.Open = true
		}
		inquiries = append(inquiries, inquiry)
	}
	slices.SortFunc(inquiries, func(a, b protocol.Inquiry) int { return newestFirst(a.Trace, b.Trace) })
	return inquiries
}
