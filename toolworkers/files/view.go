package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger/attach"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	maxUnpaged   = 250 << 10
	defaultLines = 2000
	maxLineWidth = 2000
	// pageOverhead is the room for a page's header and footer, apart from the path.
	pageOverhead = 300
)

type viewInput struct {
	Path   string `json:"path"`
	Offset *int   `json:"offset,omitempty" jsonschema:"lines to skip"`
	Limit  int    `json:"limit,omitempty" jsonschema:"default 2000"`
	Start  int    `json:"start_line,omitempty"`
	End    int    `json:"end_line,omitempty"`
	// Range is the first and last line, from 1, with -1 for the end, as in Anthropic's editor tool.
	Range []int `json:"view_range,omitempty"`
	encoded
}

func refineSpan(schema *jsonschema.Schema) {
	schema.Properties["view_range"].MinItems, schema.Properties["view_range"].MaxItems = new(2), new(2)
}

var lineSynonyms = []string{
	"start_line start line line_start from_line first_line", "end_line end line_end to_line last_line",
	"view_range range line_range", "limit max_lines num_lines count",
}

// paged converts a range of lines to an offset and a limit.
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
		in.Path = in.Path[:colon]
		in.Offset = &number
	}
	return in, nil
}

// viewTool defines view or read. With anySize, a large file needs no range.
func (sf *seenFiles) viewTool(name, description string, anySize bool, aliases ...string) *tool.Tool {
	synonyms := paths.Synonyms("path", lineSynonyms...)
	synonyms["pages"] = "" // for PDFs; the error for a PDF is more useful than "unknown argument"
	return tool.Define(tool.Definition[viewInput]{
		Name: name, Aliases: aliases, Description: description, Family: family, Kind: tool.Read,
		Refine:   refine.Min(0, "offset", "limit").And(refineSpan),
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
				result.Seen = sf.seen(s)
			}
			return result, err
		},
	})
}

func view(call *tool.Call, s *source, in viewInput, paged bool) (tool.Result, error) {
	if mediaType := imageTypeOf(s); mediaType != "" && (mediaType != svg || !paged) {
		return showImage(s, mediaType), nil
	}
	if err := s.requireText(); err != nil {
		return tool.Result{}, err
	}
	if s.info.Size > maxUnpaged && !paged {
		return tool.Result{}, fmt.Errorf(`%s is too large to view at once (%d bytes; the limit is 250 KB). `+
			`Page through it with offset and limit, as in {"path":%q,"offset":0,"limit":500}, or search it with grep`,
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
		if last >= first && body.Len()+len(line) > call.OutputLimit-pageOverhead-len(s.path)-len(s.encodingNote()) {
			break
		}
		body.WriteString(line)
		last = s.Number
		cut = cut || !whole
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
	output := fmt.Sprintf("📄 %s (lines %d-%d of %s)\n\n%s", s.name(), first, last, s.describeLength(), body.String()+s.encodingNote())
	return tool.Result{Output: output, Metadata: metadata}, s.Err()
}

// imageTypeOf detects the type from a binary file's content, or else from its name. It returns
// "" for a file that is not an image.
func imageTypeOf(s *source) string {
	if s.Encoding == textfile.Binary {
		head := make([]byte, 512)
		n, _ := s.file.ReadAt(head, 0) // a short file is no failure
		if mediaType := attach.MediaType(head[:n]); mediaType != "" {
			return mediaType
		}
	}
	return imageTypes[strings.ToLower(filepath.Ext(s.path))]
}

const svg = "image/svg+xml"

var imageTypes = map[string]string{
	".svg": svg, ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png",
	".gif": "image/gif", ".webp": "image/webp", ".bmp": "image/bmp",
}

// showImage attaches an image. One that cannot be sent is only described.
func showImage(s *source, mediaType string) tool.Result {
	format := strings.ToUpper(strings.TrimSuffix(strings.TrimPrefix(mediaType, "image/"), "+xml"))
	result := tool.Result{
		Output:   fmt.Sprintf("%s is an image: %s, %d bytes", s.name(), strings.Replace(format, "WEBP", "WebP", 1), s.info.Size),
		Metadata: readMetadata{Path: s.path, Bytes: s.info.Size, MediaType: mediaType},
	}
	if mediaType == svg {
		result.Output += ". Give an offset of 0 to read its source."
		return result
	}
	picture, err := s.picture()
	if errors.Is(err, attach.ErrNoImage) {
		err = errors.New("its content is damaged or of another kind")
	}
	if err != nil {
		result.Output += fmt.Sprintf(". It cannot be shown: %v.", err)
		return result
	}
	result.Output += fmt.Sprintf(", %d×%d pixels", picture.Original.X, picture.Original.Y)
	if picture.Size != picture.Original {
		result.Output += fmt.Sprintf(". It is shown scaled to %d×%d; crop a copy to see detail.", picture.Size.X, picture.Size.Y)
	}
	result.Images = []tool.Image{{Name: filepath.Base(s.path), MediaType: picture.MediaType, Data: picture.Data}}
	return result
}

func (s *source) picture() (_ attach.Picture, err error) {
	content := s.content
	if content == nil {
		if content, err = readUpTo(s.file, s.info.Size, attach.MaxFileSize); err != nil {
			return attach.Picture{}, err
		}
	}
	if content == nil {
		return attach.Picture{}, fmt.Errorf("the limit is %d MB; scale it down first", attach.MaxFileSize>>20)
	}
	return attach.Fit(content)
}
