package replay

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/copypath"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace/merge"
)

// timings matches what a program prints of how long it took, or of when.
var timings = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z| ?[+-]\d\d:?\d\d)?`,
		`\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d? +(\d\d:\d\d(:\d\d( [A-Z]{3,4})?( \d{4})?)?|\d{4}\b)`,
		`\b\d+ (second|minute|hour|day|week|month|year)s? ago\b`,
		`\b\d\d?:\d\d:\d\d([.,]\d+)?\b`,
		`\b(\d+h ?)?(\d+m ?)?\d+([.,]\d+)? ?(ns|µs|us|ms|s|secs?|seconds?|milliseconds?)\b`,
		`\bduration_ms:? [\d.]+`,
		`\(cached\)`,
	}, "|"))
})

var commitIDs = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[0-9a-f]{7,64}\b`) })

// withCommits puts the recorded ids, whole or short, for those of commits that were made
// again. A commit's id depends on its time.
func withCommits(output string, recorded map[string]string) string {
	return commitIDs().ReplaceAllStringFunc(output, func(id string) string {
		for made, was := range recorded {
			if strings.HasPrefix(made, id) && len(was) >= len(id) {
				return was[:len(id)]
			}
		}
		return id
	})
}

// listings matches what `ls -l` prints that depends on a folder's past, and not on its files.
var listings = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^total [\d.,]+[KMG]?$|^d[-rwxsStT]{9}\S? .*<time> \.\.$|^(d[-rwxsStT]{9})\S? .* <time>|^([-l][-rwxsStT]{9})\S? +\d+ +\S+ +\S+ +`)
})

// steady returns a result as it is compared. output is all of it, and workspace
// is where it was made: a copy goes by its origin's path too.
func steady(result events.ToolFinished, output, workspace, origin string) string {
	heading := "status " + string(result.Status)
	if result.ExitCode != nil {
		heading += fmt.Sprintf(", exit code %d", *result.ExitCode)
	}
	output = copypath.Replace(copypath.Replace(text.Clean(output), workspace, "<workspace>"), origin, "<workspace>")
	output = timings().ReplaceAllString(output, "<time>")
	output = listings().ReplaceAllString(output, "$1$2 ")
	return heading + "\n" + strings.TrimSuffix(output, "\n") + "\n"
}

// Difference is a result that is not as it was recorded.
type Difference struct {
	Session string `json:"session"`
	Seq     uint64 `json:"seq"` // of the recorded result
	Title   string `json:"title"`
	Diff    string `json:"diff"`
	// Denied is set if today's permissions did not let the call run.
	Denied bool `json:"denied,omitempty"`
}

const maxDiff = 16 << 10

func differenceOf(event events.Event, title, recorded, now string) *Difference {
	if recorded == now {
		return nil
	}
	return &Difference{Session: event.Session, Seq: event.Seq, Title: title, Diff: text.Clip(merge.Unified("recorded", "now", recorded, now), maxDiff)}
}
