package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/copypath"
)

// relocate turns the paths into each recorded workspace to its stand-in, so that
// a call which names files by absolute paths does not reach the real ones.
func relocate(input json.RawMessage, places map[string]string) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return input
	}
	// A model may escape any character, so a path is searched for only after it is encoded again.
	text, from := encoded(value), slices.SortedFunc(maps.Keys(places), func(a, b string) int { return len(b) - len(a) })
	// Each goes by way of a mark, since one path may hold another.
	for i, path := range from {
		text = copypath.Replace(text, unquoted(path), fmt.Sprintf("\x00%d\x00", i))
	}
	for i, path := range from {
		text = strings.ReplaceAll(text, fmt.Sprintf("\x00%d\x00", i), unquoted(places[path]))
	}
	return json.RawMessage(text)
}

func encoded(value any) string {
	text, _ := json.Marshal(value) // it was decoded from JSON
	return string(text)
}

func unquoted(path string) string {
	quoted := encoded(path)
	return quoted[1 : len(quoted)-1]
}
