package project_test

import (
	"slices"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/project"
)

func TestAttachmentsAreTheMentionsThatExist(t *testing.T) {
	site := kamajitest.NewSite(t)
	for _, name := range []string{"a.go", "my notes.txt", "src/b.go", "odd:1", "home/c"} {
		site.Put(name, "")
	}
	type list = []events.Attachment
	for message, want := range map[string]list{
		"see @a.go, (@src/b.go) and @a.go.":     {{Path: "a.go"}, {Path: "src/b.go"}},
		`@"my notes.txt":2-3 @my\ notes.txt`:    {{Path: "my notes.txt", First: 2, Last: 3}, {Path: "my notes.txt"}},
		"@a.go:7? @a.go#L9-L8":                  {{Path: "a.go", First: 7, Last: 7}, {Path: "a.go", First: 8, Last: 9}},
		"@odd:1 @a.go's":                        {{Path: "odd:1"}, {Path: "a.go"}},
		"@src/ @~/c":                            {{Path: "src/", Folder: true}, {Path: site.Path("home/c")}},
		"me@a.go `@a.go` @types/node @ @\"a.go": nil,
	} {
		if got := project.Attachments(site.Workspace, site.Path("home"), message); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", message, got, want)
		}
	}
}
