package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
)

// UsageTable returns a heading, a row for each group, and the total.
func UsageTable(usage client.Usage, by []client.UsageGroup) [][]string {
	var heading []string
	for _, group := range by {
		heading = append(heading, strings.ToUpper(string(group)))
	}
	table := [][]string{append(heading, "REQUESTS", "INPUT", "CACHE HITS", "CACHE WRITES", "OUTPUT", "COST")}
	*usage.Total.Field(by[0]) = "total"
	for _, row := range slices.Concat(usage.Rows, []client.UsageRow{usage.Total}) {
		var cells []string
		for _, group := range by {
			cells = append(cells, *row.Field(group))
		}
		about := ""
		if row.Estimated {
			about = "~"
		}
		hits := fmt.Sprintf("%s (%s)", Number(row.CacheReadTokens), Percent(row.CacheReadTokens, row.InputTokens))
		table = append(table, append(cells, Number(row.Requests), about+Number(row.InputTokens), hits, Number(row.CacheWriteTokens),
			about+Number(row.OutputTokens), row.Cost()))
	}
	return table
}

// UsageCaveats lists what the figures leave out.
func UsageCaveats(usage client.Usage) (caveats []string) {
	if unpriced := usage.Total.UnpricedRequests; unpriced > 0 {
		caveats = append(caveats, "no price was known for "+Count(unpriced, "request")+"; set one for later requests under [prices]")
	}
	if len(usage.Damaged) > 0 {
		caveats = append(caveats, "damage to "+Count(len(usage.Damaged), "session")+" may hide some requests; `kamaji verify` says more")
	}
	return caveats
}
