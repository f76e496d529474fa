package dashboard

import (
	"slices"
	"sync/atomic"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// frame is a screen that is drawn off to the side. tview clears the screen for
// every frame, and tcell would then send every character to the terminal again;
// through a frame it sends only those that changed.
type frame struct {
	tcell.Screen
	cells         []cell
	width, height int
	// skip is set when the next key has already come, and its frame will do for both.
	skip   bool
	unread atomic.Int32 // keys that have been polled and not yet handled

	pasting  bool // PollEvent's alone
	returned bool
}

type cell struct {
	cluster string
	style   tcell.Style
	wide    bool
}

// Init has been done by whoever could report its failure.
func (*frame) Init() error { return nil }

func (f *frame) Clear() {
	f.width, f.height = f.Size()
	f.cells = slices.Grow(f.cells[:0], f.width*f.height)[:f.width*f.height]
	for i := range f.cells {
		f.cells[i] = cell{cluster: " "}
	}
}

func (f *frame) SetContent(x, y int, primary rune, combining []rune, style tcell.Style) {
	if primary == ' ' && len(combining) == 0 {
		f.Put(x, y, " ", style)
		return
	}
	f.Put(x, y, string(primary)+string(combining), style)
}

// Put drops a character of no width, which could be one that a terminal acts on.
func (f *frame) Put(x, y int, content string, style tcell.Style) (rest string, width int) {
	cluster, width := styled.Cluster(content)
	if at := y*f.width + x; width > 0 && x >= 0 && y >= 0 && x+width <= f.width && y < f.height {
		if x > 0 && f.cells[at-1].wide { // half a character cannot be shown
			f.cells[at-1].cluster, f.cells[at-1].wide = " ", false
		}
		f.cells[at] = cell{cluster, style, width > 1}
		for covered := 1; covered < width; covered++ {
			f.cells[at+covered] = cell{" ", style, false}
		}
	}
	return content[len(cluster):], width
}

// dimAll greys what has been drawn, for a panel to stand out against.
func (f *frame) dimAll(faint tcell.Style) {
	for i := range f.cells {
		f.cells[i].style = faint
	}
}

func (f *frame) Show() {
	if f.skip {
		f.skip = false
		return
	}
	for at, drawn := range f.cells {
		f.Screen.Put(at%f.width, at/f.width, drawn.cluster, drawn.style)
	}
	f.Screen.Show()
}

// PollEvent turns the line feeds in a paste into returns, the only line end that
// tview keeps.
func (f *frame) PollEvent() tcell.Event {
	event := f.Screen.PollEvent()
	switch event := event.(type) {
	case *tcell.EventPaste:
		f.pasting = event.Start()
	case *tcell.EventKey:
		if !f.pasting {
			f.unread.Add(1)
		}
		afterReturn := f.returned
		f.returned = f.pasting && event.Key() == tcell.KeyEnter
		if f.pasting && event.Key() == tcell.KeyCtrlJ && !afterReturn {
			return tcell.NewEventKey(tcell.KeyEnter, 0, tcell.ModNone)
		}
	}
	return event
}
