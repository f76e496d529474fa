package project

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
)

// maxMentions bounds the work for a long paste that is full of at signs.
const maxMentions = 1000

// Attachments returns the files and folders that a message names as @PATH or @"PATH", each with an optional
// :FIRST-LAST or #LFIRST-LLAST. A word that names nothing that exists is only text. It reads no file.
func Attachments(root, home, message string) (found []events.Attachment) {
	for _, after := range mentions(message) {
		for _, candidate := range readings(after) {
			if attached, ok := existing(root, home, candidate); ok {
				if !slices.Contains(found, attached) {
					found = append(found, attached)
				}
				break
			}
		}
	}
	return found
}

// mentions returns the text after each at sign that starts a word, as that of an address does not.
func mentions(message string) (found []string) {
	for at := 0; at < len(message) && len(found) < maxMentions; at++ {
		if message[at] == '@' && (at == 0 || strings.IndexByte(" \t\r\n([{,", message[at-1]) >= 0) {
			found = append(found, message[at+1:])
		}
	}
	return found
}

// readings returns what the start of a text may mean, the most literal first.
func readings(after string) (all []events.Attachment) {
	const punctuation = ".,;:!?)]}'\""
	const longest = 4096
	after = after[:min(len(after), longest)]
	var quoted string
	if after != "" && (after[0] == '"' || after[0] == '\'') {
		var closed bool
		if quoted, after, closed = strings.Cut(after[1:], after[:1]); !closed {
			return nil
		}
	}
	word := strings.ReplaceAll(after, `\ `, "\x00")
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		word = word[:end]
	}
	word = strings.ReplaceAll(word, "\x00", " ")
	bare := strings.TrimRight(word, punctuation)
	for _, word := range []string{word, bare, strings.TrimSuffix(bare, "'s")} {
		all = append(all, events.Attachment{Path: quoted + word})
		if ranged, ok := withRange(quoted + word); ok {
			all = append(all, ranged)
		}
	}
	return all
}

func withRange(word string) (attached events.Attachment, ok bool) {
	at := strings.LastIndexAny(word, ":#")
	from, to, isRange := strings.Cut(strings.ReplaceAll(word[at+1:], "L", ""), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if at <= 0 || firstErr != nil || lastErr != nil {
		return attached, false
	}
	return events.Attachment{Path: word[:at], First: max(min(first, last), 1), Last: max(first, last, 1)}, true
}

func existing(root, home string, attached events.Attachment) (events.Attachment, bool) {
	if rest, inHome := strings.CutPrefix(attached.Path, "~/"); inHome && home != "" {
		attached.Path = filepath.Join(home, rest)
	}
	if attached.Path == "" || attached.Path == "/" {
		return attached, false
	}
	info, err := os.Stat(workspace.Abs(root, attached.Path))
	if err == nil && info.IsDir() {
		return events.Attachment{Path: attached.Path, Folder: true}, true
	}
	return attached, err == nil && info.Mode().IsRegular()
}
