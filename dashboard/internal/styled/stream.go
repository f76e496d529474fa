package styled

import "strings"

// Stream lays out Markdown that is still being written. It caches the blocks that
// can no longer change, so each frame lays out only the last block.
type Stream struct {
	width      int
	finalBytes int    // length of the text whose layout can no longer change
	finalLines int    // lines in that layout
	lines      []Line // the final lines, then the last block's
}

// Lines lays out the text so far, which must only have grown since the last call.
// The result is valid until the next.
func (s *Stream) Lines(markdown string, width int) []Line {
	if width != s.width {
		*s = Stream{width: width}
	}
	s.lines = s.lines[:s.finalLines]
	if cut := s.finalBytes + lastBlock(markdown[s.finalBytes:]); cut > s.finalBytes {
		if done := Markdown(markdown[s.finalBytes:cut], width); len(done) > 0 {
			s.lines = append(append(s.lines, done...), nil)
		}
		s.finalBytes, s.finalLines = cut, len(s.lines)
	}
	s.lines = append(s.lines, Markdown(markdown[s.finalBytes:], width)...)
	return s.lines
}

// lastBlock finds the last unindented line that follows a blank one, outside any code fence.
func lastBlock(markdown string) (start int) {
	at, blank, fence := 0, false, ""
	for line := range strings.Lines(markdown) {
		trimmed := strings.TrimSpace(line)
		if fence == "" && blank && trimmed != "" && line[0] == trimmed[0] {
			start = at
		}
		marks := trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, "`~"))]
		switch {
		case fence == "" && len(marks) >= 3:
			fence = marks
		case fence != "" && marks == trimmed && strings.HasPrefix(marks, fence):
			fence = ""
		}
		at += len(line)
		blank = trimmed == ""
	}
	return start
}
