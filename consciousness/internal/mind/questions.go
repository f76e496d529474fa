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

// Asked is a question that was put to the user.
type Asked struct {
	protocol.Inquiry
	Call string
}

// Slip is a mistake, and what fixed it in its session.
type Slip struct {
	protocol.Trace
	Lesson  string
	Command string
	Symptom string
	Fixed   time.Time
	Worked  string
	// Lingered is set if its turn ended with it unfixed, which makes it a question.
	Lingered bool
}

func (s *Session) inquire(event events.Event, found mistake.Finding) {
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
			s.Asked[at].Open, s.Asked[at].Answer = false, text.OneLine(strings.TrimPrefix(data.Output, protocol.AnswerPrefix), questionLength)
		}
	case events.TurnFinished:
		for i, slip := range s.Slips {
			s.Slips[i].Lingered = slip.Lingered || slip.Fixed.IsZero()
		}
	}
	if made := found.Made; made != nil {
		s.Slips = append(s.Slips, Slip{Trace: protocol.TraceOf(event), Lesson: made.ID, Command: made.Command, Symptom: made.Symptom})
		s.tally(event.Agent, event.Time).Counts[resilient].Chances++
	}
	for _, fixed := range found.Fixed {
		// A fork may mend what its source got wrong, which is not its own slip.
		if at := slices.IndexFunc(s.Slips, func(slip Slip) bool { return slip.Seq == fixed.Seq }); at >= 0 {
			slip := &s.Slips[at]
			slip.Fixed, slip.Worked = event.Time, found.Worked
			s.tally(slip.Agent, slip.Time).Counts[resilient].Times++
		}
	}
	if found.Worked != "" {
		s.noteSuccess(found.Worked, event.Time)
	}
}

// Success is when a command last succeeded in a session. Only a command's sum is
// kept, because there are many.
type Success struct {
	Sum uint32
	At  int64 // in Unix nanoseconds
}

// mostSuccesses bounds a session's, of which the latest are kept.
const mostSuccesses = 64

func (s *Session) noteSuccess(command string, at time.Time) {
	sum := checksum(command)
	s.Successes = slices.DeleteFunc(s.Successes, func(success Success) bool { return success.Sum == sum })
	s.Successes = append(s.Successes[max(0, len(s.Successes)+1-mostSuccesses):], Success{sum, at.UnixNano()})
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
	sessions, unresolved := s.in(workspaces...), map[string]Slip{}
	succeeded := map[command]int64{}
	for _, session := range sessions {
		for _, asked := range session.Asked {
			inquiries = append(inquiries, asked.Inquiry)
		}
		for _, slip := range session.Slips {
			if (slip.Lingered || slip.Fixed.IsZero()) && !slip.Time.Before(unresolved[slip.Lesson].Time) {
				unresolved[slip.Lesson] = slip
				succeeded[command{session.Watch.Project, checksum(slip.Command)}] = 0
			}
		}
	}
	fixes := map[string]Slip{}
	for _, session := range sessions {
		for _, success := range session.Successes {
			key := command{session.Watch.Project, success.Sum}
			if at, wanted := succeeded[key]; wanted {
				succeeded[key] = max(at, success.At)
			}
		}
		for _, slip := range session.Slips {
			if slip.Fixed.After(fixes[slip.Lesson].Fixed) {
				fixes[slip.Lesson] = slip
			}
		}
	}
	for id, slip := range unresolved {
		inquiry := protocol.Inquiry{Trace: slip.Trace, Kind: "failure", Text: slip.question()}
		switch {
		case fixes[id].Fixed.After(slip.Time):
			inquiry.Answer = "`" + fixes[id].Worked + "` succeeded later."
		case succeeded[command{s.Sessions[slip.Session].Watch.Project, checksum(slip.Command)}] > slip.Time.UnixNano():
			inquiry.Answer = "`" + slip.Command + "` succeeded later."
		default:
			inquiry.Open = true
		}
		inquiries = append(inquiries, inquiry)
	}
	slices.SortFunc(inquiries, func(a, b protocol.Inquiry) int { return newestFirst(a.Trace, b.Trace) })
	return inquiries
}

func (s Slip) question() string {
	return mistake.Mistake{Command: s.Command, Symptom: s.Symptom}.String() + ". Why?"
}
