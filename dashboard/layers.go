package dashboard

import (
	"slices"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/internal/text"
)

// layer is a view that has the keys while it is on top.
type layer interface {
	draw(canvas)
	bindings() []binding
}

// What a layer may also take.
type (
	// textInput gets the keys that are not bound, and pastes.
	textInput interface {
		typed(*tcell.EventKey)
		pasted(string)
	}
	scrollable interface{ wheel(rows int) }
	clickable  interface{ click(x, y int) }
	// releaser has something to stop when it is closed.
	releaser interface{ release() }
)

func (d *dashboard) push(l layer) { d.layers = append(d.layers, l) }

// close takes a layer away, if it is still there.
func (d *dashboard) close(l layer) {
	d.layers = slices.DeleteFunc(d.layers, func(other layer) bool { return other == l })
	if r, ok := l.(releaser); ok {
		r.release()
	}
}

func (d *dashboard) closeAll() {
	for len(d.layers) > 0 {
		d.close(d.topLayer())
	}
}

// topLayer is the layer that has the keys unless a dialog does.
func (d *dashboard) topLayer() layer {
	if len(d.layers) > 0 {
		return d.layers[len(d.layers)-1]
	}
	return mainView{d}
}

func (d *dashboard) top() layer {
	if d.dialog != nil {
		return d.dialog
	}
	return d.topLayer()
}

func (d *dashboard) captureKey(event *tcell.EventKey) *tcell.EventKey {
	d.statusMessage = nil
	key, top, behind := keyName(event), d.top(), d.screen.unread.Add(-1) > 0
	switch {
	case d.dialog != nil:
		d.dialog.take(event)
	case press(top.bindings(), key), press(d.alwaysBound(), key), !holdsText(top) && d.shortcut(key):
	default:
		if t, ok := top.(textInput); ok {
			t.typed(event)
			d.screen.skip = behind && event.Key() == tcell.KeyRune
		}
	}
	return nil
}

// holdsText reports whether a shortcut would throw away what has been typed. Ctrl+A and its like then edit it.
func holdsText(l layer) bool {
	p, ok := l.(*prompt)
	return ok && p.field.GetTextLength() > 0
}

// PasteHandler implements [tview.Primitive].
func (d *dashboard) PasteHandler() func(string, func(tview.Primitive)) {
	return func(pasted string, _ func(tview.Primitive)) {
		if d.dialog != nil {
			d.dialog.pasted(text.Clean(pasted))
		} else if t, ok := d.top().(textInput); ok {
			t.pasted(text.Clean(pasted))
		}
	}
}

func (d *dashboard) captureMouse(event *tcell.EventMouse, action tview.MouseAction) (*tcell.EventMouse, tview.MouseAction) {
	scrolls, _ := d.top().(scrollable)
	clicks, _ := d.top().(clickable)
	switch {
	case action == tview.MouseScrollUp && scrolls != nil:
		scrolls.wheel(-wheelRows)
	case action == tview.MouseScrollDown && scrolls != nil:
		scrolls.wheel(wheelRows)
	case action == tview.MouseLeftDown && clicks != nil:
		clicks.click(event.Position())
	default:
		return event, tview.MouseConsumed
	}
	return nil, action
}
