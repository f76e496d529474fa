package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	maxBlocks = 1000
	maxImages = 20
)

// message is a prompt, as a turn takes it.
type message struct {
	text string
	// attached is text that nobody typed. It is sent as piped input is, so an @name in it is only text.
	attached string
	images   []events.Image
	// namesAgent is set if the user's own words may name a persona. A file's name never does.
	namesAgent bool
}

func (m message) whole() string { return strings.TrimSpace(m.text + "\n\n" + m.attached) }

// typedPart leaves out the embedded resources of a recorded prompt, whose text names them.
func typedPart(recorded string) string {
	typed, _, _ := strings.Cut(recorded, "\n\n<stdin>\n")
	return typed
}

func (s *session) readPrompt(ctx context.Context, blocks []sdk.ContentBlock) (m message, err error) {
	if len(blocks) > maxBlocks {
		return m, invalid("the prompt has more than %d parts; attach less, or name a folder", maxBlocks)
	}
	var whole strings.Builder
	for i, block := range blocks {
		var words string
		switch {
		case block.Text != nil:
			words = block.Text.Text
			m.namesAgent = m.namesAgent || strings.Contains(words, "@")
		case block.ResourceLink != nil:
			words = s.link(block.ResourceLink.Uri)
		case block.Image != nil:
			err = s.addImage(ctx, &m, *cmp.Or(block.Image.Uri, new("")), block.Image.Data)
		case block.Resource != nil:
			words, err = s.addResource(ctx, &m, block.Resource.Resource)
		default:
			err = invalid("part %d of the prompt is not text, an image or a resource, which are all that Kamaji takes", i+1)
		}
		if err != nil {
			return m, err
		}
		whole.WriteString(separator(whole.String(), words, i > 0 && block.Text != nil && blocks[i-1].Text != nil) + words)
	}
	m.text = strings.TrimRightFunc(whole.String(), unicode.IsSpace) // a space before a / makes it no command
	if m.text == "" && len(m.images) > 0 {
		m.text = "See the attached image."
	}
	return m, nil
}

// separator keeps two parts of a prompt from running together. A resource stays within its sentence.
func separator(before, after string, bothText bool) string {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	switch {
	case before == "" || after == "" || unicode.IsSpace(last) || unicode.IsSpace(first):
		return ""
	case bothText:
		return "\n"
	}
	return " "
}

// localFile returns the path that a URI names, relative if it is in the workspace, and its lines as ":FIRST-LAST".
func (s *session) localFile(uri string) (file, lines string) {
	address, err := url.Parse(uri)
	switch {
	case filepath.IsAbs(uri):
		file = uri
	case err != nil && strings.HasPrefix(uri, "file:///"): // some editors do not escape a % in a name
		file = strings.TrimPrefix(uri, "file://")
	case err != nil || address.Scheme != "file" || address.Host != "" && address.Host != "localhost" || address.Path == "":
		return "", ""
	default:
		file = address.Path
		var first, last int
		if n, _ := fmt.Sscanf(strings.NewReplacer("L", "", ":", "-").Replace(address.Fragment), "%d-%d", &first, &last); n > 0 {
			lines = fmt.Sprintf(":%d-%d", first, max(first, last))
		}
	}
	for _, root := range []string{s.folder, s.client.Config.Workspace} {
		if inside, err := filepath.Rel(root, file); err == nil && filepath.IsLocal(inside) {
			return inside, lines
		}
	}
	return file, lines
}

// link attaches a file as a typed @PATH does, so that reading it is judged and recorded.
func (s *session) link(uri string) string {
	file, lines := s.localFile(uri)
	switch {
	case file == "":
		return strings.ReplaceAll(uri, " ", "%20")
	case !filepath.IsAbs(file):
		file = "./" + file // a bare name could be a persona's
	}
	return client.Mention(file) + lines
}

// addResource returns the words that stand for a resource in the prompt's text.
func (s *session) addResource(ctx context.Context, m *message, resource sdk.EmbeddedResourceResource) (string, error) {
	var uri, content string
	if embedded := resource.TextResourceContents; embedded != nil {
		uri, content = embedded.Uri, embedded.Text
	} else if blob := resource.BlobResourceContents; blob != nil {
		data, err := base64.StdEncoding.DecodeString(blob.Blob)
		if err != nil {
			return "", invalid("cannot attach %s: its content is not base64", text.OneLine(blob.Uri, titleLength))
		}
		uri, content = blob.Uri, string(data)
	}
	file, lines := s.localFile(uri)
	name := strings.ReplaceAll(text.OneLine(cmp.Or(file, uri, "resource")+lines, 4096), " @", " %40")
	isText := resource.TextResourceContents != nil || utf8.ValidString(content) && !strings.ContainsRune(content, 0)
	switch {
	case file != "" && s.client.Hides(ctx, file): // editors attach the open file unasked
		return s.link(uri), nil
	case isText:
		m.attached += fmt.Sprintf("<resource name=%q>\n%s\n</resource>\n", name, strings.TrimSuffix(content, "\n"))
		return "`" + name + "`", nil
	case strings.HasPrefix(http.DetectContentType([]byte(content)), "image/"):
		return "`" + name + "`", s.addImage(ctx, m, uri, resource.BlobResourceContents.Blob)
	case file != "":
		return s.link(uri), nil
	}
	return "", invalid("cannot attach %s: it is neither text nor an image", name)
}

func (s *session) addImage(ctx context.Context, m *message, uri, encoded string) error {
	name := fmt.Sprint("image ", len(m.images)+1)
	if file, _ := s.localFile(uri); file != "" {
		name = path.Base(file)
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case len(m.images) >= maxImages:
		return invalid("the prompt has more than %d images; send the rest in another", maxImages)
	case err != nil:
		return invalid("cannot attach %s: its data is not base64", name)
	}
	image, err := s.client.StoreImage(ctx, name, data)
	m.images = append(m.images, image)
	return err
}
