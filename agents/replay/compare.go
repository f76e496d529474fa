package replay

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/merge"
)

// comparison puts the two sides of one call into the form in which they are compared.
type comparison struct {
	// exact is set for the content of files. What varies from run to run is masked otherwise.
	exact       bool
	listsBranch bool
	// The paths by which each side knew its workspace.
	recordedAt, nowAt []string
	// remade picks the ids of the git objects that the replay made. A commit's depends on its time.
	remade func(ids []string) []string
}

func (c comparison) normalize(recorded, now string) (was, is string) {
	was, is = c.mask(recorded, c.recordedAt), c.mask(now, c.nowAt)
	if others := otherIDs(was, is); len(others) > 0 {
		replacements := map[string]string{}
		for _, id := range c.remade(slices.Collect(maps.Keys(others))) {
			replacements[id] = others[id]
		}
		is = withIDs(is, replacements)
	}
	return was, is
}

var uuids = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`) })

func (c comparison) mask(output string, workspaces []string) string {
	output = text.Clean(output)
	for _, workspace := range workspaces {
		output = copypath.Replace(output, workspace, "<workspace>")
		// npm takes the id in a copy's path for a token, and hides it.
		output = copypath.Replace(output, uuids().ReplaceAllString(workspace, "***"), "<workspace>")
	}
	if c.listsBranch {
		output = withoutOtherTrees(output)
	}
	if !c.exact {
		output = maskVarying(output)
	}
	return output
}

// shown is a result with all of its output.
func shown(result events.ToolFinished) string {
	heading := "status " + string(result.Status)
	if result.ExitCode != nil {
		heading += fmt.Sprintf(", exit code %d", *result.ExitCode)
	}
	return heading + "\n" + strings.TrimSuffix(result.Output, "\n") + "\n"
}

// outputFiles are the files and folders that programs wrote, and whose content may vary as
// their output does.
type outputFiles []string

func (o outputFiles) holds(word string) bool {
	return slices.ContainsFunc(o, func(name string) bool { return mayMean(word, name) })
}

// isExact reports whether two results have to agree to the letter: the call printed only the
// content of files, or printed a file that is not as it was, and no program wrote those.
func (o outputFiles) isExact(used access, recorded, now events.ToolFinished) bool {
	for name, hash := range recorded.Seen {
		if other, seen := now.Seen[name]; seen && other != hash && !o.holds(name) {
			return true
		}
	}
	// A search of the whole workspace names the files that it prints from.
	searched := slices.ContainsFunc(o, func(name string) bool { return strings.Contains(recorded.Output, path.Base(name)) })
	return used.onlyContent && !slices.ContainsFunc(used.reads, func(word string) bool {
		return o.holds(word) && (word != "." || searched)
	})
}

// Difference is a result that is not as it was recorded.
type Difference struct {
	Session string `json:"session"`
	Seq     uint64 `json:"seq"` // of the recorded result
	Title   string `json:"title"`
	Diff    string `json:"diff"` // of the result, and of each file that the call left otherwise
	// Denied is set if today's permissions did not let the call run.
	Denied bool `json:"denied,omitempty"`
}

const maxDiff = 16 << 10

// diffOf is empty if the two are the same. file is empty for a call's result.
func diffOf(file, recorded, now string) string {
	if recorded == now {
		return ""
	}
	return merge.Unified(strings.TrimSpace("recorded "+file), strings.TrimSpace("now "+file), recorded, now)
}

func differenceOf(event events.Event, title, diff string) *Difference {
	return &Difference{Session: event.Session, Seq: event.Seq, Title: title, Diff: text.Clip(diff, maxDiff)}
}
