package mind

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	maxRecalled  = 3
	promptLength = 8 << 10 // how much of a prompt is matched

	commonWords = " the and for with that this from into then than are was were has have had not but all any can you your its" +
		" our out off use run make add fix get set new now again also just please should would could need want what when where" +
		" which why how does code file change work there them they some more only other about after before "
)

// Topic holds the keywords that a prompt is matched against, between spaces.
type Topic struct {
	Subject string // of the lesson's commands and files
	Task    string // of the prompt under which it was learned
}

// commonInCommands are in too many commands and paths to say what a lesson is about.
var commonInCommands = strings.Fields("src lib bin cmd com org github internal main index tail head grep cat echo bash txt json dev null")

func topicOf(lesson events.LessonLearned) Topic {
	subject := slices.Concat([]string{lesson.Failed, lesson.Worked}, lesson.Ran)
	if len(lesson.Changed) > 0 && len(lesson.Ran) == 0 {
		subject = lesson.Changed // an edit is made once: running the command again needs no note of it
	}
	common := func(word string) bool { return slices.Contains(commonInCommands, word) }
	subject = slices.DeleteFunc(keywords(strings.Join(subject, " ")), common)
	return Topic{Subject: strings.Join(subject, " "), Task: strings.Join(keywords(lesson.Task), " ")}
}

// match counts the keywords that a prompt shares with a topic. A lesson is relevant to
// a prompt that names its subject, or that asks for much the same as its task did.
func (t Topic) match(prompt []string) (shared int, relevant bool) {
	subject, task := strings.Fields(t.Subject), strings.Fields(t.Task)
	inSubject, inTask := 0, 0
	for _, word := range prompt {
		ofSubject, ofTask := slices.Contains(subject, word), slices.Contains(task, word)
		if ofSubject {
			inSubject++
		}
		if ofTask {
			inTask++
		}
		if ofSubject || ofTask {
			shared++
		}
	}
	// One word in common is chance, unless the prompt has few.
	namesSubject := inSubject >= 2 || inSubject == 1 && (len(prompt) <= 4 || 3*shared >= len(prompt))
	sameTask := inTask >= 2 && 3*inTask >= len(prompt)+len(task)
	return shared, namesSubject || sameTask
}

// Recall picks the lessons for a cue: those of its mistakes, and those that share the most
// words with its prompt. others are further workspaces whose lessons apply.
func (s *State) Recall(cue protocol.Cue, others ...string) []protocol.Lesson {
	type match struct {
		protocol.Lesson
		shared int
	}
	var matches []match
	prompt := keywords(text.Head(cue.Prompt, promptLength))
	for _, e := range s.entries(append(others, cue.Workspace)...) {
		if e.Retired != "" || slices.Contains(cue.Known, e.ID) {
			continue
		}
		shared, relevant := e.topic.match(prompt)
		if relevant || slices.Contains(cue.Mistakes, e.ID) {
			matches = append(matches, match{e.Lesson, shared})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(b.shared, a.shared), cmp.Compare(b.Recurrences, a.Recurrences))
	})
	var lessons []protocol.Lesson
	for _, m := range matches[:min(len(matches), maxRecalled)] {
		lessons = append(lessons, m.Lesson)
	}
	return lessons
}

// keywords returns the distinctive words of a text, sorted and without duplicates.
func keywords(words string) []string {
	var found []string
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(words), separates) {
		stem := word
		if len(word) > 3 {
			stem = strings.TrimSuffix(word, "s")
		}
		if len(word) >= 3 && !strings.Contains(commonWords, " "+word+" ") && !strings.Contains(commonWords, " "+stem+" ") {
			found = append(found, stem)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
