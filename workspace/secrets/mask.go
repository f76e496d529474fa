package secrets

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// MaskPrefix starts the text that stands in for a secret.
const MaskPrefix = "[masked:"

// Mask replaces each secret with a mark that names its variable.
func (s Set) Mask(text string) string {
	var masked strings.Builder
	done := 0
	for found, ok := s.find(text, 0); ok; found, ok = s.find(text, done) {
		masked.WriteString(text[done:found.start])
		masked.WriteString(found.mask)
		done = found.end
	}
	if done == 0 {
		return text
	}
	masked.WriteString(text[done:])
	return masked.String()
}

// MaskJSON masks inside the strings of valid JSON, which stays valid. It reports
// whether it changed anything.
func (s Set) MaskJSON(encoded []byte) ([]byte, bool) {
	if s.index == nil || !s.index.escaped && !s.hasAnchor(encoded) {
		return encoded, false
	}
	var masked []byte
	done := 0
	for start, end := nextString(encoded, 0); start >= 0; start, end = nextString(encoded, end) {
		literal := encoded[start:end]
		var text string
		if bytes.IndexByte(literal, '\\') < 0 && !s.hasAnchor(literal) || json.Unmarshal(literal, &text) != nil {
			continue
		}
		if replaced := s.Mask(text); replaced != text {
			literal, _ = json.Marshal(replaced) // a string always encodes
			masked, done = append(append(masked, encoded[done:start]...), literal...), end
		}
	}
	if done == 0 {
		return encoded, false
	}
	return append(masked, encoded[done:]...), true
}

// nextString returns where the next string is in JSON, with its quotes. start is -1 if there is none.
func nextString(encoded []byte, from int) (start, end int) {
	offset := bytes.IndexByte(encoded[from:], '"')
	for end = from + offset + 1; offset >= 0 && end < len(encoded); end++ {
		switch encoded[end] {
		case '\\':
			end++
		case '"':
			return from + offset, end + 1
		}
	}
	return -1, 0
}

// Unmask puts the values back. Only a hash can tell whether that gives the original.
func (s Set) Unmask(text string) string {
	for _, known := range s.secrets {
		if known.placement != inAnyURL {
			text = strings.ReplaceAll(text, known.mask, known.value)
		}
	}
	return text
}

// HasMask reports whether text holds a mark that Mask could have put there, in this
// process or in one with other variables. Text about masks, such as [masked:NAME], is none.
func (s Set) HasMask(text string) bool {
	for _, rest := range strings.Split(text, MaskPrefix)[1:] {
		label, _, closed := strings.Cut(rest, "]")
		name, _, _ := strings.Cut(label, "#")
		if !closed || strings.ContainsAny(label, " \n") {
			continue
		}
		holdsURL := slices.ContainsFunc(wordsOf(name), func(word string) bool { return word == "URL" || word == "URI" || word == "PROXY" })
		if holdsURL || isSecretName(name) || slices.ContainsFunc(s.secrets, func(known secret) bool { return known.mask == MaskPrefix+label+"]" }) {
			return true
		}
	}
	return false
}
