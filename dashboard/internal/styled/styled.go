// Package styled lays text out as lines of styled spans. A style is stored apart
// from its text, so nothing that a model writes is read as markup.
package styled

import (
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/text"
)

// Style is one tone, which a theme turns into a colour, and any attributes.
type Style uint16

// The tones.
const (
	Plain Style = iota
	Faint
	Accent
	Good
	Bad
	Warn
	Info
	Keyword
	Literal
	Glow // the first of the gradient's tones

	GlowSteps = 6
	Tones     = Glow + GlowSteps
)

// The attributes.
const (
	Bold Style = 1 << (iota + 8)
	Italic
	Underline
	Strike
	Chosen   // the row or button that Enter would activate
	Inserted // the ground of a line that a diff adds
	Deleted
)

// Tone returns the style without its attributes.
func (s Style) Tone() Style { return s & (Bold - 1) }

func (s Style) withTone(tone Style) Style { return s - s.Tone() | tone }

// Span is text in one style.
type Span struct {
	Text  string
	Style Style
}

// Line is a row of spans. It holds line feeds only until it is wrapped.
type Line []Span

// Of starts a line.
func Of(style Style, content string) Line { return Line(nil).Add(style, content) }

// Add appends text, without its escape sequences and control characters.
func (l Line) Add(style Style, content string) Line {
	if content == "" {
		return l
	}
	return append(l, Span{strings.ReplaceAll(text.Clean(content), "\t", "    "), style})
}

// Join returns the lines end to end, as a new one.
func Join(lines ...Line) Line { return slices.Concat(lines...) }

func (l Line) String() string {
	var out strings.Builder
	for _, span := range l {
		out.WriteString(span.Text)
	}
	return out.String()
}

// Width is the number of columns that the line takes.
func (l Line) Width() (width int) {
	for _, span := range l {
		width += Width(span.Text)
	}
	return width
}

// With returns the line with attributes added to every span.
func (l Line) With(attributes Style) Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].Style |= attributes
	}
	return l
}

// Cut returns as much of the line as fits on one row, marking what is left out.
func (l Line) Cut(width int) Line {
	whole := l.String()
	end, _ := fit(whole, width)
	if end == len(whole) {
		return l
	}
	if width < 1 {
		return nil
	}
	end, _ = fit(whole, width-1)
	return append((&cursor{rest: l}).take(end), Span{"…", Faint})
}

// Pad returns the line cut or filled to exactly a width.
func (l Line) Pad(width int) Line {
	l = l.Cut(width)
	return Join(l, Spaces(width-l.Width()))
}

// Spaces is a blank line of a width.
func Spaces(width int) Line { return Of(Plain, strings.Repeat(" ", max(width, 0))) }

// Spread puts one line at each end of a row. The left one is cut first.
func Spread(left, right Line, width int) Line {
	right = right.Cut(width)
	return Join(left.Cut(width-right.Width()-1).Pad(width-right.Width()), right)
}

// Hang puts first before the first line, and rest before the others.
func Hang(first, rest Line, lines []Line) []Line {
	hung := make([]Line, len(lines))
	for i, line := range lines {
		hung[i] = Join(first, line)
		first = rest
	}
	return hung
}

// Labelled wraps a line after a label, and indents its later rows by the label's width.
func Labelled(label, body Line, width int) []Line {
	return Hang(label, Spaces(label.Width()), Wrap(body, width-label.Width()))
}

// Gradient shades a line from one end to the other, keeping its attributes.
func Gradient(l Line) Line {
	var shaded Line
	total, at := max(l.Width(), 1), 0
	for _, span := range l {
		for rest := span.Text; rest != ""; {
			cluster, width := Cluster(rest)
			shaded = append(shaded, Span{cluster, span.Style.withTone(Glow + Style(min(at*GlowSteps/total, GlowSteps-1)))})
			rest = rest[len(cluster):]
			at += width
		}
	}
	return shaded
}

// Meter draws a fraction between 0 and 1 as a bar.
func Meter(fraction float64, width int, tone Style) Line {
	width = max(width, 0)
	full := min(max(int(fraction*float64(width)+0.5), 0), width)
	return Of(tone, strings.Repeat("━", full)).Add(Faint, strings.Repeat("─", width-full))
}
