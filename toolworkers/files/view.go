package files

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	maxUnpaged   = 250 << 10
	defaultLines = 2000
	maxLineWidth = 2000
	// frameSize is room for what surrounds the lines of a page, apart from the path.
	frameSize = 300
)

type viewInput struct {
	Path   string `json:"path"`
	Offset *int   `json:"offset,omitempty" jsonschema:"lines to skip"`
	Limit  int    `json:"limit,omitempty" jsonschema:"default 2000"`
	Start  int    `json:"start_line,omitempty"`
	End    int    `json:"end_line,omitempty"`
	lineSpan
	encoded
}

// lineSpan is a range as Anthropic's editor tool takes it: the first and the last
// line, counted from 1, with -1 for the end.
type lineSpan struct {
	Range []int `json:"view_range,omitempty"`
}

func refineSpan(schema *jsonschema.Schema) {
	schema.Properties["view_range"].MinItems, schema.Properties["view_range"].MaxItems = new(2), new(2)
}

var lineSynonyms = []string{
	"start_line start line line_start from_line first_line", "end_line end line_end to_line last_line",
	"view_range range line_range", "limit max_lines num_lines count",
}

// paged restates a range of lines as an offset and a limit.
func (in viewInput) paged() (viewInput, error) {
	if len(in.Range) == 2 {
		in.Start, in.End = in.Range[0], in.Range[1]
	}
	if in.Start > 0 || in.Offset == nil && in.End != 0 {
		in.Offset = new(max(in.Start, 1) - 1)
	}
	if in.End > 0 {
		in.Limit = in.End - *in.Offset
		if in.Limit <= 0 {
			return in, fmt.Errorf("line %d is before line %d; give the first line, then the last", in.End, *in.Offset+1)
		}
	}
	return in, nil
}

// viewFromText reads "path", "path:offset" or "path:offset:limit".
func viewFromText(text string) (in viewInput, err error) {
	if in.Path, err = paths.FromText(text); err != nil {
		return in, err
	}
	for range 2 {
		colon := strings.LastIndexByte(in.Path, ':')
		number, err := strconv.Atoi(in.Path[colon+1:])
		if colon <= 0 || err != nil {
			break
		}
		if in.Offset != nil {
			in.Limit = *in.Offset
		}
		in.Path, in.Offset = in.Path[:colon], &number
	}
	return in, nil
}

func (d *desk) view() *tool.Tool {
	definition := d.viewing(false)
	definition.Name, definition.Aliases = "view", []string{"read_image"}
	definition.Description = "Read a file, with line numbers, or see an image."
	return tool.Define(definition)
}

func (d *desk) read() *tool.Tool {
	definition := d.viewing(true)
	definition.Name = "read"
	definition.Description = "Read a file as view does, but with no need of a range for a large one."
	return tool.Define(definition)
}

func (d *desk) viewing(anySize bool) tool.Definition[viewInput] {
	synonyms := paths.Synonyms("path", lineSynonyms...)
	synonyms["pages"] = "" // of a PDF, whose refusal says more
	return tool.Definition[viewInput]{
		Family: family, Kind: tool.Read,
		Refine: func(schema *jsonschema.Schema) {
			atLeast(0, "offset", "limit")(schema)
			refineSpan(schema)
		},
		Unlisted: []string{"start_line", "end_line", "view_range", encodingArgument},
		Synonyms: synonyms, FromText: viewFromText,
		Subject: func(in viewInput) string { return in.Path },
		Effects: func(call *tool.Call, in viewInput) (events.Effects, error) { return reading(call, in.Path) },
		Run: func(ctx context.Context, call *tool.Call, in viewInput) (tool.Result, error) {
			in, err := in.paged()
			if err != nil {
				return tool.Result{}, err
			}
			s, err := open(ctx, call, in.Encoding)
			if err != nil {
				return tool.Result{}, err
			}
			defer s.Close()
			result, err := view(call, s, in, anySize || in.Offset != nil || in.Limit > 0)
			if err == nil {
				result.Seen = d.seen(s)
			}
			return result, err
		},
	}
}

func view(call *tool.Call, s *source, in viewInput, paged bool) (tool.Result, error) {
	if mediaType := imageTypeOf(s); mediaType != "" && (mediaType != svg || !paged) {
		return showImage(s, mediaType), nil
	}
	if err := s.requireText(); err != nil {
		return tool.Result{}, err
	}
	if s.info.Size > maxUnpaged && !paged {
		return tool.Result{}, fmt.Errorf(`%s is too large to view at once (%d bytes; the limit is 250 KB). Page through it with offset and limit, as in {"path":%q,"offset":0,"limit":500}, or search it with grep`,
			s.name(), s.info.Size, in.Path)
	}
	first := *cmp.Or(in.Offset, new(0)) + 1
	if err := s.skipTo(first); err != nil {
		return tool.Result{}, err
	}
	if !s.More() {
		return tool.Result{Output: fmt.Sprintf("📄 %s is empty", s.name()), Metadata: s.metadata(0, 0)}, s.Err()
	}
	return page(call, s, cmp.Or(in.Limit, defaultLines))
}

// page shows up to limit lines, and fewer if the reader cannot take them all.
func page(call *tool.Call, s *source, limit int) (tool.Result, error) {
	var body strings.Builder
	first, last, cut := s.Number+1, s.Number, false
	for last-first+1 < limit && s.More() {
		line, whole, err := s.line(call, maxLineWidth)
		if err != nil {
			return tool.Result{}, err
		}
		if !whole {
			line += "..."
		}
		line = numbered(s.Number, line)
		if last >= first && body.Len()+len(line) > call.OutputLimit-frameSize-len(s.path)-len(s.label()) {
			break
		}
		body.WriteString(line)
		last, cut = s.Number, cut || !whole
	}
	metadata := s.metadata(first, last)
	if cut {
		remedy := "file_read gives them whole"
		if s.content == nil {
			remedy = "grep finds text in the rest"
		}
		fmt.Fprintf(&body, "\n(Lines are cut at %d characters. %s)", maxLineWidth, remedy)
	}
	if metadata.More {
		fmt.Fprintf(&body, "\n(File has more lines. Use offset=%d to continue)", last)
	}
	output := fmt.Sprintf("📄 %s (lines %d-%d of %s)\n\n%s", s.name(), first, last, s.extent(), body.String()+s.label())
	return tool.Result{Output: output, Metadata: metadata}, s.Err()
}
