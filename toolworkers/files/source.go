package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

type source struct {
	*textfile.Lines
	file    *os.File
	path    string
	info    workspace.Info
	content []byte // nil above maxInMemory
	// notUTF8 is a sample of the first line that is not UTF-8, if the encoding is unknown.
	notUTF8 string
}

// open opens the file that a call may read, in the encoding that it names, if any.
func open(ctx context.Context, call *tool.Call, encoding string) (*source, error) {
	named, err := textfile.Named(encoding)
	if err != nil {
		return nil, err
	}
	s := &source{path: call.Approved.Reads[0]}
	s.file, s.info, err = workspace.Open(call.Workspace, s.path)
	switch {
	case errors.Is(err, workspace.ErrFolder):
		return nil, fmt.Errorf("%w; ls_tree or glob lists it", err)
	case err != nil:
		return nil, paths.Suggest(ctx, call, s.path, err)
	}
	if s.content, err = readUpTo(s.file, s.info.Size, maxInMemory); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if s.content == nil {
		s.Lines = textfile.NewLines(ctx, s.file, maxInMemory, named)
	} else {
		s.info.Size = int64(len(s.content))
		s.Lines = textfile.NewLines(ctx, bytes.NewReader(s.content), s.info.Size, named)
		if !textfile.IsUTF8(s.content) {
			for line := range bytes.Lines(s.content) {
				s.detectEncoding(line)
			}
		}
	}
	return s, nil
}

// detectEncoding marks the encoding as unknown if a line is not UTF-8.
func (s *source) detectEncoding(line []byte) {
	if s.Encoding == textfile.UTF8 && !textfile.IsUTF8(line) {
		s.Encoding, s.notUTF8 = textfile.Unknown, textfile.Sample(line)
	}
}

func (s *source) encodingNote() string {
	if s.Encoding != textfile.Unknown {
		return ""
	}
	return notUTF8(s.notUTF8)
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

// seen returns the file's version, for the result's Seen.
func (sf *seenFiles) seen(s *source) map[string]string {
	if s.content == nil {
		return map[string]string{s.path: versionStamp(s.info)}
	}
	return map[string]string{s.path: sf.remember(s.content)}
}

func (s *source) requireText() error {
	head := s.content[:min(len(s.content), pdfHeaderWindow)]
	switch {
	case s.Encoding == textfile.PDF, strings.EqualFold(filepath.Ext(s.path), ".pdf") && bytes.Contains(head, []byte("%PDF-")):
		return fmt.Errorf("%s is a PDF (%d bytes), not text; %s", s.name(), s.info.Size, textfile.PDFAdvice)
	case s.Encoding == textfile.Binary:
		return fmt.Errorf(`%s is a binary file (%d bytes), not UTF-8 text; view shows an image, and file_info describes any file. `+
			`If it is UTF-16 with no byte-order mark, add "encoding": "utf-16le" or "utf-16be"`,
			s.name(), s.info.Size)
	}
	return nil
}

// pdfHeaderWindow is how far into a file PDF readers look for its header.
const pdfHeaderWindow = 1024

// skipTo skips the lines before first, which counts from 1.
func (s *source) skipTo(first int) error {
	s.Skip(first - 1)
	if first > 1 && !s.More() && s.Err() == nil {
		return fmt.Errorf("%s ends at line %d, so there is no line %d; start earlier", s.name(), s.Number, first)
	}
	return s.Err()
}

// maskOverlap is read beyond what is shown of a line, so that a key that straddles
// the cut is still masked.
const maskOverlap = 4096

// line returns up to limit characters of the next line, and whether that is all.
func (s *source) line(call *tool.Call, limit int) (string, bool, error) {
	raw, whole := s.Next(limit*utf8.UTFMax + maskOverlap)
	for range utf8.UTFMax - 1 { // the cut may have split a character
		if r, _ := utf8.DecodeLastRune(raw); !whole && r == utf8.RuneError {
			raw = raw[:len(raw)-1]
		}
	}
	s.detectEncoding(raw)
	line := strings.ToValidUTF8(string(raw), "\ufffd")
	line = call.Secrets.Mask(line)
	if len(line) > limit {
		if characters := []rune(line); len(characters) > limit {
			return string(characters[:limit]), false, s.Err()
		}
	}
	return line, whole, s.Err()
}

// total counts the lines by reading to the end. It reports false for a large file with
// lines left, since counting would slow down every page.
func (s *source) total() (int, bool) {
	if s.content == nil && s.More() {
		return 0, false
	}
	s.Skip(math.MaxInt)
	return s.Number, true
}

// describeLength describes the whole file, for "lines 1-50 of ...".
func (s *source) describeLength() string {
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
