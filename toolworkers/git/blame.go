package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

type blameInput struct {
	Path  string `json:"path"`
	Start int    `json:"start_line,omitempty"`
	End   int    `json:"end_line,omitempty"`
}

type blameCommit struct {
	Commit  string `json:"commit"`
	Author  string `json:"author"`
	Date    string `json:"date"`
	Subject string `json:"subject"`
	Lines   int    `json:"lines"`
}

type blameSummary struct {
	Commits []*blameCommit `json:"commits"`
}

func (t tools) blame() *tool.Tool {
	return tool.Define(tool.Definition[blameInput]{
		Name: "git_blame", Family: family, Kind: tool.Read,
		Description: "Show which commit last changed each line of a file, with its author, date and subject.",
		Refine:      refine.Min(1, "start_line", "end_line"),
		Synonyms:    paths.Synonyms("path", "start_line startLine", "end_line endLine"),
		FromText:    func(text string) (blameInput, error) { return blameInput{Path: strings.TrimSpace(text)}, nil },
		Subject:     func(in blameInput) string { return in.Path },
		Effects:     blameEffects,
		Run:         t.runBlame,
	})
}

func blameEffects(call *tool.Call, in blameInput) (events.Effects, error) {
	if in.End > 0 && in.End < in.Start {
		return events.Effects{}, fmt.Errorf("end_line %d is before start_line %d", in.End, in.Start)
	}
	path, err := resolveFile(call, in.Path)
	return events.Effects{Reads: []string{path}}, err
}

// resolveFile is resolveEntry with a final symlink followed.
func resolveFile(call *tool.Call, path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty; name a file")
	}
	resolved, err := paths.Resolve(call, path)
	if err != nil {
		return "", err
	}
	return resolveEntry(call, resolved)
}

func (t tools) runBlame(ctx context.Context, call *tool.Call, in blameInput) (tool.Result, error) {
	path := call.Approved.Reads[0]
	if err := refusePDF(ctx, call, path); err != nil {
		return tool.Result{}, paths.Suggest(ctx, call, path, err)
	}
	r, err := t.readFiles(ctx, call.Workspace)
	if err != nil {
		return tool.Result{}, err
	}
	args := []string{"blame", "--porcelain", "--no-textconv"}
	if in.End > 0 {
		args = append(args, fmt.Sprintf("-L%d,%d", max(in.Start, 1), in.End))
	} else if in.Start > 0 {
		args = append(args, fmt.Sprintf("-L%d,", in.Start))
	}
	output, err := r.run(ctx, append(args, "--", "./"+path)...)
	if err != nil && (strings.Contains(err.Error(), "no such path") || strings.Contains(err.Error(), "no such ref")) {
		err = fmt.Errorf("%s has never been committed, so it has no history", paths.Show(path))
	}
	if err != nil {
		return tool.Result{}, err
	}
	lines, origins := readBlame(output)
	result := tool.Result{Output: text.Clean(lines), Metadata: blameSummary{Commits: origins}}
	noteEncoding(&result, lines)
	return result, nil
}

// refusePDF also fails for a file that cannot be opened.
func refusePDF(ctx context.Context, call *tool.Call, path string) error {
	file, info, err := workspace.Open(call.Workspace, path)
	if err != nil {
		return err
	}
	defer file.Close()
	if textfile.NewLines(ctx, file, info.Size, "").Encoding == textfile.PDF {
		return fmt.Errorf("%s is a PDF, not text; %s", paths.Show(path), textfile.PDFAdvice)
	}
	return nil
}

// noteEncoding adds a note to output that shows lines of a file that is not UTF-8.
func noteEncoding(result *tool.Result, shown string) {
	if !textfile.IsUTF8([]byte(shown)) {
		program.Note(result, `(Some of this text is not UTF-8, so it is shown wrongly. view reads it, given its "encoding")`)
	}
}

// readBlame turns git's porcelain form into runs of numbered lines, each under
// the commit that made them.
func readBlame(porcelain string) (string, []*blameCommit) {
	var out strings.Builder
	origins, byHash := []*blameCommit{}, map[string]*blameCommit{}
	var current, previous *blameCommit
	var number string
	for line := range strings.Lines(porcelain) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case current == nil: // HASH OLD-NUMBER NUMBER
			if byHash[key] == nil {
				byHash[key] = &blameCommit{Commit: key}
				origins = append(origins, byHash[key])
			}
			current = byHash[key]
			_, number, _ = strings.Cut(value, " ")
			number, _, _ = strings.Cut(number, " ")
		case line[0] == '\t':
			if current != previous {
				out.WriteString(current.heading() + "\n")
			}
			fmt.Fprintf(&out, "%6s│ %s", number, line[1:])
			current.Lines++
			current, previous = nil, current
		case key == "author":
			current.Author = value
		case key == "author-time":
			seconds, _ := strconv.ParseInt(value, 10, 64) // git's own number
			current.Date = time.Unix(seconds, 0).UTC().Format(time.DateOnly)
		case key == "summary":
			current.Subject = value
		}
	}
	return cmp.Or(out.String(), "The file is empty"), origins
}

func (o *blameCommit) heading() string {
	if strings.Trim(o.Commit, "0") == "" {
		return "Not committed yet"
	}
	return fmt.Sprintf("%s %s %s: %s", text.Head(o.Commit, 10), o.Date, o.Author, o.Subject)
}
