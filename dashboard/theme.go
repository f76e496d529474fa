package dashboard

import (
	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// theme holds the colours of the terminal's own surface and of a panel on it.
type theme struct{ terminal, panel *surface }

type surface struct {
	tones      [styled.Tones]tcell.Color
	background tcell.Color
	border     tcell.Color
	chosen     tcell.Color // the ground of what is chosen; the default for reverse video
	// The grounds of a diff's added and removed lines. With the default, their text is coloured instead.
	inserted, deleted tcell.Color
}

func newTheme(colors int) theme {
	switch {
	case colors >= 256:
		// The terminal's ground is unknown, so text keeps its colour and the other
		// tones are middling ones that can be read on white and on black.
		terminal := &surface{
			tones: tones(-1, 244, 166, 34, 167, 136, 32, 134, 30, 162, 163, 134, 98, 62, 32), chosen: tcell.PaletteColor(88),
		}
		panel := &surface{
			tones:      tones(253, 246, 208, 114, 203, 221, 75, 176, 80, 205, 206, 177, 141, 111, 81),
			background: tcell.PaletteColor(235), border: tcell.PaletteColor(196), chosen: tcell.PaletteColor(88),
			inserted: tcell.PaletteColor(22), deleted: tcell.PaletteColor(52),
		}
		if colors > 256 { // the palette has no quieter tints
			panel.inserted, panel.deleted = tcell.NewHexColor(0x1c3d24), tcell.NewHexColor(0x4a2226)
		}
		return theme{terminal, panel}
	case colors >= 8:
		few := &surface{tones: tones(-1, -1, 1, 2, 1, 3, 6, 5, 2, 1, 5, 5, 4, 4, 6)}
		return theme{few, few}
	}
	return theme{&surface{}, &surface{}}
}

// tones takes palette numbers in the order of the tones, with -1 for the default.
func tones(numbers ...int) (colors [styled.Tones]tcell.Color) {
	for i, number := range numbers {
		if number >= 0 {
			colors[i] = tcell.PaletteColor(number)
		}
	}
	return colors
}

func (s *surface) style(style styled.Style) tcell.Style {
	color, ground := s.tones[style.Tone()], s.background
	if style&(styled.Inserted|styled.Deleted) != 0 {
		tone, tint := styled.Good, s.inserted
		if style&styled.Deleted != 0 {
			tone, tint = styled.Bad, s.deleted
		}
		switch {
		case tint == tcell.ColorDefault:
			color = s.tones[tone]
		case style.Tone() == styled.Faint: // the usual grey is too dark on a tint
			color, ground = tcell.PaletteColor(250), tint
		default:
			ground = tint
		}
	}
	drawn := tcell.StyleDefault.Foreground(color).Background(ground).
		Dim(style.Tone() == styled.Faint && color == tcell.ColorDefault).
		Bold(style&styled.Bold != 0).Italic(style&styled.Italic != 0).
		Underline(style&styled.Underline != 0).StrikeThrough(style&styled.Strike != 0)
	switch {
	case style&styled.Chosen == 0:
		return drawn
	case s.chosen == tcell.ColorDefault:
		return drawn.Foreground(tcell.ColorDefault).Dim(false).Reverse(true)
	}
	return drawn.Foreground(tcell.PaletteColor(231)).Background(s.chosen)
}
