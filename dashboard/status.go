package dashboard

import (
	"cmp"
	"fmt"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/internal/text"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// status is the row under the composer. When it is too long, the model's name gives way.
func (d *dashboard) status(width int) styled.Line {
	_, settings := d.nextTurnSettings()
	profile := d.profileInForce()
	var next styled.Line
	if settings.Rights.Profile != profile && d.chat.profileChosen {
		next = styled.Of(styled.Warn, settings.Rights.Profile+" from the next turn")
	}
	var planning styled.Line
	if d.chat.plansFirst() {
		planning = styled.Of(styled.Warn, "plan first")
	}
	left := dotted(styled.Of(styled.Info, profile), planning, d.sandboxState(profile), next)
	if branch := d.branch(); branch != "" {
		left = dotted(left, styled.Of(styled.Plain, text.OneLine(branch, 200)).Cut(width/4))
	}
	if settings.Effort != "" {
		left = dotted(left, styled.Of(styled.Faint, settings.Effort+" effort"))
	}
	left = dotted(left, styled.Of(styled.Faint, cmp.Or(d.chat.shown.ModelInUse(settings.Model), "no model")))
	var facts []styled.Line
	if share, ok := d.contextShare(); ok {
		facts = append(facts, styled.Of(contextTone(share, styled.Faint), fmt.Sprintf("%.0f%% context", 100*share)))
	}
	if spend := d.chat.tree.Spend; spend.Tokens() > 0 {
		priced := !spend.Unpriced || spend.CostUSD > 0
		if !priced || width >= wideTerminal {
			facts = append(facts, styled.Of(styled.Faint, view.Tokens(spend.Tokens())+" tokens"))
		}
		if priced {
			facts = append(facts, styled.Of(styled.Faint, spend.Cost()))
		}
	}
	if changed := len(d.chat.tree.Changed); changed > 0 {
		facts = append(facts, styled.Of(styled.Faint, display.Count(changed, "file")))
	}
	return styled.Spread(left, styled.Join(styled.Spaces(1), dotted(facts...)), width)
}

// dotted joins the parts that are not empty.
func dotted(parts ...styled.Line) (line styled.Line) {
	for _, part := range parts {
		if len(line) > 0 && len(part) > 0 {
			line = line.Add(styled.Faint, " · ")
		}
		line = append(line, part...)
	}
	return line
}

func (d *dashboard) contextShare() (share float64, known bool) {
	agent := d.chat.shown
	return float64(agent.Used) / float64(max(agent.Window, 1)), agent.Used > 0 && agent.Window > 0
}

func contextTone(share float64, calm styled.Style) styled.Style {
	if share >= 0.75 {
		return styled.Warn
	}
	return calm
}
