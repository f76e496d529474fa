package display

import (
	"reflect"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
)

func TestADropFollowsItsHunkAndNoOther(t *testing.T) {
	review := func(hunks ...client.Hunk) client.Review {
		return client.Review{Files: []client.ReviewFile{
			{FileChange: events.FileChange{Path: "f"}, Hunks: hunks}, {FileChange: events.FileChange{Path: "image.png"}},
		}}
	}
	var r Review
	expect := func(what string, want client.Selection, warnings int) {
		t.Helper()
		if got := r.Selection(); !reflect.DeepEqual(got, want) || len(r.Warnings()) != warnings {
			t.Errorf("%s: got %+v, with the warnings %q", what, got, r.Warnings())
		}
	}
	r.Load(review(client.Hunk{ID: "a", Patch: "@@ -1 +1 @@\n-x\n+y\n"}, client.Hunk{ID: "b", Patch: "@@ -9 +9 @@\n-x\n+y\n"}))
	r.Toggle(0, 1)
	r.Toggle(1, WholeFile)
	expect("one of two that read the same", client.Selection{Files: []string{"image.png"}, Hunks: []string{"b"}}, 0)
	r.Toggle(1, WholeFile)
	r.Toggle(0, 0)
	expect("every hunk", client.Selection{Files: []string{"f"}}, 0)

	r.Load(review(client.Hunk{ID: "new", Patch: "@@ -1 +1 @@\n+z\n"}, client.Hunk{ID: "moved", Patch: "@@ -5 +6 @@\n-x\n+y\n"}))
	expect("after more work", client.Selection{Hunks: []string{"moved"}}, 1)
	r.TakeAll()
	expect("nothing", client.Selection{}, 0)
}
