package mind

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/consciousness/mistake"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	// A lesson is retired when its mistake was made in spite of it this often, and
	// more often than it helped,
	maxFailures = 3
	// or when it was given this often and never helped.
	maxUnused = 10

	lessonLength = 1000 // more than this build writes; an import may hold anything
)

// Learned is one occasion on which a lesson was learned.
type Learned struct {
	protocol.Trace
	Lesson string
	Text   string
	Worked string
	Fix    uint32 // a checksum of what was done
	Topic
	Defect string // why it is not to be given, if it is not
}

// Given is a lesson that a session got as a note, and what followed.
type Given struct {
	events.RecalledLesson
	At       time.Time
	Followed bool // the command that it names succeeded
	Recurred bool
}

func (s *Session) trackLessons(event events.Event, found mistake.Finding) {
	switch data := event.Data.(type) {
	case events.LessonLearned:
		fix := strings.Join(slices.Concat([]string{data.Worked}, data.Changed, data.Ran), " ")
		s.Learned = append(s.Learned, Learned{
			Trace: protocol.TraceOf(event), Lesson: data.Lesson, Text: text.OneLine(data.Text, lessonLength), Worked: data.Worked,
			Fix: checksum(fix), Topic: topicOf(data), Defect: mistake.Defect(data),
		})
	case events.LessonsRecalled:
		for _, lesson := range data.Lessons {
			if !slices.ContainsFunc(s.Given, func(given Given) bool { return given.Lesson == lesson.Lesson }) {
				s.Given = append(s.Given, Given{RecalledLesson: lesson, At: event.Time})
			}
		}
	case events.LessonDeleted:
		s.Deleted = append(s.Deleted, data.Lesson)
	}
	for i := range s.Given {
		given := &s.Given[i]
		given.Followed = given.Followed || found.Worked == given.Worked
		given.Recurred = given.Recurred || found.Made != nil && found.Made.ID == given.Lesson
	}
}

// entry is a lesson across all sessions.
type entry struct {
	protocol.Lesson
	topic Topic
	first time.Time // when it was first learned
	fix   uint32
	since time.Time // when its current fix was first learned
}

// Lessons lists those of some workspaces, or of all for "", except the deleted ones.
func (s *State) Lessons(workspaces ...string) []protocol.Lesson {
	var lessons []protocol.Lesson
	for _, e := range s.entries(workspaces...) {
		lessons = append(lessons, e.Lesson)
	}
	return lessons
}

func (s *State) entries(workspaces ...string) []*entry {
	sessions := s.sessionsIn(workspaces...)
	byID := s.latestVersions(sessions)
	for _, session := range sessions {
		for _, m := range session.Mistakes {
			if e := byID[m.Lesson]; e != nil && m.Time.After(e.first) {
				e.Recurrences++
			}
		}
		for _, given := range session.Given {
			if e := byID[given.Lesson]; e != nil && given.At.After(e.since) {
				e.count(given)
			}
		}
	}
	var entries []*entry
	for _, e := range byID {
		switch {
		case e.Failed >= maxFailures && e.Failed > e.Helped:
			e.Retired = fmt.Sprintf("the mistake was made in %d sessions that had the note", e.Failed)
		case e.Given >= maxUnused && e.Helped == 0:
			e.Retired = fmt.Sprintf("it helped in none of %d sessions", e.Given)
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return newestFirst(a.Trace, b.Trace) })
	return entries
}

// latestVersions keeps the latest wording of each lesson. A new fix resets its statistics.
func (s *State) latestVersions(sessions []*Session) map[string]*entry {
	var versions []*Learned
	for _, session := range sessions {
		for i := range session.Learned {
			versions = append(versions, &session.Learned[i])
		}
	}
	slices.SortFunc(versions, func(a, b *Learned) int { return newestFirst(b.Trace, a.Trace) })
	byID := map[string]*entry{}
	for _, learned := range versions {
		e := byID[learned.Lesson]
		if e == nil {
			e = &entry{first: learned.Time}
			byID[learned.Lesson] = e
		}
		if e.since.IsZero() || e.fix != learned.Fix {
			e.since, e.fix = learned.Time, learned.Fix
		}
		e.topic = learned.Topic
		e.Lesson = protocol.Lesson{
			Trace: learned.Trace, ID: learned.Lesson, Workspace: s.Sessions[learned.Session].Watch.Project,
			Text: learned.Text, Worked: learned.Worked, Retired: learned.Defect,
		}
	}
	for _, session := range sessions {
		for _, id := range session.Deleted {
			delete(byID, id)
		}
	}
	return byID
}

func (e *entry) count(given Given) {
	e.Given++
	switch {
	case given.Recurred:
		e.Failed++
	case given.Followed:
		e.Helped++
	}
}

// SessionsWithLessons returns the workspace of each session that has had a lesson.
func (s *State) SessionsWithLessons() map[string]string {
	workspaces := map[string]string{}
	for _, session := range s.Sessions {
		if len(session.Learned) > 0 {
			workspaces[session.ID] = session.Watch.Project
		}
	}
	return workspaces
}
