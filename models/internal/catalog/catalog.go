// Package catalog knows the hosted providers' models, so that the first request need not wait for a
// question about them.
package catalog

import (
	_ "embed"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/kamaji/kamaji/models/internal/wire"
)

//go:generate go run ./gen @earendil-works/pi-ai@1.11.0 models.txt

// table has a line for each model. It is searched as text, and only the line that is found is parsed.
//
//go:embed models.txt
var table string

// Date is the day on which the catalog was current.
func Date() string { return table[len("# "):len("# 2006-01-02")] }

// Find returns the traits of a provider's model. It never takes a name for a similar one: the next
// version has another price.
func Find(provider, name string) (wire.Traits, bool) {
	if strings.ContainsAny(name, " \n") {
		return wire.Traits{}, false
	}
	_, rest, found := strings.Cut(table, "\n"+provider+"/"+name+" ")
	if !found && undated(name) != name {
		return Find(provider, undated(name))
	}
	if !found {
		return wire.Traits{}, false
	}
	line, _, _ := strings.Cut(rest, "\n")
	return parse(strings.Fields(line)), true
}

// After returns the rest of each name that starts with a prefix, such as "anthropic/claude-opus-".
func After(prefix string) (rests []string) {
	for _, line := range strings.Split(table, "\n"+prefix)[1:] {
		rest, _, _ := strings.Cut(line, " ")
		rests = append(rests, rest)
	}
	return rests
}

// Maker returns the provider that makes a model which a gateway or a cloud serves, and its own name for
// it. It goes by the name alone, so that a local model costs no search of the catalog.
func Maker(name string) (provider, own string) {
	own, _, _ = strings.Cut(path.Base(name), "@") // Vertex AI adds a version
	if _, rest, onBedrock := strings.Cut(own, "anthropic."); onBedrock {
		own = rest
	}
	switch {
	case strings.HasPrefix(own, "claude-"):
		return "anthropic", own
	case strings.HasPrefix(own, "gemini-"):
		return "gemini", own
	case strings.HasPrefix(own, "gpt-") && !strings.HasPrefix(own, "gpt-oss"), strings.HasPrefix(own, "o3"):
		return "openai", own
	}
	return "", ""
}

// parse reads the fields that follow a name. A test parses every line.
func parse(fields []string) (traits wire.Traits) {
	traits.Window, _ = strconv.Atoi(fields[0])
	traits.MaxOutput, _ = strconv.Atoi(fields[1])
	switch efforts := fields[2]; efforts {
	case "-":
		traits.Lacks = wire.Effort
	case "budget":
		traits.Budgeted = true
	default:
		traits.Efforts = strings.Split(efforts, ",")
	}
	if strings.Contains(fields[3], "images") {
		traits.Lacks |= wire.Images
	}
	if strings.Contains(fields[3], "bare-calls") {
		traits.Lacks |= wire.BareCalls
	}
	traits.Price = parsePrice(fields[4])
	if len(fields) > 5 {
		traits.Price.LongAbove, _ = strconv.Atoi(fields[5])
		traits.Price.Long = parsePrice(fields[6])
	}
	return traits
}

func parsePrice(field string) *wire.Price {
	if field == "-" {
		return nil
	}
	var price wire.Price
	rates := strings.Split(field, ",")
	for i, rate := range []*float64{&price.Input, &price.Output, &price.CacheRead, &price.CacheWrite} {
		*rate, _ = strconv.ParseFloat(rates[i], 64)
	}
	return &price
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
