package ignore

import "strings"

// pattern is one line of an ignore file. It matches bytes, as git does, in time
// that is at worst the product of the two lengths.
type pattern struct {
	segments   []segment
	anchored   bool // it matches the path from its file's folder, and not just a name
	folderOnly bool
	negated    bool
}

// segment matches one name of a path or, if deep, any number of them.
type segment struct {
	deep  bool
	steps []step
}

// step matches one byte in its set or, if star, any run of bytes.
type step struct {
	star bool
	set  byteSet
}

type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b>>6]&(1<<(b&63)) != 0 }

func (s *byteSet) add(first, last byte, fold bool) {
	for b := int(first); b <= int(last); b++ {
		s[b>>6] |= 1 << (b & 63)
		if lower := b | 0x20; fold && 'a' <= lower && lower <= 'z' {
			s[b>>6] |= 1 << ((b ^ 0x20) & 63)
		}
	}
}

func (s *byteSet) invert() {
	for i := range s {
		s[i] = ^s[i]
	}
}

// parseLine reports false for a line that can match nothing.
func parseLine(line string, fold bool) (p pattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	line, p.negated = strings.CutPrefix(trimSpaces(line), "!")
	line, p.folderOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.segments, ok = compile(strings.TrimPrefix(line, "/"), fold)
	return p, ok && line != ""
}

// trimSpaces drops the spaces at the end that no backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

func compile(glob string, fold bool) (segments []segment, ok bool) {
	var steps []step
	for glob != "" {
		var next step
		char := glob[0]
		glob = glob[1:]
		switch char {
		case '*':
			next.star = true
		case '?':
			next.set.invert()
		case '[':
			if next.set, glob, ok = parseClass(glob, fold); !ok {
				return nil, false
			}
		case '\\':
			if glob == "" {
				return nil, false
			}
			char, glob = glob[0], glob[1:]
			fallthrough
		default:
			next.set.add(char, char, fold)
		}
		if char == '/' {
			segments = append(segments, newSegment(steps))
			steps = nil
		} else {
			steps = append(steps, next)
		}
	}
	last := newSegment(steps)
	if last.deep { // "a/**" matches what is in a, and not a itself
		segments = append(segments, segment{steps: steps})
	}
	return append(segments, last), true
}

func newSegment(steps []step) segment {
	deep := len(steps) > 1
	for _, s := range steps {
		deep = deep && s.star
	}
	return segment{deep: deep, steps: steps}
}

// parseClass reads what follows a "[".
func parseClass(glob string, fold bool) (set byteSet, rest string, ok bool) {
	negated := strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "^")
	if negated {
		glob = glob[1:]
	}
	previous := -1 // the byte that a range would start from
	for i := 0; i < len(glob); i++ {
		char := glob[i]
		if char == ']' && i > 0 {
			if negated {
				set.invert()
			}
			return set, glob[i+1:], true
		}
		if name, isNamed := className(glob[i:]); isNamed {
			ranges := namedRanges[name]
			if ranges == "" {
				break
			}
			for ; ranges != ""; ranges = ranges[2:] {
				set.add(ranges[0], ranges[1], fold)
			}
			i += len(name) + len("[::]") - 1
			previous = -1
			continue
		}
		isRange := char == '-' && previous >= 0 && i+1 < len(glob) && glob[i+1] != ']'
		if isRange {
			i++
		}
		if glob[i] == '\\' {
			i++
			if i == len(glob) {
				break
			}
		}
		if isRange {
			set.add(byte(previous), glob[i], fold)
			previous = -1
		} else {
			set.add(glob[i], glob[i], fold)
			previous = int(glob[i])
		}
	}
	return set, "", false
}

// className finds the name in a leading "[:name:]".
func className(glob string) (string, bool) {
	rest, opens := strings.CutPrefix(glob, "[:")
	inner, _, closes := strings.Cut(rest, "]")
	name, named := strings.CutSuffix(inner, ":")
	return name, opens && closes && named
}

// namedRanges has each POSIX class as pairs of first and last bytes.
var namedRanges = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
	"punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

func (p *pattern) matches(path, name string) bool {
	last := &p.segments[len(p.segments)-1]
	if !last.deep && !last.matches(name) {
		return false
	}
	return !p.anchored || matchPath(p.segments, path)
}

// matchPath backtracks only to the latest deep segment, which can match whatever an earlier one could.
func matchPath(segments []segment, path string) bool {
	next, retry, retryPath := 0, -1, ""
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch {
		case next < len(segments) && segments[next].deep:
			next++
			retry, retryPath = next, path
		case next < len(segments) && segments[next].matches(name):
			next, path = next+1, rest
		case retry < 0:
			return false
		default:
			_, retryPath, _ = strings.Cut(retryPath, "/")
			next, path = retry, retryPath
		}
	}
	for next < len(segments) && segments[next].deep {
		next++
	}
	return next == len(segments)
}

// matches backtracks as matchPath does, over bytes and stars.
func (s *segment) matches(name string) bool {
	steps := s.steps
	// Most patterns end in a fixed suffix, so the end is the quickest test.
	for ; len(steps) > 0 && !steps[len(steps)-1].star; steps, name = steps[:len(steps)-1], name[:len(name)-1] {
		if name == "" || !steps[len(steps)-1].set.has(name[len(name)-1]) {
			return false
		}
	}
	next, retry, retryAt := 0, -1, 0
	for at := 0; at < len(name); {
		switch {
		case next < len(steps) && steps[next].star:
			next++
			retry, retryAt = next, at
		case next < len(steps) && steps[next].set.has(name[at]):
			next, at = next+1, at+1
		case retry < 0:
			return false
		default:
			retryAt++
			next, at = retry, retryAt
		}
	}
	for next < len(steps) && steps[next].star {
		next++
	}
	return next == len(steps)
}
