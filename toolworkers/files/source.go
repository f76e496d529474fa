package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"unicode/utf8"

	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// source is a file that is open for reading.
type source struct {
	*textfile.Lines
	file    *os.File
	path    string
	info    workspace.Info
	content []byte // nil above maxWhole
	// lenient has lines that are not UTF-8 read as Windows-1252, and not refused.
	lenient bool
}

// open opens the file that a call may read.
func open(ctx context.Context, call *tool.Call) (*source, error) {
	s := &source{path: call.Approved.Reads[0]}
	var err error
	s.file, s.info, err = workspace.Open(call.Workspace, s.path)
	switch {
	case errors.Is(err, workspace.ErrFolder):
		return nil, fmt.Errorf("%w; ls_tree or glob lists it", err)
	case err != nil:
		return nil, paths.Suggest(ctx, call, s.path, err)
	}
	if s.content, err = readUpTo(s.file, s.info.Size, maxWhole); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if s.content == nil {
		s.Lines = textfile.NewLines(ctx, s.file, maxWhole)
	} else {
		s.info.Size = int64(len(s.content))
		s.Lines = textfile.NewLines(ctx, bytes.NewReader(s.content), s.info.Size)
	}
	return s, nil
}

// readUpTo returns all of a file, or nil if it has more than limit bytes. size is
// only a guess, since a file can grow, and those in /proc claim to be empty.
func readUpTo(file *os.File, size, limit int64) ([]byte, error) {
	if size > limit {
		return nil, nil
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if n, err := buffer.ReadFrom(io.NewSectionReader(file, 0, limit+1)); err != nil || n > limit {
		return nil, err
	}
	return buffer.Bytes(), nil
}

func (s *source) Close() error { return s.file.Close() }

func (s *source) name() string { return paths.Show(s.path) }

// seen records that the agent knows this version of the file.
func (d *desk) seen(s *source) map[string]string {
	if s.content == nil {
		return map[string]string{s.path: stamp(s.info)}
	}
	return map[string]string{s.path: d.keep(s.content)}
}

func (s *source) requireText() error {
	if s.Encoding == textfile.Binary {
		return fmt.Errorf("%s is a binary file (%d bytes), not UTF-8 text; view shows an image, and file_info describes any file", s.name(), s.info.Size)
	}
	return nil
}

// skipTo passes over the lines before first, which counts from 1.
func (s *source) skipTo(first int) error {
	if s.Skip(first - 1); first > 1 && !s.More() && s.Err() == nil {
		return fmt.Errorf("%s ends at line %d, so there is no line %d; start earlier", s.name(), s.Number, first)
	}
	return s.Err()
}

// maskSlack is read beyond what is shown of a line, so that a key that straddles
// the cut is still masked.
const maskSlack = 4096

// line returns up to limit characters of the next line, and whether that is all.
func (s *source) line(call *tool.Call, limit int) (string, bool, error) {
	raw, whole := s.Next(limit*utf8.UTFMax + maskSlack)
	for range utf8.UTFMax - 1 { // the cut may have split a character
		if r, _ := utf8.DecodeLastRune(raw); !whole && r == utf8.RuneError {
			raw = raw[:len(raw)-1]
		}
	}
	line := string(raw)
	if !utf8.Valid(raw) {
		if !s.lenient {
			return "", false, fmt.Errorf("%s is not valid UTF-8 at line %d; the tool read shows it as Windows-1252", s.name(), s.Number)
		}
		line, _ = textfile.Decode(raw)
	}
	if line = call.Secrets.Mask(line); len(line) > limit {
		if characters := []rune(line); len(characters) > limit {
			return string(characters[:limit]), false, s.Err()
		}
	}
	return line, whole, s.Err()
}

// total reads on to count the lines. It reports false, and does not, if the file
// is so large that each page would wait for it.
func (s *source) total() (int, bool) {
	if s.content == nil && s.More() {
		return 0, false
	}
	s.Skip(math.MaxInt)
	return s.Number, true
}

// extent describes the whole file, for "lines 1-50 of ...".
func (s *source) extent() string {
	if total, known := s.total(); known {
		return fmt.Sprint(total)
	}
	return fmt.Sprintf("a %d MB file", s.info.Size>>20)
}

func numbered(number int, line string) string {
	const gutter = "      "
	digits := strconv.Itoa(number)
	return gutter[min(len(digits), len(gutter)):] + digits + "│ " + line + "\n"
}

// readMetadata describes the part of a file that was returned.
type readMetadata struct {
	Path       string `json:"path"`
	Bytes      int64  `json:"bytes"`
	StartLine  int    `json:"start_line,omitempty"`
	EndLine    int    `json:"end_line,omitempty"`
	TotalLines int    `json:"total_lines,omitempty"`
	More       bool   `json:"more,omitempty"`
	MediaType  string `json:"media_type,omitempty"`
}

func (s *source) metadata(first, last int) readMetadata {
	total, known := s.total()
	return readMetadata{Path: s.path, Bytes: s.info.Size, StartLine: first, EndLine: last, TotalLines: total, More: !known || last < total}
}
