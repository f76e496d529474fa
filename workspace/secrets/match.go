package secrets

import "strings"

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
			if anchor := s.secrets[i].anchor; anchor[0] == content[at] && len(anchor) <= len(content)-at && string(content[at:at+len(anchor)]) == anchor {
				return true
			}
		}
	}
	return false
}

// match is a stretch of text to be replaced.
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
			if end := start + len(known.value); strings.HasPrefix(text[start:], known.value) && (end == len(text) || !isWordByte(text[end])) {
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

// Unfinished returns how many bytes at the end of text could be the start of a
// match. A stream holds them back until it knows.
func (s Set) Unfinished(text string) int {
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
