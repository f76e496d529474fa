package dashboard

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/internal/text"
)

// maxCopyItems bounds the list of things to copy.
const maxCopyItems = 200

// copy puts source text on the clipboard: through the terminal, which works over
// SSH, and through the desktop's own program, for terminals that refuse.
func (d *dashboard) copy(source string) {
	source = text.Clean(source)
	d.screen.SetClipboard([]byte(source))
	if program := d.clipboardProgram(); program != nil {
		d.working.Go(func() {
			copier := exec.Command(program[0], program[1:]...)
			copier.Stdin = strings.NewReader(source)
			_ = copier.Run() // the terminal has been asked too
		})
	}
	d.statusMessage = styled.Of(styled.Good, "Copied "+display.Count(strings.Count(strings.TrimSuffix(source, "\n"), "\n")+1, "line")+".")
}

func (d *dashboard) clipboardProgram() []string {
	switch getenv := d.Config.Getenv; {
	case d.Screen != nil:
	case getenv("TMUX") != "": // which by default drops a program's request
		return []string{"tmux", "load-buffer", "-w", "-"}
	case getenv("SSH_TTY") != "":
	case runtime.GOOS == "darwin":
		return []string{"pbcopy"}
	case getenv("WAYLAND_DISPLAY") != "":
		return []string{"wl-copy"}
	case getenv("DISPLAY") != "":
		return []string{"xclip", "-selection", "clipboard"}
	}
	return nil
}

// chooseCopy lists the messages, their blocks of code and the commands, newest first.
func (d *dashboard) chooseCopy(string) {
	var items []item
	offer := func(kind, source string) {
		items = append(items, item{
			label: styled.Of(styled.Plain, text.OneLine(source, 200)), aside: kind, detail: source, choose: func() { d.copy(source) },
		})
	}
	for _, entry := range slices.Backward(d.chat.shown.Entries) {
		switch {
		case len(items) >= maxCopyItems:
		case entry.Kind == display.Reply:
			offer("reply", entry.Text)
			for _, code := range styled.CodeBlocks(entry.Text) {
				offer("code", code)
			}
		case entry.Kind == display.Prompt:
			offer("prompt", entry.Text)
		case entry.Kind == display.ToolCall && entry.Call.Plan.Effects.Command != "":
			offer("command", entry.Source())
		}
	}
	p := d.pick(title("copy"), "copy", items)
	p.empty = "There is nothing to copy."
}
