package files

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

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

func fileInfo() *tool.Tool {
	return tool.Define(tool.Definition[pathInput]{
		Name: "file_info", Family: family, Kind: tool.Read,
		Description: "Describe a file or directory without showing its content: type, size, modified time, suffix, encoding and line count.",
		Synonyms:    paths.Synonyms("path"), Unlisted: []string{encodingArgument}, FromText: pathFromText, Subject: pathInput.subject, Effects: readingPath,
		Run: func(ctx context.Context, call *tool.Call, in pathInput) (tool.Result, error) {
			path := call.Approved.Reads[0]
			info, err := workspace.Stat(call.Workspace, path)
			if err != nil {
				return tool.Result{}, paths.Suggest(ctx, call, path, err)
			}
			described := describe(path, info)
			// What cannot be opened is still described.
			if s, err := open(ctx, call, in.Encoding); err == nil {
				defer s.Close()
				described.Encoding, described.Lines = measure(s)
			}
			return tool.Result{Output: described.String(), Metadata: described}, ctx.Err()
		},
	})
}

func measure(s *source) (encoding textfile.Encoding, lines *int) {
	encoding = s.Encoding
	if !encoding.IsText() || s.info.Size > maxCounted {
		return encoding, nil
	}
	s.Skip(math.MaxInt)
	if s.Err() != nil {
		return encoding, nil
	}
	return encoding, &s.Number
}
