package mcpregistry

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/bus"
)

// maxPages stops endless pagination.
const maxPages = 100

// Categories names them for a help text.
const Categories = "development, cloud, data or ai"

// category is a few searches, since the registry has no categories.
type category struct {
	title    string
	names    []string // as a user may give it
	searches []string
}

var categories = []category{
	{"Development", []string{"development", "dev"}, []string{"github", "vscode", "jira", "jenkins"}},
	{"Cloud services", []string{"cloud"}, []string{"aws", "gcp", "azure", "terraform"}},
	{"Data and analytics", []string{"data", "analytics"}, []string{"postgres", "redis", "elasticsearch", "grafana"}},
	{"AI and ML", []string{"ai", "ml"}, []string{"huggingface", "openai", "anthropic", "ollama"}},
}

func categoriesFor(name string, words []string) ([]category, error) {
	switch {
	case name == "" && len(words) > 0:
		return []category{{searches: words[:1]}}, nil
	case name == "":
		return append(slices.Clone(categories), category{title: "The whole registry", searches: []string{""}}), nil
	}
	first, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(name)), " ")
	for _, c := range categories {
		if slices.Contains(c.names, first) {
			return []category{c}, nil
		}
	}
	return nil, bus.Invalid("there is no category %q; choose %s", name, Categories)
}

// Browse returns at most the first count servers of a category that have all of
// some words. The registry searches names only, so without a category the first
// word must be in the name. With neither, it takes from every category.
func (r Registry) Browse(ctx context.Context, category string, words []string, count int) ([]Server, error) {
	words = strings.Fields(strings.ToLower(strings.Join(words, " ")))
	chosen, err := categoriesFor(category, words)
	if err != nil {
		return nil, err
	}
	var searches, titles []string
	for _, c := range chosen {
		for _, search := range c.searches {
			searches = append(searches, search)
			titles = append(titles, c.title)
		}
	}
	found, failures := make([][]Server, len(searches)), make([]error, len(searches))
	var all sync.WaitGroup
	for i, search := range searches {
		all.Go(func() {
			found[i], failures[i] = r.search(ctx, search, count, func(s Server) bool { return s.mentions(search) && s.mentions(words...) })
			for j := range found[i] {
				found[i][j].Category = titles[i]
			}
		})
	}
	all.Wait()
	return interleave(found, count), cmp.Or(failures...)
}

// ByCategory orders servers as their categories are listed.
func ByCategory(a, b Server) int {
	rank := func(s Server) int {
		if at := slices.IndexFunc(categories, func(c category) bool { return c.title == s.Category }); at >= 0 {
			return at
		}
		return len(categories)
	}
	return cmp.Compare(rank(a), rank(b))
}

// mentions ignores the io.github that starts most names.
func (s Server) mentions(words ...string) bool {
	about := strings.ToLower(s.Title + " " + s.Description + " ")
	return !slices.ContainsFunc(words, func(word string) bool {
		name := strings.ToLower(s.Name)
		if word == "github" {
			name = strings.TrimPrefix(name, "io.github.")
		}
		return !strings.Contains(about+name, word)
	})
}

// interleave takes from each list in turn, so a longer result starts with a shorter one.
func interleave(lists [][]Server, count int) (merged []Server) {
	seen := map[string]bool{}
	for i := 0; slices.ContainsFunc(lists, func(list []Server) bool { return i < len(list) }); i++ {
		for _, list := range lists {
			if i < len(list) && !seen[list[i].Name] {
				merged = append(merged, list[i])
				seen[list[i].Name] = true
			}
		}
	}
	return merged[:min(len(merged), count)]
}

// search follows the pages until it has enough.
func (r Registry) search(ctx context.Context, inName string, count int, wanted func(Server) bool) (servers []Server, _ error) {
	query := url.Values{"version": {Latest}, "limit": {"100"}}
	if inName != "" {
		query.Set("search", inName)
	}
	for range maxPages {
		var page struct {
			Servers  []json.RawMessage `json:"servers"`
			Metadata struct {
				Next string `json:"nextCursor"`
			} `json:"metadata"`
		}
		if err := r.get(ctx, "?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		for _, raw := range page.Servers {
			var listed listing
			_ = json.Unmarshal(raw, &listed) // what can be read of an odd entry is enough to list it
			if server, ok := listed.server(); ok && wanted(server) {
				servers = append(servers, server)
			}
		}
		if len(servers) >= count || page.Metadata.Next == "" || page.Metadata.Next == query.Get("cursor") {
			break
		}
		query.Set("cursor", page.Metadata.Next)
	}
	return servers, nil
}
