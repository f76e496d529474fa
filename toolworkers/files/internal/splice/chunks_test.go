package splice_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/files/internal/splice"
	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
)

// Wherever a diff of distinct lines is cut into chunks, it turns the one text into the other.
func TestAPatchGivesTheTextThatItWasMadeFrom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		end := []string{"\n", "\r\n"}[random.IntN(2)]
		before, after := "top"+end, "top"+end
		chunks := []patchtext.Chunk{{Lines: []patchtext.Line{{Sign: patchtext.Context, Text: "top"}}}}
		for n := range random.IntN(12) {
			line := patchtext.Line{Sign: " -+"[random.IntN(3)], Text: fmt.Sprint("line ", n)}
			if line.Sign != patchtext.Added {
				before += line.Text + end
			}
			if line.Sign != patchtext.Removed {
				after += line.Text + end
			}
			last := &chunks[len(chunks)-1]
			switch cut := random.IntN(4); {
			case cut == 0 && line.Sign != patchtext.Added:
				chunks = append(chunks, patchtext.Chunk{Lines: []patchtext.Line{line}})
			case cut == 1 && line.Sign == patchtext.Context: // both chunks have it
				last.Lines = append(last.Lines, line)
				chunks = append(chunks, patchtext.Chunk{Lines: []patchtext.Line{line}})
			default:
				last.Lines = append(last.Lines, line)
			}
		}
		if got, err := splice.Patch(before, chunks); got != after || err != nil {
			t.Fatalf("%q and %q gave %q, %v", before, fmt.Sprint(chunks), got, err)
		}
	}
}

func TestAChunkGoesWhereItWasMeantToOrNowhere(t *testing.T) {
	const (
		method   = "class A:\n    def run(self):\n        return 1\n\ndef run(self):\n    return 1\n"
		twins    = "def f():\n    x = 1\n    return x\n\ndef g():\n    x = 1\n    return x\n"
		three    = "def f():\n    a = 1\n\ndef g():\n    a = 1\n    b = 2\n\ndef h():\n    a = 1\n"
		sections = "# f\na\n# g\nb\n# h\na\n"
	)
	long := "def " + strings.Repeat("long", 30) + "():"
	for name, c := range map[string]struct {
		text, chunks string
		line         int    // where NEW is afterwards, from 1
		refusal      string // if line is 0
	}{
		"a method, not its namesake":   {method, "@@ class A:\n@@ def run(self):\n-        return 1\n+        NEW", 3, ""},
		"the lines choose the anchor":  {method, "@@ def run(self):\n-        return 1\n+        NEW", 3, ""},
		"the namesake":                 {method, "@@ def run(self):\n-    return 1\n+    NEW", 6, ""},
		"a method, indented less":      {method, "@@ class A:\n@@ def run(self):\n-    return 1\n+    NEW", 3, ""},
		"an insertion in a method":     {method, "@@ class A:\n@@ def run(self):\n+        NEW", 3, ""},
		"a method of another class":    {"class B:\n    pass\n" + method, "@@ class B:\n@@ def run(self):\n+NEW", 0, "not found under"},
		"numbers and an anchor":        {twins, "@@ -5,3 +5,3 @@ def g():\n-    x = 1\n+    NEW\n     return x", 6, ""},
		"numbers and no such anchor":   {twins, "@@ -2 +2 @@ def k():\n-    x = 1\n+    NEW", 0, "anchor"},
		"numbers choose":               {twins, "@@ -6,2 +6,2 @@\n-    x = 1\n+    NEW", 6, ""},
		"numbers choose neither":       {twins, "@@ -4,2 +4,2 @@\n-    x = 1\n+    NEW", 0, "more than one place"},
		"letters for numbers":          {twins, "@@ -X,Y +X,Y @@ def g():\n-    x = 1\n+    NEW", 6, ""},
		"git's heading":                {twins, "@@ -3,4 +3,4 @@ def f():\n     return x\n \n def g():\n-    x = 1\n+    NEW", 6, ""},
		"git's heading, cut":           {twins + long + "\n    x = 1\n", "@@ -9 +9 @@ " + long[:79] + "\n-    x = 1\n+    NEW", 9, ""},
		"a numbered insertion":         {"a\nb\nc\n", "@@ -1,0 +2,1 @@\n+NEW", 2, ""},
		"an insertion at the top":      {"a\n", "@@ -0,0 +1 @@\n+NEW", 1, ""},
		"an insertion past the end":    {"a\n", "@@ -5,0 +6 @@\n+NEW", 0, "no context"},
		"numbers that expect context":  {"a\nb\nc\n", "@@ -1,2 +1,3 @@\n+NEW", 0, "no context"},
		"an insertion, vaguely":        {twins, "@@ def\n+NEW", 0, "more than one place"},
		"out of order":                 {three, "@@ def g():\n-    b = 2\n@@ def f():\n-    a = 1\n+    NEW", 0, "order"},
		"out of order, with no blocks": {sections, "@@ # g\n-b\n@@ # f\n-a\n+NEW", 0, "order"},
		"out of order, with no anchor": {"a\nb\n  a\n", "-b\n@@\n-a\n+NEW", 0, "order"},
		"the same lines twice":         {"def f():\n  a\n  a\n", "@@ def f():\n-  a\n+  b\n@@ def f():\n-  a\n+  NEW", 3, ""},
		"the same anchor, further on":  {twins + twins, "@@ def f():\n-    x = 1\n+    y\n@@ def f():\n-    x = 1\n+    NEW", 9, ""},
		"trailing space":               {strings.Replace(twins, "1", "1 ", 1), "@@ def f():\n-    x = 1\n+    NEW", 2, ""},
		"trailing space, no blocks":    {"# f\na \n# g\na\n", "@@ # f\n-a\n+NEW", 0, "more than one place"},
		"lines of another function":    {three, "@@ def f():\n-    b = 2\n+    NEW", 0, "outside the block"},
		"a name for an anchor":         {"y = g()\n" + twins, "@@ g\n-    x = 1\n+    NEW", 7, ""},
		"context past the block":       {three, "@@ def f():\n def h():\n-    a = 1\n+    NEW", 9, ""},
		"a line past the block":        {twins + "z = 1\n", "@@ def f():\n-z = 1\n+NEW", 8, ""},
		"in the block, or past it":     {twins + "x = 1\n", "@@ def f():\n-x = 1\n+NEW", 0, "more than one place"},
		"any line as an anchor":        {"import os\n" + three, "@@ import os\n-    b = 2\n+    NEW", 7, ""},
		"a branch as an anchor":        {"if a:\n  b\nelse:\n  c\n", "@@ if a:\n-  c\n+  NEW", 4, ""},
		"outdented lines in a block":   {"int f(\n  int a\n)\n{\n#if X\n  a;\nout:\n  b;\n}\n", "@@ int f(\n-  b;\n+  NEW", 8, ""},
		"the end, before a blank line": {"x\nx\n\n", "-x\n+NEW\n*** End of File", 2, ""},
		"not at the end":               {"x\nx\ny\n", "-x\n+NEW\n*** End of File", 0, "more than one place"},
	} {
		sections, err := patchtext.Parse("*** Begin Patch\n*** Update File: f\n" + c.chunks + "\n*** End Patch")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, err := splice.Patch(c.text, sections[0].Chunks)
		before, _, _ := strings.Cut(got, "NEW")
		if c.line == 0 && !strings.Contains(fmt.Sprint(err), c.refusal) ||
			c.line > 0 && (err != nil || strings.Count(before, "\n")+1 != c.line) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
