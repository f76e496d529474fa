package web

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
)

// format is how a page is shown. The zero format is text.
type format string

const (
	asText     format = "text"
	asMarkdown format = "markdown"
	asHTML     format = "html"
)

func (f format) accept() string {
	if f == asMarkdown {
		return "text/markdown, */*;q=0.9" // some sites have their own, which beats a conversion
	}
	return "*/*"
}

// render turns a body into clean text. Only HTML is converted; other text is
// given as it came, in any format.
func render(body []byte, contentType string, as format, address *url.URL) (string, error) {
	mediaType := mediaTypeOf(cmp.Or(contentType, http.DetectContentType(body)))
	decoded := decode(body, contentType)
	if textfile.Sniff(body) == textfile.PDF {
		return "", fmt.Errorf("it is a PDF of %d bytes, not text. Save it with download; %s", len(body), textfile.PDFAdvice)
	}
	// The content decides, since servers send source code under any type.
	if strings.Contains(text.Head(decoded, 8<<10), "\x00") {
		return "", fmt.Errorf("it is not text but %d bytes of %s; save it with download", len(body), text.OneLine(mediaType, 100))
	}
	if as == asHTML || mediaType != "text/html" && mediaType != "application/xhtml+xml" {
		return text.Clean(decoded), nil
	}
	document, err := html.Parse(strings.NewReader(decoded))
	if err != nil {
		return "", fmt.Errorf(`the page cannot be converted (%w); ask for "format":"html"`, err)
	}
	address = baseOf(document, address)
	prune(document)
	if as != asMarkdown {
		return text.Clean(plainText(document)), nil
	}
	converted, err := markdown(document, address)
	return text.Clean(converted), err
}

func mediaTypeOf(contentType string) string {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// decode believes a byte-order mark or the header. Short of those, valid UTF-8 is
// taken for UTF-8, which a guess from the first kilobyte would miss.
func decode(body []byte, contentType string) string {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	sevenBit := name == "iso-2022-jp"
	if certain || sevenBit || !utf8.Valid(body) {
		if converted, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = converted
		}
	}
	return string(bytes.TrimPrefix(body, []byte("\ufeff")))
}

// baseOf returns the address that a page's links are relative to.
func baseOf(document *html.Node, address *url.URL) *url.URL {
	public := *address
	public.User = nil
	for node := range document.Descendants() {
		if href, ok := attribute(node, "href"); ok && node.DataAtom == atom.Base {
			if declared, err := public.Parse(href); err == nil {
				return declared
			}
		}
	}
	return &public
}

// prune removes what a reader of the page would not see, and inline images' data.
func prune(parent *html.Node) {
	for _, node := range slices.Collect(parent.ChildNodes()) {
		hidden, marked := attribute(node, "hidden")
		switch node.DataAtom {
		case atom.Head, atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Iframe:
			marked = true
		case atom.Img:
			if source, _ := attribute(node, "src"); strings.HasPrefix(source, "data:") {
				marked = true
			}
		}
		if marked && hidden != "until-found" {
			parent.RemoveChild(node)
		} else {
			prune(node)
		}
	}
}

func attribute(node *html.Node, name string) (value string, ok bool) {
	at := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name })
	if at < 0 {
		return "", false
	}
	return node.Attr[at].Val, true
}
