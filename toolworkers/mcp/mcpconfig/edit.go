package mcpconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/tailscale/hujson"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
)

// Add puts an entry at the end of a file. With replace, it takes the place of one
// of the same name. All else in the file stays as it was written.
func Add(c *config.Config, path, name string, entry Entry, replace bool) error {
	return edit(c, path, func(list *hujson.Object, indent string) error {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent(indent+indent, indent)
		if err := encoder.Encode(entry); err != nil {
			return err
		}
		value, err := hujson.Parse(bytes.TrimSpace(encoded.Bytes()))
		if err != nil {
			return err
		}
		at := slices.IndexFunc(list.Members, func(m hujson.ObjectMember) bool {
			return Server{Name: name}.conflictsWith(Server{Name: nameOf(m)})
		})
		switch {
		case at < 0:
			appendMember(list, name, value.Value, indent+indent, indent)
		case replace:
			list.Members[at].Name.Value, list.Members[at].Value.Value = hujson.String(name), value.Value
		default:
			return bus.Invalid("%s has a server %q already; choose another name, or add --force to replace it",
				path, nameOf(list.Members[at]))
		}
		return nil
	})
}

// Has reports whether a file has an entry, even one that is broken or not trusted.
func Has(path, name string) bool {
	content, _ := userfile.Read(path, trust.MaxFileSize)
	_, list, _ := parseFile(path, content)
	return list != nil && slices.ContainsFunc(list.Members, func(m hujson.ObjectMember) bool { return nameOf(m) == name })
}

// Remove takes an entry out of a file, and leaves the comments around it.
func Remove(c *config.Config, path, name string) error {
	return edit(c, path, func(list *hujson.Object, _ string) error {
		for at := len(list.Members) - 1; at >= 0; at-- {
			if nameOf(list.Members[at]) != name {
				continue
			}
			gone := list.Members[at]
			list.Members = slices.Delete(list.Members, at, at+1)
			next := &list.AfterExtra
			if at < len(list.Members) {
				next = &list.Members[at].Name.BeforeExtra
			} else if at > 0 && gone.Value.AfterExtra != nil && list.Members[at-1].Value.AfterExtra == nil {
				list.Members[at-1].Value.AfterExtra = hujson.Extra{} // keeps the trailing comma
			}
			*next = prependComments(gone.Name.BeforeExtra, *next)
		}
		return nil
	})
}

// prependComments puts the comments of one stretch of whitespace before another.
func prependComments(comments, gap hujson.Extra) hujson.Extra {
	comments = bytes.TrimRight(comments, " \t\n")
	if len(comments) == 0 {
		return gap
	}
	if !bytes.HasPrefix(gap, []byte("\n")) {
		gap = append(hujson.Extra("\n"), gap...)
	}
	return slices.Concat(comments, gap)
}

func appendMember(object *hujson.Object, name string, value hujson.ValueTrimmed, indent, closing string) {
	member := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: prependComments(object.AfterExtra, hujson.Extra("\n"+indent)), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value},
	}
	object.Members = append(object.Members, member)
	object.AfterExtra = hujson.Extra("\n" + closing)
}

func edit(c *config.Config, path string, change func(list *hujson.Object, indent string) error) error {
	if err := c.MakeStateDir(); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(c.StateDir, "mcp.lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("cannot change the servers (%w); make that folder writable, or set KAMAJI_HOME to one that is", err)
	}
	defer lock.Close()
	files := c.Trust().Files()
	original, err := userfile.ReadBytes(path, trust.MaxFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	root, list, err := parseFile(path, userfile.Decode(original))
	if err != nil {
		return bus.Invalid("%w; fix it first", err)
	}
	if list != nil { // saving would replace the byte, and with it the value
		for _, server := range list.Members {
			if at, found := invalidAt(server); found {
				return bus.Invalid("%s:%d: %w", path, 1+strings.Count(userfile.Decode(original)[:at], "\n"), userfile.ErrNotUTF8)
			}
		}
	}
	top, _ := root.Value.(*hujson.Object)
	indent := indentOf(top)
	if list == nil {
		list = &hujson.Object{}
		appendMember(top, listKey, list, indent, "")
	}
	if err := change(list, indent); err != nil {
		return err
	}
	content := withOriginalFormat(original, root.Pack())
	if err := write(path, content); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	if path == WorkspaceFile(c) {
		return keepTrust(c.Trust(), files, original, content)
	}
	return nil
}

func indentOf(top *hujson.Object) string {
	if len(top.Members) > 0 {
		gap := string(top.Members[0].Name.BeforeExtra)
		if at := strings.LastIndexByte(gap, '\n'); at >= 0 && strings.TrimSpace(gap[at:]) == "" {
			return gap[at+1:]
		}
	}
	return "  "
}

func withOriginalFormat(original, content []byte) []byte {
	if bytes.Contains(original, []byte("\r\n")) {
		content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
	}
	if mark := []byte("\ufeff"); bytes.HasPrefix(original, mark) {
		content = append(mark, content...)
	}
	return content
}

// write keeps a link to the file, and its mode. A new file is private.
func write(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	info, statErr := os.Stat(path)
	if err := atomicfile.Write(path, content); err != nil || statErr != nil {
		return err
	}
	return os.Chmod(path, info.Mode().Perm())
}

// keepTrust trusts the user's own change, unless it was to content that they have
// not reviewed.
func keepTrust(store trust.Store, files []trust.File, original, content []byte) error {
	files = slices.DeleteFunc(files, func(file trust.File) bool { return file.Status != trust.Trusted })
	at := slices.IndexFunc(files, func(file trust.File) bool { return file.Name == trust.ServersFile })
	if len(original) > 0 && (at < 0 || !bytes.Equal(files[at].Content, original)) {
		return nil
	}
	return store.Accept(append(files, trust.File{Name: trust.ServersFile, Content: content}))
}
