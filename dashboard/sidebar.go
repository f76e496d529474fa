package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// section is a part of the sidebar.
type section struct {
	title string
	lines []styled.Line
	list  bool // it may be shortened to make room
	focus int  // the line that a shortened list starts at
	more  int  // items beyond the lines
}

func (d *dashboard) drawSidebar(c canvas) {
	c, _ = c.columns(-1)
	_, c = c.rows(1)
	sections := slices.DeleteFunc([]section{
		{title: "Model", lines: d.modelFacts(c.width)},
		planSection(d.chat.shown.Plan, c.width),
		{title: "Consciousness", lines: d.mindFacts(c.width), list: true},
		{title: "Team", lines: d.teamFacts(c.width), list: true},
		changedFiles(d.chat.tree.Changed, c.width, c.height),
		{title: "Pools", lines: d.poolFacts(c.width), list: true},
	}, func(s section) bool { return len(s.lines) == 0 })
	for _, s := range shortened(sections, c.height) {
		c.line(0, styled.Of(styled.Accent|styled.Bold, s.title))
		_, c = c.rows(1)
		c.lines(s.lines)
		_, c = c.rows(len(s.lines) + 1)
	}
}

// shortened cuts the longest lists until the sections fit. If that is not enough,
// the last section gives way.
func shortened(sections []section, height int) []section {
	rows, total := make([]int, len(sections)), -1
	for i, s := range sections {
		total += len(s.lines) + 2
		if s.list {
			rows[i] = len(s.lines)
		}
	}
	for ; total > height && slices.Max(rows) > 2; total-- {
		rows[slices.Index(rows, slices.Max(rows))]--
	}
	if total > height && len(sections) > 1 {
		return shortened(sections[:len(sections)-1], height)
	}
	for i, s := range sections {
		if keep := rows[i] - 1; s.list && rows[i] < len(s.lines) {
			from := min(s.focus, len(s.lines)-keep)
			rest := styled.Of(styled.Faint, fmt.Sprintf("… %d more", len(s.lines)-keep+s.more))
			sections[i].lines = append(sections[i].lines[from:from+keep], rest)
		}
	}
	return sections
}

func planSection(plan []events.PlanStep, width int) section {
	next := slices.IndexFunc(plan, func(step events.PlanStep) bool { return step.State != events.StepDone })
	return section{title: "Plan", lines: view.PlanLines(plan, width, false), list: true, focus: max(next, 0)}
}

func fact(name, value string, width int) styled.Line {
	return styled.Spread(styled.Of(styled.Faint, name), styled.Of(styled.Plain, value).Cut(width-len(name)-1), width)
}

func (d *dashboard) modelFacts(width int) []styled.Line {
	_, settings := d.nextTurnSettings()
	provider, model, _ := strings.Cut(d.chat.shown.ModelInUse(settings.Model), "/")
	lines := []styled.Line{fact("Provider", cmp.Or(provider, "none"), width)}
	if model != "" {
		lines = append(lines, fact("Model", model, width))
	}
	if settings.Effort != "" {
		lines = append(lines, fact("Effort", settings.Effort, width))
	}
	if share, ok := d.contextShare(); ok {
		used := view.Tokens(d.chat.shown.Used) + " of " + view.Tokens(d.chat.shown.Window)
		lines = append(lines, fact("Context", used, width), styled.Meter(share, width, contextTone(share, styled.Good)))
	}
	if spend := d.chat.tree.Spend; spend.Tokens() > 0 {
		tokens := view.Tokens(spend.Usage.InputTokens) + " in, " + view.Tokens(spend.Usage.OutputTokens) + " out"
		lines = append(lines, fact("Tokens", tokens, width), fact("Cost", spend.Cost(), width))
	}
	return lines
}

// teamFacts lists the agents at work, if there are children among them.
func (d *dashboard) teamFacts(width int) (lines []styled.Line) {
	for _, agent := range d.chat.tree.Team() {
		if agent.Open {
			lines = append(lines, styled.Join(styled.Spaces(agent.Depth), view.Name(agent.Name)).Add(styled.Faint,
				" "+agent.Doing()).Cut(width))
		}
	}
	if len(lines) < 2 {
		return nil
	}
	return lines
}

// poolFacts counts this tree's calls in each pool of workers.
func (d *dashboard) poolFacts(width int) (lines []styled.Line) {
	pools := map[client.ToolKind]display.Usage{}
	for tool, usage := range d.chat.tree.Tools {
		// A tool that was not listed at start is an MCP server's, and runs as a command does.
		if kind := cmp.Or(d.info.toolKinds[tool], client.KindCommand); d.info.toolKinds != nil && kind != client.KindSelf {
			pools[kind] = display.Usage{Running: pools[kind].Running + usage.Running, Done: pools[kind].Done + usage.Done}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(pools)) {
		activity := fmt.Sprintf("%d done", pools[kind].Done)
		if running := pools[kind].Running; running > 0 {
			activity = fmt.Sprintf("%d busy, %s", running, activity)
		}
		lines = append(lines, fact(string(kind), activity, width))
	}
	return lines
}

// changedFiles lists the newest first, and keeps the end of a long path.
func changedFiles(files []string, width, height int) section {
	s := section{title: "Changed", list: true, more: max(len(files)-height, 0)}
	for _, file := range slices.Backward(files[s.more:]) {
		if len(file) > width {
			file = "…" + text.Tail(file, width-1)
		}
		s.lines = append(s.lines, styled.Of(styled.Plain, file))
	}
	return s
}
