package secrets

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// MaskPrefix starts the text that replaces a secret.
const MaskPrefix = "[masked:"

// Mask replaces each secret with a mark that names its variable.
func (s Set) Mask(text string) string {
	s = s.current()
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
	s = s.current()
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
			masked = append(append(masked, encoded[done:start]...), literal...)
			done = end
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
	for _, known := range s.current().secrets {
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
		words := splitWords(name)
		holdsURL := slices.Contains(words, "URL") || slices.Contains(words, "URI") || slices.Contains(words, "PROXY")
		isKnown := slices.ContainsFunc(s.secrets, func(known secret) bool { return known.mask == MaskPrefix+label+"]" })
		if holdsURL || isSecretName(name) || isKnown {
			return true
		}
	}
	return false
}

const (
	minAnchor = 2
	schemeEnd = "://"
	// nameSeparators are what may stand between a name and its value, in shells, JSON, YAML and tables.
	nameSeparators = " \t=:,>|-\"'`\\"
	maxSeparators  = 48
	maxUserInfo    = 512
)

// index finds all anchors in one pass, so that many secrets cost what one does.
type index struct {
	pairs   [1 << 10]uint64 // a bit for the first two bytes of each anchor
	longest int             // the most text that a match takes
	escaped bool            // JSON may spell some anchor in another way
}

func newIndex(secrets []secret) *index {
	if len(secrets) == 0 {
		return nil
	}
	made := &index{longest: maxUserInfo}
	for _, known := range secrets {
		pair := uint16(known.anchor[0])<<8 | uint16(known.anchor[1])
		made.pairs[pair/64] |= 1 << (pair % 64)
		made.longest = max(made.longest, len(known.anchor)+maxSeparators+len(known.value))
		made.escaped = made.escaped || strings.ContainsFunc(known.anchor, func(r rune) bool {
			return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r)
		})
	}
	return made
}

// nextCandidate returns the next position at which an anchor may start, or -1.
func nextCandidate[Text string | []byte](in *index, text Text, from int) int {
	if in == nil {
		return -1
	}
	for at := from; at+1 < len(text); at++ {
		if pair := uint16(text[at])<<8 | uint16(text[at+1]); in.pairs[pair/64]&(1<<(pair%64)) != 0 {
			return at
		}
	}
	return -1
}

// hasAnchor reports whether content could hold a secret.
func (s Set) hasAnchor(content []byte) bool {
	for at := nextCandidate(s.index, content, 0); at >= 0; at = nextCandidate(s.index, content, at+1) {
		for i := range s.secrets {
			anchor := s.secrets[i].anchor
			if anchor[0] == content[at] && len(anchor) <= len(content)-at && string(content[at:at+len(anchor)]) == anchor {
				return true
			}
		}
	}
	return false
}

type match struct {
	start, end int
	mask       string
}

// find returns the first match whose anchor starts at or after a position.
func (s Set) find(text string, from int) (match, bool) {
	for at := nextCandidate(s.index, text, from); at >= 0; at = nextCandidate(s.index, text, at+1) {
		for i := range s.secrets {
			if known := &s.secrets[i]; known.anchor[0] == text[at] && strings.HasPrefix(text[at:], known.anchor) {
				if found, ok := s.matchAt(known, text, at); ok {
					return found, true
				}
			}
		}
	}
	return match{}, false
}

func (s Set) matchAt(known *secret, text string, at int) (match, bool) {
	after := at + len(known.anchor)
	switch known.placement {
	case afterName:
		if at > 0 && isWordByte(text[at-1]) && !strings.HasSuffix(text[:at], `\n`) {
			return match{}, false
		}
		for start := after + 1; start <= after+leadingSeparators(text[after:]); start++ {
			end := start + len(known.value)
			if strings.HasPrefix(text[start:], known.value) && (end == len(text) || !isWordByte(text[end])) {
				return match{start, end, known.mask}, true
			}
		}
		return match{}, false
	case inOwnURL:
		return match{after - 1 - len(known.value), after - 1, known.mask}, true
	case inAnyURL:
		return s.matchUserInfo(known.mask, text, after)
	}
	return match{at, after, known.mask}, true
}

// matchUserInfo finds a password or a token in a URL that no variable holds, such as
// a git remote. Examples and placeholders in source code stay readable.
func (s Set) matchUserInfo(mask, text string, start int) (match, bool) {
	end := start + userInfoLength(text[start:])
	if end == len(text) || text[end] != '@' {
		return match{}, false
	}
	user, credential, _ := strings.Cut(text[start:end], ":")
	found := match{end - len(credential), end, mask}
	if isToken := len(user) >= minToken && looksRandom(user); isToken && (credential == "" || credential == "x-oauth-basic") {
		credential, found = user, match{start, start + len(user), mask}
	}
	if isOrdinary(credential) || credential[0] == '$' || !strings.ContainsAny(credential, "0123456789") && !looksRandom(credential) {
		return match{}, false
	}
	for _, known := range s.secrets {
		if known.value == credential {
			found.mask = known.mask
		}
	}
	return found, true
}

func userInfoLength(text string) int {
	length := 0
	for length < min(len(text), maxUserInfo) && (isWordByte(text[length]) || strings.IndexByte(":-.~%!$&*+=^", text[length]) >= 0) {
		length++
	}
	return length
}

func leadingSeparators(text string) int {
	text = text[:min(len(text), maxSeparators)]
	return len(text) - len(strings.TrimLeft(text, nameSeparators))
}

func isWordByte(c byte) bool { return classOf(c) <= digit || c == '_' }

// Unfinished returns how many bytes at the end of text could start a match. A stream buffers them until more arrives.
func (s Set) Unfinished(text string) int {
	s = s.current()
	if s.index == nil {
		return 0
	}
	tail := text[max(len(text)-s.index.longest, 0):]
	for at := 0; at < len(tail); at++ {
		at = nextCandidate(s.index, tail, at)
		if at < 0 {
			at = len(tail) - 1 // one byte is no pair, and may yet start an anchor
		}
		for i := range s.secrets {
			if s.secrets[i].mayStartWith(tail[at:]) {
				return len(tail) - at
			}
		}
	}
	return 0
}

func (known *secret) mayStartWith(text string) bool {
	rest, anchored := strings.CutPrefix(text, known.anchor)
	switch {
	case !anchored:
		// Holding back every last colon would spoil a program's prompts.
		return strings.HasPrefix(known.anchor, text) && known.placement != inAnyURL
	case known.placement == afterName:
		for start := range leadingSeparators(rest) + 1 {
			if strings.HasPrefix(known.value, rest[start:]) {
				return true
			}
		}
	case known.placement == inAnyURL:
		_, port, _ := strings.Cut(rest, ":")
		return userInfoLength(rest) == len(rest) && (!isNumber(port) || len(port) == 1)
	}
	return false
}
