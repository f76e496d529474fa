package cluster

import (
	"maps"
	"sync"
	"time"
)

// expiringMap drops entries that have not been used for life.
type expiringMap[Value comparable] struct {
	life time.Duration

	mu      sync.Mutex
	entries map[string]*entry[Value]
	swept   time.Time
}

type entry[Value any] struct {
	value Value
	used  time.Time
}

func (r *expiringMap[Value]) get(key string) (value Value, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[key]; e != nil {
		e.used = time.Now()
		return e.value, true
	}
	return value, false
}

func (r *expiringMap[Value]) put(key string, value Value) {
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

func (r *expiringMap[Value]) drop(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.entries, key)
}

// dropAll forgets every key that has the value.
func (r *expiringMap[Value]) dropAll(value Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.entries, func(_ string, e *entry[Value]) bool { return e.value == value })
}
