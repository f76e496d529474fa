// Package policy decides whether a call may run. It changes nothing, and all that
// it knows beyond the call is in the [World] that it is given.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/internal/disk"
	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/gitrepo"
)

// The profiles.
const (
	ReadOnly     = "read-only"
	Ask          = "ask"
	Dev          = "dev"
	Production   = "production"
	Unrestricted = "unrestricted"
)

// World is what a call is judged against.
type World struct {
	Disk    disk.View
	Lasting []rule.Entry
	Private []string // Kamaji's own folders and the [Credentials], with links resolved
	// CanSandbox may be slow, and is asked only when the answer matters.
	CanSandbox func() bool
	// FindLinks is slow the first time.
	FindLinks func(filelinks.Search) filelinks.Found
	// Repository is the workspace's, and GitControls decide what git runs in a work tree. Both read files.
	Repository  func() gitrepo.Repository
	GitControls func(top string) []string
	// Temporary is the folder that is the session's /tmp in the sandbox, if it has one.
	Temporary string
	// GitOverrides is [gitconfig.Find], and is slow too.
	GitOverrides func(folder string) []gitconfig.Override
}

const (
	fromSettings = "a flag or the config"
	fromPersona  = "the persona"
	fromSession  = "an answer in this session"
)

// Check fails if a standing cannot be judged by.
func Check(standing protocol.Standing) error {
	_, err := rulesOf(standing)
	return err
}

func rulesOf(s protocol.Standing) ([]rule.Entry, error) {
	if !slices.Contains([]string{ReadOnly, Ask, Dev, Production, Unrestricted}, s.Rights.Profile) {
		return nil, fmt.Errorf("there is no profile %q; choose read-only, ask, dev, production or unrestricted", s.Rights.Profile)
	}
	allowed, allowErr := rule.ParseAll(rule.Allow, fromSettings, s.Rights.Allow)
	denied, denyErr := rule.ParseAll(rule.Deny, fromSettings, s.Rights.Deny)
	barred, personaErr := rule.ParseAll(rule.Deny, fromPersona, s.PersonaDeny)
	if personaErr != nil {
		personaErr = fmt.Errorf("in the persona's deny list: %w", personaErr)
	}
	// A grant that cannot be read grants nothing, and must not end its session.
	granted, _ := rule.ParseAll(rule.Allow, fromSession, s.Grants)
	return slices.Concat(allowed, denied, barred, granted), errors.Join(allowErr, denyErr, personaErr)
}

// judge works out one call's verdict.
type judge struct {
	protocol.Case
	World
	profile string
	rules   []rule.Entry
	guards

	script      shell.Script
	sandboxed   bool
	findings    []protocol.Finding
	found       map[protocol.Finding]bool
	scope       []string
	onceOnly    bool             // there is no scope
	byLine      bool             // the scope is the exact command line
	lineScope   []string         // what that makes needless
	linked      *filelinks.Found // nil until it is needed
	gitControls map[string]guard // by the top of a work tree
	unveiled    []string         // protected paths that the call names
}

func newJudge(c protocol.Case, w World) (*judge, error) {
	rules, err := rulesOf(c.Standing)
	j := &judge{Case: c, World: w, profile: c.Standing.Rights.Profile, rules: rule.AlsoPlainlySpelled(append(rules, w.Lasting...)), found: map[protocol.Finding]bool{}}
	j.gitControls = map[string]guard{}
	return j, err
}

// Refusal is the verdict when the rules cannot be known: one of them might deny.
func Refusal(err error) protocol.Explanation {
	return protocol.Explanation{Verdict: protocol.Verdict{Ruling: protocol.RulingDeny, By: events.ByRule, Rule: "unreadable rules", Reason: err.Error()}}
}

