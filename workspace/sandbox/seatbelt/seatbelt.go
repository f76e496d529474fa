// Package seatbelt writes profiles for the sandbox-exec of macOS. It builds
// everywhere, so that it can be tested anywhere.
package seatbelt

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

// base allows what builds need of the system. The services that are left out
// include the keychain, and those that open programs outside the sandbox.
const base = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm)
(allow user-preference-read)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.PowerManagement.control"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write-data file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
`

// Profile is one command's restrictions. Paths are absolute, with links
// resolved; the patterns are those of package pathglob.
type Profile struct {
	Workspace string
	// Writable folders are readable too, even in the home folder or a private one.
	Writable []string
	// Temporary folders are writable, and may hold sockets.
	Temporary []string
	// Home, if set, is hidden except for what is shown or writable.
	Home                   string
	Shown, Private         []string
	Unreadable, Unwritable []string
	// Opened folders can be read though they are in a private one.
	Opened []string
}

// hiddenOperations leaves a hidden file's name and size readable, since a listing needs them.
const hiddenOperations = "file-read-data file-read-xattr file-write* network-outbound"

// String returns the profile's text, in which the last rule that matches decides.
func (p Profile) String() string {
	var out strings.Builder
	out.WriteString(base)
	rule := func(verdict, operations, filter string) {
		fmt.Fprintf(&out, "(%s %s %s)\n", verdict, operations, filter)
	}
	usable := slices.Concat(p.Writable, p.Temporary)
	for _, folder := range usable {
		rule("allow", "file-write*", subpath(folder))
	}
	for _, folder := range append([]string{p.Workspace}, p.Temporary...) {
		rule("allow", "network-bind network-inbound network-outbound", subpath(folder))
	}
	usable = append(usable, p.Workspace)
	if p.Home != "" {
		rule("deny", hiddenOperations, allBut(p.Home, slices.Concat(usable, p.Shown, p.Opened)))
	}
	for _, folder := range p.Private {
		rule("deny", hiddenOperations, allBut(folder, slices.Concat(usable, p.Opened)))
	}
	for _, filter := range p.filters(p.Unreadable) {
		rule("deny", hiddenOperations, filter)
	}
	for _, filter := range p.filters(p.Unwritable) {
		rule("deny", "file-write*", filter)
	}
	for _, folder := range p.pins() {
		rule("deny", "file-write-unlink", "(literal "+quote(folder)+")")
	}
	return out.String()
}

// allBut matches what is in a folder, less the exceptions that are below it.
func allBut(folder string, exceptions []string) string {
	filter := "(require-all " + subpath(folder)
	for i, exception := range exceptions {
		if strings.HasPrefix(exception, folder+"/") && !slices.Contains(exceptions[:i], exception) {
			filter += " (require-not " + subpath(exception) + ")"
		}
	}
	return filter + ")"
}

// filters gives each pattern, less the exceptions that follow it.
func (p Profile) filters(patterns []string) (filters []string) {
	for i, pattern := range patterns {
		if strings.HasPrefix(pattern, "!") {
			continue
		}
		filter := "(require-all " + p.regex(pattern)
		for _, later := range patterns[i+1:] {
			if exception, ok := strings.CutPrefix(later, "!"); ok {
				filter += " (require-not " + p.regex(exception) + ")"
			}
		}
		filters = append(filters, filter+")")
	}
	return filters
}

func (p Profile) absolute(pattern string) string {
	if path.IsAbs(pattern) {
		return path.Clean(pattern)
	}
	return path.Join(pathglob.Quote(p.Workspace), pattern)
}

func (p Profile) regex(pattern string) string {
	return "(regex " + quote(expression(p.absolute(pattern))) + ")"
}

// pins are the folders that lead to something protected. Renaming one would move that out of its rule's reach.
func (p Profile) pins() (folders []string) {
	seen := map[string]bool{"/": true}
	pin := func(folder string) {
		for ; !seen[folder]; folder = path.Dir(folder) {
			seen[folder] = true
			folders = append(folders, folder)
		}
	}
	for _, folder := range append([]string{p.Workspace}, p.Private...) {
		pin(folder)
	}
	for _, pattern := range slices.Concat(p.Unreadable, p.Unwritable) {
		if !strings.HasPrefix(pattern, "!") {
			folder, _ := pathglob.Split(p.absolute(pattern))
			pin(folder)
		}
	}
	return folders
}

func subpath(folder string) string { return "(subpath " + quote(folder) + ")" }

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

// expression turns an absolute glob into a regular expression for all that it
// covers, ignoring case as the default file system of macOS does.
func expression(pattern string) string {
	var out strings.Builder
	out.WriteString("^")
	for name := range strings.SplitSeq(strings.Trim(pattern, "/"), "/") {
		switch name {
		case "":
		case "**":
			out.WriteString("(/[^/]+)*")
		default:
			out.WriteString("/" + nameExpression(name))
		}
	}
	return out.String() + "(/.*)?$"
}

func nameExpression(name string) string {
	var out strings.Builder
	depth := 0
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case c == '*':
			out.WriteString("[^/]*")
		case c == '?':
			out.WriteString("[^/]")
		case c == '{':
			depth++
			out.WriteByte('(')
		case c == ',' && depth > 0:
			out.WriteByte('|')
		case c == '}' && depth > 0:
			depth--
			out.WriteByte(')')
		case c == '[' && strings.Contains(name[i:], "]"):
			members, _, _ := strings.Cut(name[i+1:], "]")
			i += len(members) + 1
			out.WriteString(class(members))
		case c == '\\' && i+1 < len(name):
			i++
			out.WriteString(literal(name[i : i+1]))
		default:
			out.WriteString(literal(name[i : i+1]))
		}
	}
	return out.String()
}

func class(members string) string {
	opening := "["
	if strings.HasPrefix(members, "!") || strings.HasPrefix(members, "^") {
		opening, members = "[^/", members[1:]
	}
	return opening + strings.ToLower(members) + strings.ToUpper(members) + "]"
}

// literal takes one byte.
func literal(char string) string {
	if lower := char[0] | 0x20; lower >= 'a' && lower <= 'z' {
		return "[" + strings.ToLower(char) + strings.ToUpper(char) + "]"
	}
	return regexp.QuoteMeta(char)
}
