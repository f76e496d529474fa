package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the generated part of docs/commands.md")

const (
	referencePath = "../../docs/commands.md"
	referenceMark = "<!-- The rest is generated: go test ./cmd/kamaji -run Reference -rewrite -->\n"
)

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	stored, err := os.ReadFile(referencePath)
	must(t, err)
	written, _, _ := strings.Cut(string(stored), referenceMark)
	current := written + referenceMark + reference(newRoot())
	if *rewrite {
		must(t, os.WriteFile(referencePath, []byte(current), 0o644))
	} else if string(stored) != current {
		t.Error("docs/commands.md is out of date; run: go test ./cmd/kamaji -run Reference -rewrite")
	}
}

func reference(root *cobra.Command) string {
	var out strings.Builder
	run, _, _ := root.Find([]string{"run"})
	out.WriteString("\n## The flags of a turn\n\n`kamaji` and each command below that says so take " +
		"these.\n\n| Flag | Meaning |\n|---|---|\n")
	var shared []string
	run.Flags().VisitAll(func(f *pflag.Flag) {
		if !slices.Contains([]string{"json", "image", "result", "output-schema"}, f.Name) {
			shared = append(shared, f.Name)
			fmt.Fprintf(&out, "| `--%s` | %s |\n", f.Name, cell(f.Usage))
		}
	})
	for _, group := range root.Groups() {
		fmt.Fprintf(&out, "\n## %s\n\n| Command | Does | Flags |\n|---|---|---|\n", group.ID)
		for _, command := range root.Commands() {
			if command.GroupID == group.ID {
				describe(&out, command, shared)
			}
		}
	}
	return out.String()
}

func describe(out *strings.Builder, command *cobra.Command, shared []string) {
	if command.Hidden {
		return
	}
	takesShared := !slices.ContainsFunc(shared, func(name string) bool { return command.Flags().Lookup(name) == nil })
	var flags []string
	if takesShared {
		flags = append(flags, "The flags of a turn")
	}
	command.Flags().VisitAll(func(f *pflag.Flag) {
		switch {
		case f.Hidden, takesShared && slices.Contains(shared, f.Name):
		case f.Name == "json" || slices.Contains(shared, f.Name):
			flags = append(flags, "`--"+f.Name+"`")
		default:
			flags = append(flags, fmt.Sprintf("`--%s`: %s", f.Name, cell(f.Usage)))
		}
	})
	if !command.HasSubCommands() || len(flags) > 0 {
		use := strings.TrimSuffix(strings.TrimPrefix(command.UseLine(), binaryName+" "), " [flags]")
		fmt.Fprintf(out, "| `%s` | %s | %s |\n", cell(use), cell(command.Short), strings.Join(flags, "<br>"))
	}
	for _, sub := range command.Commands() {
		describe(out, sub, shared)
	}
}

func cell(text string) string { return strings.NewReplacer("|", `\|`, "*", `\*`).Replace(text) }
