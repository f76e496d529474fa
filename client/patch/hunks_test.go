package patch

import (
	"slices"
	"testing"
)

func TestHunksHaveBothSidesAndTheirFirstChangedLine(t *testing.T) {
	hunks, notes := Parse(`--- a/one
+++ b/one
@@ -1,2 +1,3 @@
+top
 a
 b
@@ -8,2 +9,2 @@
 h
-i
\ No newline at end of file
+j
--- /dev/null
+++ b/two
@@ -0,0 +1 @@
+new
--- a/three
+++ /dev/null
@@ -1 +0,0 @@
-gone
[cut short]
`).Hunks()
	want := []Hunk{
		{Path: "one", Old: "a\nb\n", New: "top\na\nb\n", Line: 1},
		{Path: "one", Old: "h\ni", New: "h\nj\n", Line: 10},
		{Path: "two", New: "new\n", Line: 1, Creates: true},
		{Path: "three", Old: "gone\n", Line: 1},
	}
	if !slices.Equal(hunks, want) || !slices.Equal(notes, []string{"[cut short]"}) {
		t.Errorf("got %+v and %q", hunks, notes)
	}
}
