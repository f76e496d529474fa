package policy

import (
	"net"
	"net/netip"
	"strings"

	"github.com/kamaji/kamaji/permissions/rule"
)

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
	j.weigh(n)
}

// loopback lists the hosts of the allow rules that name this machine.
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
