package providers

import (
	"encoding/json"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/models/internal/wire"
)

const (
	cacheVersion = 1
	cacheLife    = 24 * time.Hour
)

// traitsCache holds what servers reported about their models. If its file cannot be read or written, the
// server is just asked again.
type traitsCache struct {
	path string

	mu     sync.Mutex
	latest map[string]cacheEntry
}

type cacheEntry struct {
	Traits wire.Traits `json:"traits"`
	Time   time.Time   `json:"time"`
}

type cacheFile struct {
	Version int                   `json:"version"`
	Answers map[string]cacheEntry `json:"answers"`
}

// get returns the last answer, if any. Only one that is stored can be fresh.
func (c *traitsCache) get(key string, stored bool) (traits *wire.Traits, fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, found := c.latest[key]
	if !found && stored {
		last, found = c.read()[key]
	}
	if !found {
		return nil, false
	}
	return &last.Traits, stored && time.Since(last.Time).Abs() < cacheLife
}

func (c *traitsCache) put(key string, traits wire.Traits, store bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		c.latest = map[string]cacheEntry{}
	}
	c.latest[key] = cacheEntry{Traits: traits, Time: time.Now()}
	if !store {
		return
	}
	file := cacheFile{Version: cacheVersion, Answers: map[string]cacheEntry{}}
	maps.Copy(file.Answers, c.read())
	file.Answers[key] = c.latest[key]
	if content, err := json.Marshal(file); err == nil {
		_ = atomicfile.WriteCache(c.path, content)
	}
}

func (c *traitsCache) read() map[string]cacheEntry {
	var file cacheFile
	if content, err := os.ReadFile(c.path); err != nil || json.Unmarshal(content, &file) != nil || file.Version != cacheVersion {
		return nil
	}
	return file.Answers
}
