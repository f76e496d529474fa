package placeholder_test

import (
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
