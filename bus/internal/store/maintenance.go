package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/kamaji/kamaji/internal/atomicfile"
)

const (
	tasksDir     = "orders"
	taskSuffix   = ".order"
	failedSuffix = ".failed"
)

// Task is maintenance for the next process that starts a server. It is a file, so it runs even if the
// process that scheduled it is killed.
type Task string

// Schedule asks for a check of every record, and the erasure of each message whose subject is one of
// erase plus one token.
func (s Store) Schedule(erase []string) (Task, error) {
	path := s.path(tasksDir, rand.Text()+taskSuffix)
	return Task(path), s.Explain(atomicfile.Write(path, []byte(strings.Join(erase, "\n"))))
}

// Outcome reports whether the task has run, and its error.
func (o Task) Outcome() (done bool, err error) {
	if _, err := os.Stat(string(o)); !errors.Is(err, fs.ErrNotExist) {
		return err != nil, err
	}
	if _, err := os.Stat(string(o) + failedSuffix); err != nil {
		return true, nil
	}
	reason, _ := os.ReadFile(string(o) + failedSuffix)
	_ = os.Remove(string(o) + failedSuffix)
	return true, errors.New(cmp.Or(string(reason), "the disk is full; free some room and try again"))
}

// HasTasks reports whether any is pending.
func (s Store) HasTasks() bool { return len(s.tasks()) > 0 }

func (s Store) tasks() (tasks []Task) {
	for _, name := range list(s.path(tasksDir)) {
		if strings.HasSuffix(name, taskSuffix) {
			tasks = append(tasks, Task(s.path(tasksDir, name)))
		}
	}
	return tasks
}

func (s Store) runTasks(tasks []Task) error {
	erase := map[string]bool{}
	for _, task := range tasks {
		content, err := os.ReadFile(string(task))
		if err != nil {
			return err
		}
		for subject := range strings.FieldsSeq(string(content)) {
			erase[subject] = true
		}
	}
	return s.repair(erase)
}

// recordOutcome leaves the result for the processes that scheduled the tasks, and returns failure.
func (s Store) recordOutcome(tasks []Task, failure error) error {
	for _, task := range tasks {
		if failure == nil {
			_ = os.Remove(string(task)) // if this fails, the task runs again
			continue
		}
		// A full disk may have no space for the reason, but a rename needs none.
		if os.WriteFile(string(task)+failedSuffix, []byte(s.Explain(failure).Error()), 0o600) == nil {
			_ = os.Remove(string(task))
		} else if os.Rename(string(task), string(task)+failedSuffix) == nil {
			_ = os.Truncate(string(task)+failedSuffix, 0)
		}
	}
	return failure
}
