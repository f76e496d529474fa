package events

func init() {
	register[LessonLearned]()
	register[LessonsRecalled]()
	register[LessonDeleted]()
}

// LessonLearned is what a fixed failure teaches. It is in one commit with the
// result that showed the fix to work.
type LessonLearned struct {
	// Lesson is the same whenever one command fails in one way in one workspace.
	Lesson string `json:"lesson"`
	Text   string `json:"text"`
	// The evidence: the failed command, the output line that says why, what was changed or run next, and the command
	// that worked.
	Failed  string   `json:"failed"`
	Symptom string   `json:"symptom,omitempty"`
	Changed []string `json:"changed,omitempty"`
	Ran     []string `json:"ran,omitempty"`
	Worked  string   `json:"worked"`
	// FailedAt and WorkedAt are the sequence numbers of the two results.
	FailedAt uint64 `json:"failed_at"`
	WorkedAt uint64 `json:"worked_at"`
	// Task is the start of what the agent had been asked to do.
	Task string `json:"task,omitempty"`
}

// LessonNotes is the reason of the [AgentNotified] that gives lessons.
const LessonNotes = "lessons"

// LessonsRecalled names the lessons that the next [AgentNotified] gives.
type LessonsRecalled struct {
	Lessons []RecalledLesson `json:"lessons"`
}

// RecalledLesson is a lesson, and the command that it says works.
type RecalledLesson struct {
	Lesson string `json:"lesson"`
	Worked string `json:"worked"`
}

// LessonDeleted records that the user never wants a lesson given again.
type LessonDeleted struct {
	Lesson string `json:"lesson"`
}

func (LessonLearned) EventType() Type   { return "lesson.learned" }
func (LessonsRecalled) EventType() Type { return "lessons.recalled" }
func (LessonDeleted) EventType() Type   { return "lesson.deleted" }
