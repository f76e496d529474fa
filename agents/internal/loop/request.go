package loop

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// digest hashes a request incrementally, so that step 1,000 costs what step 10 does. What it covers is part of the
// ledger's format.
type digest struct {
	hash     hash.Hash
	messages int
}

func (d *digest) of(request models.Request) string {
	if d.hash == nil {
		d.hash = sha256.New()
		d.write(request.System)
		for _, tool := range request.Tools {
			d.write(tool.Name, tool.Description, canonical(tool.Schema))
		}
	}
	for _, message := range request.Messages[d.messages:] {
		d.write(string(message.Role), message.Text, message.Reasoning, canonical(message.Opaque),
			message.Answers.ID, fmt.Sprint(message.Failed))
		for _, image := range message.Images {
			d.write(image.Blob.Hash)
		}
		for _, call := range message.Calls {
			d.write(call.ID, call.Digest())
		}
	}
	d.messages = len(request.Messages)
	return hex.EncodeToString(d.hash.Sum(nil)[:12])
}

func (d *digest) write(fields ...string) {
	for _, field := range fields {
		fmt.Fprintf(d.hash, "%d:%s", len(field), field)
	}
}

func (s *State) RequestDigest() string { return s.digest.of(s.Request()) }

func (c Compaction) RequestDigest() string { return new(digest).of(c.Request) }

// canonical hashes JSON so that its spacing and escapes do not matter.
func canonical(raw json.RawMessage) string { return events.Call{Input: raw}.Digest() }

// EnvironmentChange tells the model how its environment differs from what it was told, or returns "".
func EnvironmentChange(told, now events.Environment) string {
	var lines []string
	switch {
	case now.Branch == told.Branch, now.Branch == "":
	case told.Branch == "":
		lines = append(lines, "Git branch: "+now.Branch)
	default:
		lines = append(lines, fmt.Sprintf("The git branch is now %s; it was %s. "+
			"Files may have changed, so read them again before you rely on them.", now.Branch, told.Branch))
	}
	if now.Permissions != told.Permissions {
		lines = append(lines, now.Permissions)
	}
	if now.Check != told.Check {
		lines = append(lines, cmp.Or(now.Check, "There is no check now."))
	}
	return strings.Join(lines, "\n")
}

const reasonProfile = "profile"

func (s *State) profileNotice() events.AgentNotified {
	return events.AgentNotified{Reason: reasonProfile, Text: "The user has changed your permissions. " + s.Turn.Environment.Permissions}
}
