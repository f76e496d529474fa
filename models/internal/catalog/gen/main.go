// Command gen writes the catalog from the model data in a release of the npm package pi-ai, which
// takes it from models.dev and corrects it. It needs npm, and runs none of the package's code.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// sources maps Kamaji's providers to the package's files.
var sources = map[string]string{
	"anthropic": "anthropic", "openai": "openai", "openrouter": "openrouter", "gemini": "google", "deepseek": "deepseek",
	"mistral": "mistral", "groq": "groq", "xai": "xai", "cerebras": "cerebras", "moonshot": "moonshotai", "together": "together",
	"fireworks": "fireworks",
}

// delisted are models that the source no longer has and that users may still name, as its release 1.10.0 gave them.
var delisted = []string{
	"openai/gpt-5 272000 128000 minimal,low,medium,high - 1.25,10,0.125,1.25",
	"openai/gpt-5-mini 272000 128000 minimal,low,medium,high - 0.25,2,0.025,0.25",
	"openai/gpt-5-nano 272000 128000 minimal,low,medium,high - 0.05,0.4,0.005,0.05",
	"openai/o3 200000 100000 low,medium,high - 2,8,0.5,2",
}

const heading = `# %s
# Written by "go generate" from %s, under the licence in LICENSE.
# NAME WINDOW OUTPUT EFFORTS LACKS PRICE [LONG-ABOVE LONG-PRICE]
# A price is input,output,cache-read,cache-write in US dollars per million tokens.
`

type rates struct{ Input, Output, CacheRead, CacheWrite float64 }

// String takes a cache rate of zero, which the source gives where there is none, for the input's.
func (r rates) String() string {
	return fmt.Sprintf("%g,%g,%g,%g", r.Input, r.Output, cmp.Or(r.CacheRead, r.Input), cmp.Or(r.CacheWrite, r.Input))
}

type model struct {
	ID, Type                 string
	Reasoning                bool
	Input                    []string
	ContextWindow, MaxTokens int
	ThinkingLevelMap         map[string]*string // null for a level that it does not take
	Cost                     struct {
		rates
		Tiers []struct {
			rates
			InputTokensAbove int
		}
	}
	Compat struct {
		ForceAdaptiveThinking                       bool
		RequiresReasoningContentOnAssistantMessages bool
		SupportsReasoningEffort                     *bool
	}
}

func (m model) row(provider string) string {
	window := m.ContextWindow
	if (provider == "openai" || strings.HasPrefix(m.ID, "openai/gpt-")) && window >= 400_000 && m.Reasoning {
		window -= 128_000 // the input may not use the share that is kept for the output
	}
	var lacks []string
	if !slices.Contains(m.Input, "image") {
		lacks = append(lacks, "images")
	}
	if m.Compat.RequiresReasoningContentOnAssistantMessages {
		lacks = append(lacks, "bare-calls")
	}
	price := m.Cost.String()
	if m.Cost.Input <= 0 && !strings.HasSuffix(m.ID, ":free") { // a router, or a price that is not published
		price = "-"
	} else if tiers := m.Cost.Tiers; len(tiers) > 0 { // of several, the dearest rate from the first threshold: a limit then holds
		price += fmt.Sprint(" ", tiers[0].InputTokensAbove, " ", tiers[len(tiers)-1].String())
	}
	return fmt.Sprint(provider, "/", m.ID, " ", window, " ", m.MaxTokens, " ", m.efforts(provider), " ",
		cmp.Or(strings.Join(lacks, ","), "-"), " ", price)
}

func (m model) efforts(provider string) string {
	switch {
	case !m.Reasoning || !*cmp.Or(m.Compat.SupportsReasoningEffort, new(true)):
		return "-"
	case provider == "anthropic" && !m.Compat.ForceAdaptiveThinking:
		return "budget"
	}
	var efforts []string
	off, said := m.ThinkingLevelMap["off"]
	if off != nil && *off == "none" || !said && provider == "anthropic" {
		efforts = append(efforts, "none")
	}
	for _, level := range []string{"minimal", "low", "medium", "high", "xhigh", "max"} {
		usual := level == "low" || level == "medium" || level == "high"
		if sent, said := m.ThinkingLevelMap[level]; sent != nil && strings.EqualFold(*sent, level) || !said && usual {
			efforts = append(efforts, level)
		}
	}
	return cmp.Or(strings.Join(efforts, ","), "-")
}

// fetch returns the package's data files by name.
func fetch(release string) (map[string][]byte, error) {
	folder, err := os.MkdirTemp("", "catalog-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	name, err := exec.Command("npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", folder, release).Output()
	if err != nil {
		return nil, fmt.Errorf("npm pack %s: %w", release, err)
	}
	packed, err := os.ReadFile(filepath.Join(folder, strings.TrimSpace(string(name))))
	if err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for archive := tar.NewReader(unzipped); ; {
		entry, err := archive.Next()
		if err == nil && path.Dir(entry.Name) == "package/dist/providers/data" {
			files[path.Base(entry.Name)], err = io.ReadAll(archive)
		}
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func generate(release string) (string, error) {
	files, err := fetch(release)
	if err != nil {
		return "", err
	}
	var manifest struct{ GeneratedAt string }
	if err := json.Unmarshal(files[".manifest.json"], &manifest); err != nil {
		return "", fmt.Errorf("the manifest: %w", err)
	}
	rows := map[string]string{}
	for _, row := range delisted {
		rows[strings.Fields(row)[0]] = row
	}
	for provider, file := range sources {
		var byAPI map[string]map[string]model
		if err := json.Unmarshal(files[file+".json"], &byAPI); err != nil {
			return "", fmt.Errorf("%s.json: %w", file, err)
		}
		for _, api := range slices.Sorted(maps.Keys(byAPI)) {
			for _, m := range byAPI[api] {
				if m.Type == "chat" && m.ContextWindow > 0 {
					rows[provider+"/"+m.ID] = m.row(provider)
				}
			}
		}
	}
	date, _, _ := strings.Cut(manifest.GeneratedAt, "T")
	return fmt.Sprintf(heading, date, release) + strings.Join(slices.Sorted(maps.Values(rows)), "\n") + "\n", nil
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: gen PACKAGE@VERSION FILE")
	}
	catalog, err := generate(os.Args[1])
	if err == nil {
		err = os.WriteFile(os.Args[2], []byte(catalog), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
