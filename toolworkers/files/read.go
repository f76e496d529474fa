package files

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

func (d *desk) fileRead() *tool.Tool {
	return tool.Define(tool.Definition[pathInput]{
		Name: "file_read", Family: family, Kind: tool.Read,
		Description: "Read the whole of a text file of up to 10 MB, as it is, with no line numbers.",
		Synonyms:    paths.Synonyms("path"), Unlisted: []string{encodingArgument}, FromText: pathFromText, Subject: pathInput.subject, Effects: readingPath,
		Run: func(ctx context.Context, call *tool.Call, in pathInput) (tool.Result, error) {
			s, err := open(ctx, call, in.Encoding)
			if err != nil {
				return tool.Result{}, err
			}
			defer s.Close()
			if s.content == nil {
				return tool.Result{}, fmt.Errorf("%s is too large to read whole (%d bytes; the limit is 10 MB); page through it with view's offset and limit, or search it with grep", s.name(), s.info.Size)
			}
			if err := s.requireText(); err != nil {
				return tool.Result{}, err
			}
			text, err := s.Rest()
			return tool.Result{Output: text + s.label(), Metadata: readMetadata{Path: s.path, Bytes: s.info.Size}, Seen: d.seen(s)}, err
		},
	})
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
	Offset int `json:"offset,omitempty"`
	lineSpan
	encoded
}

// bounds returns the lines asked for. last is math.MaxInt for the end of the file.
func (in rangeInput) bounds() (first, last int, err error) {
	if len(in.Range) == 2 {
		in.Start, in.End = in.Range[0], in.Range[1]
	}
	first, last = max(cmp.Or(in.Start, in.From, in.Offset), 1), cmp.Or(max(in.End, 0), math.MaxInt)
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

func (d *desk) readFile() *tool.Tool {
	return tool.Define(tool.Definition[rangeInput]{
		Name: "read_file", Family: family, Kind: tool.Read,
		Description: "Read a range of lines from a text file: at most 2000 lines or 50000 characters. A larger request gets the file's statistics and smaller ranges to try.",
		Refine: func(schema *jsonschema.Schema) {
			atLeast(0, "start_line", "startLine", "offset", "limit")(schema)
			refineSpan(schema)
		},
		Unlisted: []string{"offset", "view_range", encodingArgument},
		Synonyms: paths.Synonyms("path", lineSynonyms...),
		FromText: func(text string) (rangeInput, error) {
			path, err := paths.FromText(text)
			return rangeInput{Path: path}, err
		},
		Subject: func(in rangeInput) string { return in.Path },
		Effects: func(call *tool.Call, in rangeInput) (events.Effects, error) {
			if _, _, err := in.bounds(); err != nil {
				return events.Effects{}, err
			}
			return reading(call, in.Path)
		},
		Run: d.readRange,
	})
}

type rangeMetadata struct {
	readMetadata
	RequestedStart int  `json:"requested_start_line"`
	RequestedEnd   int  `json:"requested_end_line,omitempty"`
	Numbered       bool `json:"show_line_numbers"`
}

func (d *desk) readRange(ctx context.Context, call *tool.Call, in rangeInput) (tool.Result, error) {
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
			return tooMuch(s, first, s.Number-first), s.Err()
		}
		characters++
		if in.Numbered {
			body.WriteString(numbered(s.Number, line))
		} else {
			body.WriteString(line + "\n")
		}
	}
	metadata := rangeMetadata{readMetadata: s.metadata(min(first, s.Number), s.Number), RequestedStart: first, Numbered: in.Numbered}
	header := fmt.Sprintf("%s (lines %d-%d of %s", s.name(), metadata.StartLine, metadata.EndLine, s.extent())
	if last != math.MaxInt {
		metadata.RequestedEnd = last
		if last != metadata.EndLine {
			header += fmt.Sprintf("; asked for %d-%d", first, last)
		}
	}
	return tool.Result{Output: header + ")\n\n" + body.String() + s.label(), Metadata: metadata, Seen: d.seen(s)}, s.Err()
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

// tooMuch answers a request of which only the first fit lines are within the limits.
func tooMuch(s *source, first, fit int) tool.Result {
	metadata := overflowMetadata{infoMetadata: describe(s.path, s.info), TooLarge: true, Suggested: []lineRange{}}
	total, known := s.total()
	if known {
		metadata.Lines = &total
	} else {
		total = math.MaxInt
	}
	output := fmt.Sprintf("Not read: the request is over the limit of %d lines or %d characters.\n%s\n", maxRangeLines, maxRangeCharacters, metadata.infoMetadata)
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