// Judge rules on a call.
func Judge(c protocol.Case, w World) protocol.Explanation {
	j, err := newJudge(c, w)
	if err != nil {
		return Refusal(err)
	}
	if j.profile == Unrestricted && !c.Standing.ReadOnly && !slices.ContainsFunc(j.rules, denies) {
		j.script = shell.Analyse(c.Effects.Command, j.Disk) // the verdict still says whether it only reads
		return protocol.Explanation{Verdict: j.verdict()}
	}
	j.guards = j.makeGuards()
	j.tool()
	if c.Effects.Command != "" {
		j.command()
	}
	for _, file := range c.Effects.Reads {
		j.read(shell.Read{Path: file, Depth: shell.Content}, false)
	}
	for _, file := range c.Effects.Writes {
		j.write(shell.Write{Path: file, Deep: true}, false)
	}
	for _, host := range c.Effects.Hosts {
		if c.Connection != nil {
			j.connection(host)
		} else {
			j.host(host, false)
		}
	}
	return protocol.Explanation{Verdict: j.verdict(), Findings: j.findings}
}

func denies(entry rule.Entry) bool { return entry.Action == rule.Deny }

const maxReasons = 3

func (j *judge) verdict() protocol.Verdict {
	verdict := protocol.Verdict{Ruling: protocol.RulingAllow, By: events.ByProfile, Rule: j.profile}
	var reasons, rules []string
	for _, finding := range j.findings {
		switch {
		case finding.Ruling == protocol.RulingDeny && (verdict.Ruling != protocol.RulingDeny || verdict.By != events.ByRule && finding.By == events.ByRule):
			verdict = protocol.Verdict{Ruling: protocol.RulingDeny, By: finding.By, Rule: finding.Rule, Reason: finding.Reason}
		case finding.Ruling == protocol.RulingAsk:
			reasons = addNew(reasons, finding.Reason)
		case finding.By == events.ByRule:
			rules = addNew(rules, finding.Rule)
		}
	}
	switch {
	case verdict.Ruling == protocol.RulingDeny:
		return verdict
	case len(reasons) > 0:
		verdict.Ruling, verdict.Reason, verdict.Scope = protocol.RulingAsk, j.question(reasons), j.fullScope()
		if j.Doomed && (j.ContentFree || j.mayHearWhy()) {
			return protocol.Verdict{Ruling: protocol.RulingMoot, By: verdict.By, Rule: verdict.Rule}
		}
	case len(rules) > 0:
		verdict.By, verdict.Rule = events.ByRule, strings.Join(rules, ", ")
	}
	verdict.Confinement = j.confinement()
	verdict.Confinement.Sandbox = verdict.Confinement.Sandbox || j.Connection != nil
	verdict.Confinement.Env = j.readerEnv()
	// While a question waits, the files that the command was judged on may change.
	verdict.Confinement.OnlyReads = verdict.Ruling == protocol.RulingAllow && j.changesNothing()
	return verdict
}

func (j *judge) question(reasons []string) string {
	if more := len(reasons) - maxReasons; more > 0 {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", more))
	}
	switch {
	case !j.confines() || j.Effects.Command == "" || j.sandboxed:
	case !j.CanSandbox():
		reasons = append(reasons, "this system has no sandbox")
	default:
		reasons = append(reasons, "it would run outside the sandbox")
	}
	return text.Clip(strings.Join(reasons, "; "), 1000)
}

func (j *judge) fullScope() []string {
	if j.onceOnly {
		return nil
	}
	if j.byLine {
		return append(j.scope, rule.ForCommand(j.Effects.Command).String())
	}
	return append(j.scope, j.lineScope...)
}

// mayHearWhy reports whether the agent could read, without asking, every file
// that a doomed call's failure might quote.
func (j *judge) mayHearWhy() bool {
	reading := j.Case
	reading.Doomed, reading.Effects = false, events.Effects{Reads: slices.Concat(j.Effects.Reads, j.Effects.Writes)}
	return Judge(reading, j.World).Ruling == protocol.RulingAllow
}

func addNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
