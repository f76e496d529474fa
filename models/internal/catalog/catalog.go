// Package catalog knows the hosted models that are in common use, so that the
// first request need not wait for a question about them.
package catalog

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kamaji/kamaji/models/internal/wire"
)

// The ways of reasoning other than a list of efforts.
const (
	never    = ""
	byBudget = "budget"
)

// rates are in US dollars per million tokens.
type rates struct{ input, output, cacheRead, cacheWrite float64 }

func (r rates) price() *wire.Price {
	return &wire.Price{Input: r.input, Output: r.output, CacheRead: r.cacheRead, CacheWrite: r.cacheWrite}
}

type row struct {
	name      string
	window    int // for the input
	output    int
	efforts   string
	rates     rates
	longAbove int
	long      rates
}

// Anthropic returns the traits of one of Anthropic's models.
func Anthropic(name string) (wire.Traits, bool) { return find(anthropic, undated(name)) }

// OpenAI returns the traits of one of OpenAI's models.
func OpenAI(name string) (wire.Traits, bool) { return find(openai, undated(name)) }

// find never takes a name for a similar one: the next version has another price.
func find(table []row, name string) (wire.Traits, bool) {
	at := slices.IndexFunc(table, func(r row) bool { return r.name == name })
	if at < 0 {
		return wire.Traits{}, false
	}
	r := table[at]
	traits := wire.Traits{Window: r.window, MaxOutput: r.output, Price: r.rates.price()}
	if r.longAbove > 0 {
		traits.Price.LongAbove, traits.Price.Long = r.longAbove, r.long.price()
	}
	switch r.efforts {
	case never:
		traits.Lacks = wire.Effort
	case byBudget:
		traits.Budgeted = true
	default:
		traits.Efforts = strings.Fields(r.efforts)
	}
	return traits, true
}

// undated takes the date off a snapshot's name. Those from before 2025 keep it,
// because some were priced apart from their model.
func undated(name string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		at := max(len(name)-len(layout), 0)
		if date, err := time.Parse(layout, name[at:]); err == nil && date.Year() >= 2025 {
			return name[:at]
		}
	}
	return name
}

// Patches reports whether a model was trained to edit with apply_patch: OpenAI's from
// GPT-4.1 on. Only the name counts, so it holds behind a gateway too.
func Patches(name string) bool {
	name = strings.ToLower(path.Base(name))
	if strings.Contains(name, "codex") || strings.HasPrefix(name, "o3") || strings.HasPrefix(name, "o4") {
		return true
	}
	_, version, isGPT := strings.Cut(name, "gpt-")
	digits := version[:len(version)-len(strings.TrimLeft(version, "0123456789."))]
	number, _ := strconv.ParseFloat(digits, 64)
	// Azure writes GPT-3.5 as gpt-35.
	return isGPT && (strings.HasPrefix(version, "oss") || number >= 4.1 && number != 35)
}
