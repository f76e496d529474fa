package cluster

import (
	"maps"
	"sync"
	"time"
)

// recent is a map that forgets what has not been used for a while.
type recent[Value comparable] struct {
	life time.Duration

	mu      sync.Mutex
	entries map[string]*entry[Value]
	swept   time.Time
}

type entry[Value any] struct {
	value Value
	used  time.Time
}

func (r *recent[Value]) get(key string) (value Value, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[key]; e != nil {
		e.used = time.Now()
		return e.value, true
	}
	return value, false
}

func (r *recent[Value]) put(key string, value Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.entries == nil {
		r.entries = map[string]*entry[Value]{}
	}
	if now.Sub(r.swept) > r.life {
		maps.DeleteFunc(r.entries, func(_ string, e *entry[Value]) bool { return now.Sub(e.used) > r.life })
		r.swept = now
	}
	r.entries[key] = &entry[Value]{value, now}
}

func (r *recent[Value]) drop(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.entries, key)
}

// dropAll forgets every key that has the value.
func (r *recent[Value]) dropAll(value Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.entries, func(_ string, e *entry[Value]) bool { return e.value == value })
}
