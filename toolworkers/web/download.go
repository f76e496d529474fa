package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

const maxDownload = 100 << 20

type downloadInput struct {
	URL     string  `json:"url"`
	Path    string  `json:"path"`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"seconds; default 300, at most 600"`
}

func download(c client) *tool.Tool {
	return tool.Define(tool.Definition[downloadInput]{
		Name: "download", Family: family, Kind: tool.Network,
		Description: "Save a URL of up to 100 MB to a file. A failed download leaves the file as it was.",
		Synonyms:    paths.Synonyms("path"),
		FromText:    downloadFromText,
		Subject:     func(in downloadInput) string { return redacted(in.URL) + " to " + in.Path },
		Effects:     downloadEffects,
		Preview: func(_ context.Context, call *tool.Call, in downloadInput) (tool.Preview, error) {
			path, err := paths.Resolve(call, in.Path)
			if err == nil {
				err = checkTarget(call, path)
			}
			return tool.Preview{}, err
		},
		Run: c.download,
	})
}

func downloadFromText(text string) (downloadInput, error) {
	address, path, ok := strings.Cut(text, "|||")
	if !ok {
		return downloadInput{}, errors.New("give URL|||FILE, or a JSON object")
	}
	return downloadInput{URL: strings.TrimSpace(address), Path: strings.TrimSpace(path)}, nil
}

func downloadEffects(call *tool.Call, in downloadInput) (events.Effects, error) {
	effects, err := requestEffects(in.URL)
	if err != nil {
		return effects, err
	}
	if in.Path == "" || strings.HasSuffix(in.Path, "/") {
		return effects, errors.New("path must name the file to save, not just its folder")
	}
	path, err := paths.Resolve(call, in.Path)
	effects.Writes = []string{path}
	return effects, err
}

func (c client) download(ctx context.Context, call *tool.Call, in downloadInput) (tool.Result, error) {
	path := call.Approved.Writes[0]
	if err := checkTarget(call, path); err != nil {
		return tool.Result{}, err
	}
	// The body waits in a file with no name, so that neither a failure nor a
	// crash leaves anything behind, not even a folder.
	body, err := os.CreateTemp("", "kamaji-download-")
	if err != nil {
		return tool.Result{}, fmt.Errorf("%w; TMPDIR must name a writable folder", err)
	}
	defer body.Close()
	_ = os.Remove(body.Name())
	sum := sha256.New()
	got, err := c.receive(ctx, call, in, io.MultiWriter(body, sum))
	if err != nil {
		return tool.Result{}, err
	}
	defer workspace.Lock(ctx, call.Workspace)()
	if err := checkTarget(call, path); err != nil {
		return tool.Result{}, err
	}
	if err := workspace.Write(call.Workspace, path, io.NewSectionReader(body, 0, got.Bytes)); err != nil {
		return tool.Result{}, err
	}
	got.Path = path
	return tool.Result{
		Metadata: got, Seen: map[string]string{path: hex.EncodeToString(sum.Sum(nil))},
		Output: fmt.Sprintf("%sSuccessfully downloaded %d bytes to %s (content-type: %s)",
			got.redirectNote(), got.Bytes, paths.Show(in.Path), text.OneLine(cmp.Or(got.ContentType, "unknown"), 100)),
	}, nil
}

func (c client) receive(ctx context.Context, call *tool.Call, in downloadInput, body io.Writer) (got transfer, err error) {
	r := request{
		// If gzip were accepted, an archive that a server marks as encoded would be saved unpacked.
		address: in.URL, header: http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}},
		timeout: fileTimeouts.choose(in.Timeout), limit: maxDownload, advice: "use a program such as curl",
	}
	err = c.get(ctx, call, r, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return statusErrorOf(response)
		}
		size, err := io.Copy(body, response.Body)
		got = transferOf(response, size)
		return err
	})
	return got, err
}

// checkTarget refuses a path that is not a file, and a file that the agent has not read
// or that has changed since.
func checkTarget(call *tool.Call, path string) error {
	seen, known := call.Seen[path]
	hashed := len(seen) == hex.EncodedLen(sha256.Size) // a very large file has a size and time in place of a hash
	info, err := workspace.Stat(call.Workspace, path)
	regular := err == nil && info.Mode.IsRegular()
	switch {
	case regular && info.Size > 0 && !known && !call.Scripted:
		return fmt.Errorf("%s exists, and you have not read it; save under another name, or delete it first", paths.Show(path))
	case errors.Is(err, fs.ErrNotExist) || regular && !hashed:
		return nil
	}
	now, err := workspace.Hash(call.Workspace, path)
	if err == nil && now != seen {
		return fmt.Errorf("%s has changed since you read it; read it again, or save under another name", paths.Show(path))
	}
	return err
}
