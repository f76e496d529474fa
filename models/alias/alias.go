// Package alias finds the model that another agent's file means, without leaving the provider that the user chose.
package alias

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/models/internal/catalog"
)

// Resolve returns the model that a name such as "sonnet" or "openai/gpt-5" stands for, if the catalog has one with the same
// provider and maker as the current model. Otherwise it returns the current one.
func Resolve(current, wanted string) string {
	wanted, _, _ = strings.Cut(strings.ToLower(wanted), "[") // as in opus[1m]
	prefix := path.Dir(current) + "/"
	provider, maker, _ := strings.Cut(prefix, "/")
	currentMaker, _ := catalog.Maker(current)
	wantedMaker, _ := catalog.Maker(wanted)
	if _, known := catalog.Find(provider, maker+path.Base(wanted)); known && wantedMaker != "" && wantedMaker == currentMaker {
		return prefix + path.Base(wanted)
	}
	for _, family := range []string{"haiku", "sonnet", "opus"} {
		if currentMaker == "anthropic" && strings.Contains(wanted, family) && !strings.Contains(path.Base(current), family) {
			return cmp.Or(newest(prefix+"claude-"+family+"-"), current)
		}
	}
	return current
}

// newest returns the model whose name is a prefix and the highest version.
func newest(prefix string) (name string) {
	var highest []int
	for _, rest := range catalog.After(prefix) {
		var version []int
		for part := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == '-' || r == '.' }) {
			number, err := strconv.Atoi(part)
			if err != nil || number > 99 { // a variant, or a date
				version = nil
				break
			}
			version = append(version, number)
		}
		if slices.Compare(version, highest) > 0 {
			name, highest = prefix+rest, version
		}
	}
	return name
}
