// Package page renders sessions as HTML, for the live page and for an export
// alike. It has no effects.
//
// All markup comes from the files named for it, which escape what they are given, and
// from [prose], which writes only tags of its own. It is not html/template's, which
// would have the linker keep every method of the providers' SDKs.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strings"

	g "maragu.dev/gomponents"
)

var (
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Part is one element, which the browser replaces whole when it changes.
type Part struct {
	Key  string `json:"key"`
	HTML string `json:"html,omitempty"`
}

// Screen is all that the live page shows: the parts of each region, by its id.
type Screen struct {
	Title   string            `json:"title"`
	Regions map[string][]Part `json:"regions"`
}

// Renderer renders one screen after another, and keeps from each to the next the
// parts that cannot change. The zero Renderer is ready to use.
type Renderer struct {
	whole       bool // nothing is left out, as there is no ledger to turn to
	kept, older map[string]string
	first       *window // of a list that grows, when it was first shown
}

func part(key string, markup g.Node) Part {
	var out strings.Builder
	_ = markup.Render(&out) // only a writer can fail
	return Part{key, out.String()}
}

func one(key string, markup g.Node) []Part { return []Part{part(key, markup)} }

// keep renders a part only if the last screen did not have it.
func (r *Renderer) keep(key string, render func() g.Node) Part {
	html, known := r.older[key]
	if !known {
		html = part(key, render()).HTML
	}
	if r.kept != nil {
		r.kept[key] = html
	}
	return Part{key, html}
}

func allowing(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// stillPolicy admits the style sheet and nothing else.
func stillPolicy() string {
	return "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src " + allowing(style)
}

// Policy is the live page's Content-Security-Policy.
func Policy() string {
	return stillPolicy() + "; script-src " + allowing(script) +
		"; connect-src 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types parts"
}
