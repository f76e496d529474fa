package web

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	publicSourcegraph = "https://sourcegraph.com"
	defaultResults    = 10
	maxResults        = 20
	defaultContext    = 10
	maxStream         = 32 << 20
	// Sourcegraph's display limit counts matched lines, and a result is a file.
	matchesPerResult = 10
)

type sourcegraphInput struct {
	Query   string  `json:"query" jsonschema:"keywords, and filters such as lang:go or repo:NAME"`
	Count   int     `json:"count,omitempty" jsonschema:"results; default 10, at most 20"`
	Context *int    `json:"context_window,omitempty" jsonschema:"lines around each match; default 10"`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"seconds; default 30, at most 120"`
}

type searchSummary struct {
	Matches int `json:"matches"`
	Results int `json:"results"`
}

type codeSearch struct {
	client
	endpoint string
	token    string
}

func sourcegraph(c client, getenv func(string) string) *tool.Tool {
	s := codeSearch{
		client: c, token: strings.TrimSpace(getenv("SRC_ACCESS_TOKEN")),
		endpoint: strings.TrimRight(cmp.Or(strings.TrimSpace(getenv("SRC_ENDPOINT")), publicSourcegraph), "/"),
	}
	return tool.Define(tool.Definition[sourcegraphInput]{
		Name: "sourcegraph", Family: family, Kind: tool.Network,
		Description: "Search the code of public repositories with Sourcegraph.",
		Refine:      refine.Min(0, "count", "context_window"),
		FromText: func(text string) (sourcegraphInput, error) {
			return sourcegraphInput{Query: strings.TrimSpace(text)}, nil
		},
		Subject: func(in sourcegraphInput) string { return in.Query },
		Effects: s.effects,
		Run:     s.search,
	})
}

func (s codeSearch) effects(_ *tool.Call, in sourcegraphInput) (events.Effects, error) {
	if strings.TrimSpace(in.Query) == "" {
		return events.Effects{}, errors.New("the query is empty; say what to search for")
	}
	effects, err := requestEffects(s.endpoint)
	if err != nil {
		return effects, fmt.Errorf("SRC_ENDPOINT: %w", err)
	}
	return effects, nil
}

func (s codeSearch) search(ctx context.Context, call *tool.Call, in sourcegraphInput) (tool.Result, error) {
	found := searchResults{wanted: min(cmp.Or(in.Count, defaultResults), maxResults)}
	query := url.Values{
		"q": {in.Query}, "v": {"V3"}, "t": {"keyword"}, "cm": {"true"},
		"cl":      {strconv.Itoa(*cmp.Or(in.Context, new(defaultContext)))},
		"display": {strconv.Itoa(found.wanted * matchesPerResult)},
	}
	r := request{
		address: s.endpoint + "/.api/search/stream?" + query.Encode(), header: http.Header{"Accept": {"text/event-stream"}},
		timeout: pageTimeouts.choose(in.Timeout), limit: maxStream, advice: "narrow the query, or lower context_window",
	}
	if s.token != "" {
		r.header.Set("Authorization", "token "+s.token)
	}
	err := s.get(ctx, call, r, func(response *http.Response) error { return found.read(response.Body) })
	if refused, ok := errors.AsType[statusError](err); ok &&
		(refused.code == http.StatusUnauthorized || refused.code == http.StatusForbidden) {
		err = fmt.Errorf("%w\nThe server wants a valid token in SRC_ACCESS_TOKEN.", err)
	}
	if err != nil && len(found.results) == 0 {
		return tool.Result{}, err
	}
	site, _ := parseAddress(s.endpoint) // effects has checked it
	site.User = nil
	return tool.Result{Output: found.describe(site), Metadata: searchSummary{Matches: found.total(), Results: len(found.results)}}, err
}

const previewLength = 100

// searchResults collects Sourcegraph's event stream.
type searchResults struct {
	wanted   int
	results  []result
	received int // matches in the stream, kept or not
	counted  int // matches by the server's count, sent or not
	alerts   []string
}

// result is a file, a repository or a commit. Line numbers count from 0, except a symbol's.
type result struct {
	Repository string   `json:"repository"`
	Path       string   `json:"path"`
	Branches   []string `json:"branches"`
	Commit     string   `json:"commit"`
	URL        string   `json:"url"`
	Message    string   `json:"message"`
	Chunks     []chunk  `json:"chunkMatches"`
	// Lines comes from older servers, which have no chunks.
	Lines []struct {
		Text   string `json:"line"`
		Number int    `json:"lineNumber"`
	} `json:"lineMatches"`
	Symbols []struct {
		Name string `json:"name"`
		Line int    `json:"line"`
	} `json:"symbols"`
}

type chunk struct {
	Content string   `json:"content"`
	Start   position `json:"contentStart"`
	Ranges  []span   `json:"ranges"`
}

type span struct{ Start, End position }

type position struct {
	Line int `json:"line"`
}

// read handles events up to "done".
func (f *searchResults) read(stream io.Reader) error {
	lines := bufio.NewScanner(io.MultiReader(stream, strings.NewReader("\n\n")))
	lines.Buffer(nil, 2*maxStream)
	var event string
	var data []byte
	for lines.Scan() {
		field, value, _ := strings.Cut(lines.Text(), ":")
		switch {
		case field == "event":
			event = strings.TrimSpace(value)
		case field == "data":
			data = append(append(data, value...), '\n')
		case lines.Text() != "":
		case event == "done":
			return nil
		default:
			if err := f.handleEvent(event, data); err != nil {
				return err
			}
			event, data = "", nil
		}
	}
	return cmp.Or(lines.Err(),
		errors.New("the answer ended before the search did; try again, and check that SRC_ENDPOINT is a Sourcegraph server"))
}

func (f *searchResults) handleEvent(event string, data []byte) error {
	var results []result
	var status struct {
		Matches     int    `json:"matchCount"`
		Title       string `json:"title"`
		Description string `json:"description"`
		Message     string `json:"message"`
	}
	var err error
	switch event {
	case "matches":
		err = json.Unmarshal(data, &results)
	case "progress", "alert", "error":
		err = json.Unmarshal(data, &status)
	}
	switch {
	case err != nil:
		return fmt.Errorf("a %s event cannot be read (%w); try again", event, err)
	case event == "error":
		return errors.New("the search failed: " + text.OneLine(status.Message, 500))
	case event == "alert":
		f.alerts = append(f.alerts, text.OneLine(status.Title+": "+status.Description, 500))
	}
	f.counted = max(f.counted, status.Matches)
	for _, r := range results {
		f.received += r.matches()
	}
	f.results = append(f.results, results[:min(len(results), f.wanted-len(f.results))]...)
	return nil
}

func (r result) matches() int {
	count := len(r.Lines) + len(r.Symbols)
	for _, c := range r.Chunks {
		count += max(len(c.Ranges), 1)
	}
	return max(count, 1)
}

func (f *searchResults) total() int { return max(f.counted, f.received) }

func (f *searchResults) describe(site *url.URL) string {
	var out strings.Builder
	switch f.total() {
	case 0:
		out.WriteString("No matches found.\n")
	case 1:
		out.WriteString("Found 1 match\n")
	default:
		fmt.Fprintf(&out, "Found %d matches\n", f.total())
	}
	for _, alert := range f.alerts {
		out.WriteString("Note: " + alert + "\n")
	}
	for _, r := range f.results {
		fmt.Fprintf(&out, "\n📦 %s\n", r.Repository)
		if r.Path != "" {
			fmt.Fprintf(&out, "📄 %s\n", r.Path)
		}
		fmt.Fprintf(&out, "🔗 %s\n", r.link(site))
		r.writeLines(&out)
	}
	return text.Clean(out.String())
}

func (r result) link(site *url.URL) string {
	if strings.HasPrefix(r.URL, "/") {
		return site.String() + r.URL
	}
	path := "/" + r.Repository
	if revision := cmp.Or(append(slices.Clone(r.Branches), r.Commit)...); revision != "" {
		path += "@" + revision
	}
	if r.Path != "" {
		path += "/-/blob/" + r.Path
	}
	return site.String() + (&url.URL{Path: path}).EscapedPath()
}

// writeLines marks a matching line with a colon and one of context with a dash.
func (r result) writeLines(out *strings.Builder) {
	write := func(number int, mark, line string) {
		line = strings.TrimRight(line, "\r\n")
		if characters := []rune(text.Head(line, 8*previewLength)); len(characters) > previewLength {
			line = string(characters[:previewLength]) + "..."
		}
		fmt.Fprintf(out, "Line %d%s %s\n", number, mark, line)
	}
	for _, c := range r.Chunks {
		number := c.Start.Line
		for line := range strings.Lines(c.Content) {
			mark := "-"
			if len(c.Ranges) == 0 ||
				slices.ContainsFunc(c.Ranges, func(s span) bool { return s.Start.Line <= number && number <= s.End.Line }) {
				mark = ":"
			}
			number++
			write(number, mark, line)
		}
	}
	for _, line := range r.Lines {
		write(line.Number+1, ":", line.Text)
	}
	for _, symbol := range r.Symbols {
		write(symbol.Line, ":", symbol.Name)
	}
	if r.Message != "" {
		out.WriteString(text.OneLine(r.Message, previewLength) + "\n")
	}
}
