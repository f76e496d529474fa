// Package demo is a small project with three bugs, and the script of a team that
// mends them. Only the model is scripted: all that it asks for really happens.
package demo

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
)

// What the demo is run with.
const (
	Banner       = "This is a demo. The model's replies are scripted; the bus, permissions, tools and ledger are real."
	Goal         = "Guests are billed wrongly: parties pay too little, and a bill of exactly 100 gets no discount. Mend it."
	checkCommand = "sh check.sh"
)

//go:embed project
var project embed.FS

// NewProject writes the project into a new temporary folder.
func NewProject() (string, error) {
	files, _ := fs.Sub(project, "project") // embedded, so it is there
	folder, err := os.MkdirTemp("", "kamaji-demo-")
	if err == nil {
		err = os.CopyFS(folder, files)
	}
	if err != nil {
		return "", fmt.Errorf("cannot write the demo's project (%w); set TMPDIR to a writable folder", err)
	}
	return folder, nil
}

// Settings are the flags of the demo. A person at a terminal approves each edit.
func Settings(attended bool) map[string][]string {
	settings := map[string][]string{"profile": {"ask"}, "check": {checkCommand}, "allow": {"shell(" + checkCommand + ")"}}
	if !attended {
		settings["allow"] = append(settings["allow"], "write(bill.sh)")
	}
	return settings
}
