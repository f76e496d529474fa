package dashboard

import (
	"fmt"

	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// welcome is what an empty conversation shows.
func (d *dashboard) welcome(width int) []styled.Line {
	lines := styled.Wrap(styled.Of(styled.Bold, "Welcome to Kamaji."), width)
	lines = append(lines, styled.Wrap(styled.Of(styled.Faint,
		"Everything done here is recorded: it survives a crash, and can be replayed, forked and undone."), width)...)
	lines = append(lines, nil)
	var offers [][]styled.Line
	offer := func(key, what string) {
		offers = append(offers, []styled.Line{styled.Of(styled.Accent, key), styled.Of(styled.Plain, what)})
	}
	if s := d.info.interrupted; s != nil {
		offer("/resume", fmt.Sprintf("finish “%s”, which was interrupted %s", s.Title, display.Ago(d.now.Sub(s.Updated))))
	}
	if d.info.modelErr != nil {
		lines = append(append(lines, styled.Wrap(styled.Of(styled.Warn, d.info.modelErr.Error()), width)...), nil)
		offer("/login", "pick a provider and paste a key")
		offer("/model", "choose a model")
		if len(d.Demo) > 0 {
			offer("/demo", "watch Kamaji fix a small project, with no model")
		}
	} else {
		offer("Ctrl+P", "every command")
		offer("F6", "run several tasks at once, each in its own copy")
		offer("Ctrl+A", "choose an agent, or mention one: @moe")
		offer("/memory", "reopen an earlier conversation")
	}
	offer("F1", "all the keys")
	return append(lines, styled.Table(offers, width, false)...)
}

func (d *dashboard) runDemo(string) {
	if len(d.Demo) == 0 {
		d.setStatus("The demo cannot be started from here; run `kamaji demo`.")
	} else if err := d.runProgram(d.Demo[0], d.Demo[1:]...); err != nil {
		d.showError(fmt.Errorf("the demo failed (%w); run `kamaji demo` to see why", err))
	}
}
