package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestUsageCountsEachRequestOnce(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.play(func(prompt string) []events.ModelReplied {
		if prompt == "lead" {
			return []events.ModelReplied{scripted.Use("task", `{"agent":"moe","prompt":"look"}`), scripted.Say("ok")}
		}
		return []events.ModelReplied{scripted.Say("ok")}
	})
	u.Put(filepath.Join(u.Home, "config.toml"), "[prices.'openai/scripted']\ninput = 1000\noutput = 1000")
	u.do("run", "lead")
	u.do("compact")
	u.Put("exported", u.do("export", "last"))
	u.do("import", "exported")
	u.do("fork", "last")
	u.do("run", "--continue", "--model", "openai/other", "more")

	var rows []client.UsageRow
	for line := range strings.Lines(u.do("usage", "--json", "--since", "yesterday", "--by", "model,persona")) {
		var row client.UsageRow
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	if len(rows) != 3 || rows[0].Requests != 1 || rows[0].CostUSD != nil ||
		rows[1].Requests != 3 || *rows[1].CostUSD <= 0 || rows[2].Persona != "moe" || rows[2].Requests != 1 {
		t.Errorf("%+v", rows)
	}
	u.expect(u.start("usage"), 0, u.Workspace, "unknown", "over $", "no price was known for 1 request")
	u.expect(u.start("usage", "--until", "2d"), 0, "No model request")
	u.expect(u.start("usage", "--by", "colour"), exitUsage, "choose from day")
	u.expect(u.start("usage", "--since", "soon"), exitUsage, "give a day")
	u.expect(u.start("context"), 0, "openai/other", "Summary", "summarised 4 messages")
}

func TestUntilIncludesItsLocalDay(t *testing.T) {
	zone := time.FixedZone("east", 9*3600)
	query, err := usageQuery(nil, "2026-03-01", "today", time.Date(2026, 3, 1, 1, 0, 0, 0, zone))
	if err != nil || query.Before.Sub(query.Since) != 24*time.Hour || !query.Since.Equal(time.Date(2026, 3, 1, 0, 0, 0, 0, zone)) {
		t.Errorf("%+v, %v", query, err)
	}
}
