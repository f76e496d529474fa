package metrics

import (
	"slices"
	"sync"
	"unicode/utf8"
)

const (
	other   = "other"   // replaces the values past a label's limit
	unknown = "unknown" // replaces a value that this process does not know

	maxModels     = 32
	maxTools      = 128
	maxNameLength = 128
)

// names bounds a label whose values come from users and models: the first that
// are seen keep their name for the life of the process.
type names struct {
	limit int

	mu   sync.Mutex
	kept map[string]bool
}

func newNames(limit int) *names { return &names{limit: limit, kept: map[string]bool{}} }

// label returns the value to count a name under, and whether it is newly kept.
func (n *names) label(name string) (label string, isNew bool) {
	switch {
	case name == "":
		name = unknown
	case len(name) > maxNameLength || !utf8.ValidString(name): // the client panics on invalid UTF-8
		name = other
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.kept[name] && len(n.kept) >= n.limit {
		name = other
	}
	isNew = !n.kept[name]
	n.kept[name] = true
	return name, isNew
}

// oneOf bounds a label whose values are fixed.
func oneOf[S ~string](value S, known []S) string {
	if slices.Contains(known, value) {
		return string(value)
	}
	return other
}
