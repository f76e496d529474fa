package policy

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// need is one effect of a call, and what it takes to allow it.
type need struct {
	effect rule.Rule
	// changes is set unless the effect only reads.
	changes bool
	free    bool   // the profile allows it without a rule
	why     string // why it is not free
	// allows tells whether an allow rule of the effect's kind covers it. If it is nil, none does.
	allows func(rule.Rule) bool
	// ordinary effects are also covered by a rule that allows the tool.
	ordinary bool
	// inLine effects are also covered by a rule for the exact command line.
	inLine bool
	// destructive effects are never granted: a person allows them one call at a time.
	destructive bool
	// protected effects are not a hook's to allow, or one that approves everything would let the agent rewrite the hooks.
	protected bool
	// scope is what the session is granted for it. The zero rule stands for the
	// exact command line.
	scope rule.Rule
}

// decide judges an effect that no deny rule covers.
func (j *judge) decide(n need) {
	finding := protocol.Finding{Effect: n.effect.String(), Action: protocol.ActionDeny, By: events.ByProfile, Rule: j.profile}
	switch {
	case n.changes && j.Access.ReadOnly:
		finding.Rule = ReadOnly
		finding.Reason = n.why + ", and this agent may only read"
	case n.changes && j.profile == ReadOnly:
		finding.Reason = n.why + ", and the profile is read-only"
	case n.free || j.profile == Unrestricted:
		finding.Action = protocol.ActionAllow
	default:
		j.byRule(n, &finding)
	}
	j.addFinding(finding)
}

func (j *judge) byRule(n need, finding *protocol.Finding) {
	rules := j.rules
	if n.destructive {
		rules = slices.DeleteFunc(slices.Clone(rules), func(entry rule.Entry) bool { return entry.Source == fromSession })
	}
	entry, allowed := firstOf(rules, rule.Allow, func(r rule.Rule) bool {
		return r.Kind == n.effect.Kind && n.allows != nil && n.allows(r) ||
			r.Kind == rule.Tool && n.ordinary && j.isTool(r) ||
			r.Kind == rule.Shell && n.inLine && r.CoversLine(j.Effects.Command) && (r.Pattern != "*" || n.effect.Kind == rule.Shell)
	})
	scope := n.scope
	if scope.Kind == "" {
		scope = rule.ForCommand(j.Effects.Command)
	}
	switch {
	case allowed:
		finding.Action = protocol.ActionAllow
		finding.By = events.ByRule
		finding.Rule, finding.Source = entry.Rule.String(), entry.Source
	case j.profile == Production || j.profile == ReadOnly:
		finding.Reason = fmt.Sprintf("the profile is %s, and no rule allows %s. %s", j.profile, n.effect, Remedy([]string{scope.String()}))
	case j.Hook.Allows != "" && !n.protected:
		finding.Action, finding.By, finding.Rule = protocol.ActionAllow, events.ByHook, j.Hook.Allows
	default:
		finding.Action, finding.Reason = protocol.ActionAsk, n.why
		j.widenScope(n)
	}
}

// maxScope bounds the rules that a person is asked to approve at once.
const maxScope = 8

func (j *judge) widenScope(n need) {
	switch {
	case n.destructive:
		j.onceOnly = true
	case n.scope.Kind == "" || n.inLine && len(j.lineScope) >= maxScope:
		j.byLine = true
	case n.inLine:
		j.lineScope = addNew(j.lineScope, n.scope.String())
	default:
		j.scope = addNew(j.scope, n.scope.String())
	}
}

// Remedy tells a model which flags would let a call through.
func Remedy(scope []string, profiles ...string) string {
	var allows, ways []string
	for _, needed := range scope {
		allows = append(allows, "--allow "+rule.Quote(needed))
	}
	if flags := strings.Join(allows, " "); flags != "" && len(flags) < 400 {
		ways = append(ways, flags)
	}
	for _, profile := range profiles {
		ways = append(ways, "--profile "+profile)
	}
	if len(ways) == 0 {
		ways = []string{"--allow RULE"}
	}
	return "The user can allow it with " + strings.Join(ways, ", or with ") + "."
}

func firstOf(rules []rule.Entry, action rule.Action, covers func(rule.Rule) bool) (rule.Entry, bool) {
	at := slices.IndexFunc(rules, func(entry rule.Entry) bool { return entry.Action == action && covers(entry.Rule) })
	if at < 0 {
		return rule.Entry{}, false
	}
	return rules[at], true
}

// denied records the first deny rule that covers an effect, and reports whether there is one.
func (j *judge) denied(effect rule.Rule, advice string, covers func(rule.Rule) bool) bool {
	entry, found := firstOf(j.rules, rule.Deny, func(r rule.Rule) bool { return r.Kind == effect.Kind && covers(r) })
	if found {
		j.addFinding(protocol.Finding{
			Effect: effect.String(), Action: protocol.ActionDeny, By: events.ByRule, Rule: entry.Rule.String(), Source: entry.Source,
			Reason: fmt.Sprintf("the deny rule %s covers %s. %s", entry.Rule, effect, advice),
		})
	}
	return found
}

const noOtherWay = protocol.DenialAdvice

func (j *judge) addFinding(finding protocol.Finding) {
	if !j.found[finding] {
		j.found[finding] = true
		j.findings = append(j.findings, finding)
	}
}

func (j *judge) isTool(r rule.Rule) bool { return r.CoversTool(j.Tool) || r.CoversTool(j.Aliases...) }

func (j *judge) tool() {
	effect := rule.Rule{Kind: rule.Tool, Pattern: j.Tool}
	if !j.denied(effect, noOtherWay, j.isTool) && protocol.IsExternal(j.Tool) {
		why := j.Tool + " is another program's tool, and may do anything"
		j.decide(need{effect: effect, changes: true, why: why, allows: j.isTool, scope: effect})
	}
}

// host judges a host. If an arbitrary command merely mentions it, only deny rules apply.
func (j *judge) host(host string, mention bool) {
	effect := rule.Rule{Kind: rule.Net, Pattern: host}
	covers := func(r rule.Rule) bool { return r.CoversHost(host) }
	if !j.denied(effect, noOtherWay, covers) && !mention {
		j.decide(need{effect: effect, why: "it reaches " + host, allows: covers, ordinary: true, scope: effect})
	}
}

// connection judges a host that a sandboxed command wants. No rule for a tool covers it,
// and only a rule that names a private address covers that.
func (j *judge) connection(host string) {
	private := j.Connection.Private
	effect := rule.Rule{Kind: rule.Net, Pattern: host}
	if j.denied(effect, noOtherWay, func(r rule.Rule) bool { return r.CoversHost(host) }) {
		return
	}
	n := need{effect: effect, scope: effect, why: "the command wants to reach " + host}
	n.allows = func(r rule.Rule) bool { return r.CoversHost(host) && (!private || !strings.Contains(r.Pattern, "*")) }
	switch {
	case j.Connection.Name != "":
		n.why = j.Connection.Name + " leads to " + host + ", which is this machine or on a private network"
	case private:
		n.why += ", which is this machine or on a private network"
	}
	j.decide(n)
}

func (j *judge) loopback() (hosts []string) {
	for _, entry := range j.rules {
		if denies(entry) || entry.Rule.Kind != rule.Net {
			continue
		}
		name, _, err := net.SplitHostPort(entry.Rule.Pattern)
		if err != nil {
			name = strings.Trim(entry.Rule.Pattern, "[]")
		}
		if address, _ := netip.ParseAddr(name); name == "localhost" || address.IsLoopback() {
			hosts = addNew(hosts, entry.Rule.Pattern)
		}
	}
	return hosts
}
