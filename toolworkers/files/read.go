package files

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

func (sf *seenFiles) readWhole(ctx context.Context, call *tool.Call, in pathInput) (tool.Result, error) {
	s, err := open(ctx, call, in.Encoding)
	if err != nil {
		return tool.Result{}, err
	}
	defer s.Close()
	if s.content == nil {
		return tool.Result{}, fmt.Errorf("%s is too large to read whole (%d bytes; the limit is 10 MB); "+
			"page through it with view's offset and limit, or search it with grep", s.name(), s.info.Size)
	}
	if err := s.requireText(); err != nil {
		return tool.Result{}, err
	}
	text, err := s.Rest()
	return tool.Result{Output: text + s.encodingNote(), Metadata: readMetadata{Path: s.path, Bytes: s.info.Size}, Seen: sf.seen(s)}, err
}

const (
	maxRangeLines      = 2000
	maxRangeCharacters = 50_000
	defaultFromLine    = 500 // lines read from startLine
	suggestedRanges    = 3
)

type rangeInput struct {
	Path     string `json:"path"`
	Start    int    `json:"start_line,omitempty" jsonschema:"first line, from 1"`
	End      int    `json:"end_line,omitempty" jsonschema:"last line, inclusive"`
	Numbered bool   `json:"show_line_numbers,omitempty"`
	From     int    `json:"startLine,omitempty" jsonschema:"as start_line, with a default limit of 500"`
	Limit    int    `json:"limit,omitempty" jsonschema:"how many lines, in place of end_line"`
	// Offset counts from 1 in some agents and from 0 in others. From 1, no line is missed.
	Offset int   `json:"offset,omitempty"`
	Range  []int `json:"view_range,omitempty"` // as in viewInput
	encoded
}

// bounds returns the lines asked for. last is math.MaxInt for the end of the file.
func (in rangeInput) bounds() (first, last int, err error) {
	if len(in.Range) == 2 {
		in.Start, in.End = in.Range[0], in.Range[1]
	}
	first = max(cmp.Or(in.Start, in.From, in.Offset), 1)
	last = cmp.Or(max(in.End, 0), math.MaxInt)
	if in.From > 0 && in.End == 0 {
		in.Limit = cmp.Or(in.Limit, defaultFromLine)
	}
	if in.Limit > 0 && in.Limit <= last-first {
		last = first + in.Limit - 1
	}
	if last < first {
		return 0, 0, fmt.Errorf("end_line %d is before start_line %d; both count from 1 and are included", last, first)
	}
	return first, last, nil
}

func (sf *seenFiles) readFile() *tool.Tool {
	return tool.Define(tool.Definition[rangeInput]{
		Name: "read_file", Family: family, Kind: tool.Read,
		Description: "Read a range of lines from a text file: at most 2000 lines or 50000 characters. " +
			"A larger request gets the file's statistics and smaller ranges to try.",
		Refine:   refine.Min(0, "start_line", "startLine", "offset", "limit").And(refineSpan),
		Unlisted: []string{"offset", "view_range", encodingArgument},
		Synonyms: paths.Synonyms("path", lineSynonyms...),
		FromText: paths.Input(func(path string) rangeInput { return rangeInput{Path: path} }),
		Subject:  func(in rangeInput) string { return in.Path },
		Effects: func(call *tool.Call, in rangeInput) (events.Effects, error) {
			if _, _, err := in.bounds(); err != nil {
				return events.Effects{}, err
			}
			return reading(call, in.Path)
		},
		Run: sf.readRange,
	})
}

type rangeMetadata struct {
	readMetadata
	RequestedStart int  `json:"requested_start_line"`
	RequestedEnd   int  `json:"requested_end_line,omitempty"`
	Numbered       bool `json:"show_line_numbers"`
}

func (sf *seenFiles) readRange(ctx context.Context, call *tool.Call, in rangeInput) (tool.Result, error) {
	first, last, _ := in.bounds() // Effects has checked them
	s, err := open(ctx, call, in.Encoding)
	if err != nil {
		return tool.Result{}, err
	}
	defer s.Close()
	if err := cmp.Or(s.requireText(), s.skipTo(first)); err != nil {
		return tool.Result{}, err
	}
	var body strings.Builder
	for characters := 0; s.Number < last && s.More(); {
		line, whole, err := s.line(call, maxRangeCharacters)
		if err != nil {
			return tool.Result{}, err
		}
		characters += utf8.RuneCountInString(line)
		if !whole || s.Number-first == maxRangeLines || characters > maxRangeCharacters {
			return overLimit(s, first, s.Number-first), s.Err()
		}
		characters++
		if in.Numbered {
			body.WriteString(numbered(s.Number, line))
		} else {
			body.WriteString(line + "\n")
		}
	}
	metadata := rangeMetadata{readMetadata: s.metadata(min(first, s.Number), s.Number), RequestedStart: first, Numbered: in.Numbered}
	header := fmt.Sprintf("%s (lines %d-%d of %s", s.name(), metadata.StartLine, metadata.EndLine, s.describeLength())
	if last != math.MaxInt {
		metadata.RequestedEnd = last
		if last != metadata.EndLine {
			header += fmt.Sprintf("; asked for %d-%d", first, last)
		}
	}
	return tool.Result{Output: header + ")\n\n" + body.String() + s.encodingNote(), Metadata: metadata, Seen: sf.seen(s)}, s.Err()
}

