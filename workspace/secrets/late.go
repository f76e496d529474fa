package secrets

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Late holds the keys that a process learns of after its sets were made, such as a token from a command.
type Late struct {
	mu   sync.Mutex
	keys atomic.Pointer[[]lateKey]
}

type lateKey struct{ name, value string }

// Add has every set that follows l mask a key from now on.
func (l *Late) Add(name, value string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var keys []lateKey
	if known := l.keys.Load(); known != nil {
		keys = slices.Clip(*known)
	}
	if added := (lateKey{name, value}); !slices.Contains(keys, added) {
		l.keys.Store(new(append(keys, added)))
	}
}

// merged is a set together with the late keys of one moment.
type merged struct {
	Set
	from *[]lateKey
}

// Following returns the set together with all that is ever added to late.
func (s Set) Following(late *Late) Set {
	s.late = late
	return s.indexed()
}

// current returns the set with the late keys so far.
func (s Set) current() Set {
	if s.late == nil {
		return s
	}
	keys := s.late.keys.Load()
	if keys == nil {
		return s
	}
	if last := s.merged.Load(); last != nil && last.from == keys {
		return last.Set
	}
	whole := Set{keyNames: s.keyNames, keys: slices.Clone(s.keys), secrets: slices.Clone(s.secrets)}
	for _, key := range *keys {
		whole.addKey(key.name, key.value)
	}
	whole = whole.indexed()
	s.merged.Store(&merged{whole, keys})
	return whole
}
