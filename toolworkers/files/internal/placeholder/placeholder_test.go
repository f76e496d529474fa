package placeholder_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/files/internal/placeholder"
)

const head, tail = "first()\n", "\nsecond()\nthird()\n\nfourth()\n"

func TestWordings(t *testing.T) {
	for line := range strings.Lines(`# ... rest of the code remains unchanged ...
// ... existing code ...
// …
/* rest unchanged */
<!-- remaining sections stay the same -->
{/* ... other components */}
-- (rest of the file is the same as before)
; existing code here
% Rest of the document unchanged
' The remaining methods are unchanged
REM rest of script
(* other functions omitted for brevity *)
# Keep the existing implementation
// Previous code...
// All other methods remain the same.
// Everything else stays as is
# TODO: rest of the code here
// ... (same as before)
# unchanged
# no changes below
# step_1 through step_59 unchanged
// parse() and render() remain unchanged
# Other functions are not modified
// ... 其余代码保持不变
[rest of file unchanged]
... rest of the file ...
...rest of the code
"""... existing methods ..."""
func second() { /* ... unchanged ... */ }
pass  # existing code omitted
def second():  # unchanged
func second() { /* ... */ }
`) {
		if comment, lost := placeholder.Find(head+tail, head+line); comment != strings.TrimSpace(line) || lost != 3 {
			t.Errorf("%q gave %q, %d", line, comment, lost)
		}
	}
}

func TestOrdinaryLines(t *testing.T) {
	for line := range strings.Lines(`...
...rest,
...rest
...otherProps
[...rest]
[other.code]
// Return the input unchanged.
# Remove existing files first
// The rest of the buffer is zeroed.
# Other methods
// Loading...
# ... and then retry
// Keep the previous value if parsing fails.
// The two lists must be the same
// Both files are the same
# file unchanged, so skip it
print("... rest unchanged ...")
url = "http://example.com/..."
* Existing tests
return argument  # unchanged
si uint32 /* ... */
40: 0,  # '…'
...     return {"other": 1}
// Trailer maps trailer keys to values in the same
check("test omitted", omitted)
`) {
		if comment, lost := placeholder.Find(head+tail, head+line); lost > 0 {
			t.Errorf("%q was taken for a placeholder", comment)
		}
	}
}

func TestOnlyALossCounts(t *testing.T) {
	const comment = "// ... existing code ...\n"
	for name, c := range map[string][2]string{
		"a new file":           {"", head + comment},
		"nothing is lost":      {head + tail, head + comment + tail},
		"a line is changed":    {head + tail, "changed()\n" + comment + tail},
		"it was there already": {head + comment + tail, head + comment},
		"it is reworded":       {head + comment, head + "// ... rest unchanged\n"},
		"a loss elsewhere":     {head + "kept()\n" + tail, head + comment + "kept()\n"},
	} {
		if _, lost := placeholder.Find(c[0], c[1]); lost > 0 {
			t.Errorf("%s: %d lines count as lost", name, lost)
		}
	}
}

func steps(from, to int) (code string) {
	for n := from; n < to; n++ {
		code += fmt.Sprintf("def step_%d(x):\n    x += %d\n    return x\n\n", n, n)
	}
	return code
}

func TestTheMoreIsGoneTheLessTheWordingMatters(t *testing.T) {
	const first, last = "def step_0(x):\n    x = 0\n    return x\n\n", "\ndef step_19(x):\n    return 0\n"
	for line := range strings.Lines(`# ... (steps 1-19)
# The rest of the file is the same as it was
# rest of file unchanged, see above
# Remaining functions are identical to the original
# step_1 to step_19 stay the same
# no changes below this line
# existing functions
# same for the rest
# steps 1-18
`) {
		for _, after := range []string{
			first + line, first + line + last, first + line + last[1:], line + last, first + line + "\n" + steps(19, 20),
		} {
			if comment, _ := placeholder.Find(steps(0, 20), after); comment != strings.TrimSpace(line) {
				t.Errorf("this was let through:\n%s", after)
			}
		}
	}
	for _, after := range []string{first + "# die übrigen Funktionen wie gehabt\n", first +
		"...\n", first + "# you know how it goes\n", "# existing functions\n\n" + steps(20, 50)} {
		if _, lost := placeholder.Find(steps(0, 20), after); lost == 0 {
			t.Errorf("this was let through:\n%s", after)
		}
	}
}

func TestOrdinaryChanges(t *testing.T) {
	all := steps(0, 20)
	for name, c := range map[string][2]string{
		"a comment on more code": {"a()\nb()\nc()\nd()\n", "// Keep existing entries\nm()\nn()\no()\np()\nq()\n"},
		"a comment on less code": {"x=1\ny=2\n", "# input stays unchanged\nx,y=1,2\n"},
		"a comment after code":   {"x=1\ny=2\n", "x,y=1,2\n# input stays unchanged\n"},
		"a comment beside code":  {"x=1\ny=2\n", "x,y=1,2  # input stays unchanged\n"},
		"a shorter branch":       {"if x:\n  y=2\n  z=1\n", "# other settings are not modified\nq=1\n"},
		"a shorter file":         {all, "# Steps of the pipeline.\n\ndef step(x, n):\n    # Add n to the input.\n    return x + n\n"},
		"a removal that says so": {all, steps(0, 1) + "# The other steps moved to steps.py.\n"},
		"commented out":          {all, "# " + strings.ReplaceAll(all, "\n", "\n# ") + "\n"},
		"a function is dropped":  {all, steps(0, 5) + "# Takes the previous result.\n" + steps(8, 20)},
		"a note in a gap":        {all, steps(0, 5) + "# The caller checks the range.\n\n" + steps(8, 20)},
		"a shorter document":     {strings.ReplaceAll(all, "def", "Run"), "# Steps\n\nSee the site.\n\n## Other tools\n\nNone.\n"},
	} {
		if comment, lost := placeholder.Find(head+c[0], head+c[1]); lost > 0 {
			t.Errorf("%s: %q was taken for a placeholder", name, comment)
		}
	}
}