type lineRange struct {
	Start int `json:"start_line"`
	End   int `json:"end_line"`
}

type overflowMetadata struct {
	infoMetadata
	TooLarge  bool        `json:"too_large"`
	Suggested []lineRange `json:"suggested_ranges"`
}

// overLimit answers a request that is too large. fit is how many of its lines were within the limits.
func overLimit(s *source, first, fit int) tool.Result {
	metadata := overflowMetadata{infoMetadata: describe(s.path, s.info), TooLarge: true, Suggested: []lineRange{}}
	total, known := s.total()
	if known {
		metadata.Lines = &total
	} else {
		total = math.MaxInt
	}
	output := fmt.Sprintf("Not read: the request is over the limit of %d lines or %d characters.\n%s\n",
		maxRangeLines, maxRangeCharacters, metadata.infoMetadata)
	if fit == 0 {
		output += fmt.Sprintf("Line %d alone is over the limit. file_read gives it whole, and grep finds text in it.", first)
		return tool.Result{Output: output, Metadata: metadata}
	}
	output += "Suggested ranges:"
	for start := first; start <= total && len(metadata.Suggested) < suggestedRanges; start += fit {
		next := lineRange{start, min(start+fit-1, total)}
		metadata.Suggested = append(metadata.Suggested, next)
		output += fmt.Sprintf("\n  start_line=%d end_line=%d", next.Start, next.End)
	}
	return tool.Result{Output: output, Metadata: metadata}
}

// maxCounted is the largest file whose lines file_info counts.
const maxCounted = 256 << 20

type infoMetadata struct {
	Path     string            `json:"path"`
	IsFile   bool              `json:"is_file"`
	IsDir    bool              `json:"is_dir"`
	Size     int64             `json:"size"`
	Modified string            `json:"modified"`
	Mode     string            `json:"mode"`
	Suffix   string            `json:"suffix"`
	Encoding textfile.Encoding `json:"encoding,omitempty"`
	Lines    *int              `json:"line_count,omitempty"`
}

func describe(path string, info workspace.Info) infoMetadata {
	described := infoMetadata{
		Path: path, IsFile: info.Mode.IsRegular(), IsDir: info.Mode.IsDir(), Size: info.Size,
		Modified: modified(info), Mode: fmt.Sprintf("%04o", info.Mode&fs.ModePerm),
	}
	if !described.IsDir {
		described.Suffix = filepath.Ext(strings.TrimLeft(filepath.Base(path), "."))
	}
	return described
}

func modified(info workspace.Info) string {
	return time.Unix(0, info.ModTime).UTC().Format(time.RFC3339)
}

func (m infoMetadata) String() string {
	kind := "FIFO, socket or device"
	if m.IsFile {
		kind = "file"
	} else if m.IsDir {
		kind = "directory"
	}
	text := fmt.Sprintf("path: %s\ntype: %s\nsize: %d bytes\nmodified: %s\nmode: %s", paths.Show(m.Path), kind, m.Size, m.Modified, m.Mode)
	if m.Suffix != "" {
		text += "\nsuffix: " + paths.Show(m.Suffix)
	}
	if m.Encoding != "" {
		text += "\nencoding: " + string(m.Encoding)
	}
	if m.Lines != nil {
		text += fmt.Sprint("\nlines: ", *m.Lines)
	}
	return text
}

func fileInfo(ctx context.Context, call *tool.Call, in pathInput) (tool.Result, error) {
	path := call.Approved.Reads[0]
	info, err := workspace.Stat(call.Workspace, path)
	if err != nil {
		return tool.Result{}, paths.Suggest(ctx, call, path, err)
	}
	described := describe(path, info)
	// What cannot be opened is still described.
	if s, err := open(ctx, call, in.Encoding); err == nil {
		defer s.Close()
		described.Encoding = s.Encoding
		described.Lines = countLines(s)
	}
	return tool.Result{Output: described.String(), Metadata: described}, ctx.Err()
}

// countLines returns nil for a file that is not text, is too large or cannot be read.
func countLines(s *source) *int {
	if !s.Encoding.IsText() || s.info.Size > maxCounted {
		return nil
	}
	s.Skip(math.MaxInt)
	if s.Err() != nil {
		return nil
	}
	return &s.Number
}
