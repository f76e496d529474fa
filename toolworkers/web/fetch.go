package web

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const maxPage = 5 << 20

type fetchInput struct {
	URL     string  `json:"url"`
	Format  format  `json:"format,omitempty" jsonschema:"default text; markdown keeps links"`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"seconds; default 30, at most 120"`
}

// transfer is the metadata of a fetch or a download.
type transfer struct {
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Bytes       int64  `json:"bytes"`
	MovedTo     string `json:"moved_to,omitempty"`
	Path        string `json:"path,omitempty"`
}

func transferOf(response *http.Response, size int64) transfer {
	t := transfer{Status: response.StatusCode, ContentType: response.Header.Get("Content-Type"), Bytes: size}
	if response.Request.Response != nil { // the redirect that caused this request
		t.MovedTo = response.Request.URL.Redacted()
	}
	return t
}

func (t transfer) redirectNote() string {
	if t.MovedTo == "" {
		return ""
	}
	return "[Redirected to " + t.MovedTo + "]\n"
}

func fetch(c client) *tool.Tool {
	return tool.Define(tool.Definition[fetchInput]{
		Name: "fetch", Aliases: []string{"webfetch"}, Family: family, Kind: tool.Network,
		Description: "Read a web page or API response of up to 5 MB from a URL.",
		Refine:      refine.Enum("format", "text", "markdown", "html"),
		Synonyms:    map[string]string{"uri": "url", "link": "url"},
		Values:      map[string]string{"md": "markdown", "raw": "html", "json": "text"},
		Adapt:       dropPrompt,
		FromText:    func(text string) (fetchInput, error) { return fetchInput{URL: strings.TrimSpace(text)}, nil },
		Subject:     func(in fetchInput) string { return redacted(in.URL) },
		Effects:     func(_ *tool.Call, in fetchInput) (events.Effects, error) { return requestEffects(in.URL) },
		Run:         c.fetch,
	})
}

// dropPrompt removes the prompt with which other agents have a second model read the
// page. Here the caller reads it. Some give the address only in the prompt.
func dropPrompt(arguments tool.Arguments) error {
	addresses := slices.DeleteFunc(strings.Fields(arguments.Text("prompt")), func(word string) bool {
		return !strings.HasPrefix(word, "http://") && !strings.HasPrefix(word, "https://")
	})
	if len(addresses) == 1 {
		arguments.SetDefault("url", strings.TrimRight(addresses[0], ".,;:"))
	}
	delete(arguments, "prompt")
	return nil
}

func (c client) fetch(ctx context.Context, call *tool.Call, in fetchInput) (result tool.Result, err error) {
	r := request{
		address: in.URL, header: http.Header{"Accept": {in.Format.accept()}}, timeout: pageTimeouts.choose(in.Timeout),
		limit: maxPage, advice: "save it with download, and search the file",
	}
	err = c.get(ctx, call, r, func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		got := transferOf(response, int64(len(body)))
		page, err := render(body, got.ContentType, in.Format, response.Request.URL)
		if err != nil {
			return err
		}
		result = tool.Result{Metadata: got, Output: got.redirectNote() + cmp.Or(page, "[The page has no text.]")}
		return nil
	})
	return result, err
}
