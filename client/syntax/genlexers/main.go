// Genlexers writes lexers.zip: some of chroma's lexer definitions, and its licence.
// Run `go generate ./client/syntax` after changing the list or upgrading chroma.
package main

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// Where two languages share a file extension, the later one gets it.
const languages = `objective-c bash console c c++ csharp css dart diff docker elixir go groovy haskell html ini java javascript
	json kotlin lua make php protobuf python react ruby rust scala scss sql swift terraform toml typescript vue xml yaml zig`

type definition struct {
	XMLName xml.Name      `xml:"lexer"`
	Config  chroma.Config `xml:"config"`
	States  []state       `xml:"rules>state"` // sorted, unlike chroma.Marshal's, so that each run writes the same bytes
}

type state struct {
	Name  string        `xml:"name,attr"`
	Rules []chroma.Rule `xml:"rule"`
}

func main() {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	module := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/alecthomas/chroma/v2").Output())
	licence := must(os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "COPYING")))
	must(must(archive.Create("COPYING")).Write(licence))
	for name := range strings.FieldsSeq(languages) {
		encoded := must(xml.Marshal(define(lexers.Get(name).(*chroma.RegexLexer))))
		must(must(archive.Create(name + ".xml")).Write(encoded))
	}
	must(0, archive.Close())
	must(0, os.WriteFile("lexers.zip", out.Bytes(), 0o644))
}

func define(lexer *chroma.RegexLexer) definition {
	d := definition{Config: *lexer.Config()}
	// Looking up an alias is fast, and matching file name patterns is not.
	for _, pattern := range d.Config.Filenames {
		if extension, ok := strings.CutPrefix(pattern, "*."); ok && extension == strings.ToLower(extension) {
			d.Config.Aliases = append(d.Config.Aliases, extension)
		}
	}
	d.Config.Filenames, d.Config.Analyse = nil, nil
	rules := lexer.MustRules()
	if d.Config.Name == "JSON" { // it is highlighted a line at a time, so keys occur outside any object
		rules["root"] = slices.Insert(rules["root"], 0, chroma.Rule{Pattern: `"(\\.|[^"\\])*"(?=:)`, Type: chroma.NameTag})
	}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		for i, rule := range rules[name] {
			switch {
			case rule.Type == nil: // every rule must yield a token, or a loop of rules would escape the time limit
				rules[name][i].Type = chroma.Text
			case d.Config.Name == "Go" && strings.HasPrefix(rule.Pattern, "(`)"): // calls Go code, which XML cannot hold
				rules[name][i].Type = chroma.String
			}
		}
		d.States = append(d.States, state{name, rules[name]})
	}
	return d
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
