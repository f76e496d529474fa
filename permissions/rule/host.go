package rule

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

func (r *Rule) prepareHost() *patternError {
	if at := strings.IndexFunc(r.Pattern, func(c rune) bool { return !isPlain(c, "_-.:*[]%") }); at >= 0 {
		return &patternError{at, "name one host, with no scheme or path, as in net(example.com), net(*.example.com) or net(localhost:8080)"}
	}
	name, port := splitHost(r.Pattern)
	_, notAddress := netip.ParseAddr(name)
	_, err := strconv.ParseUint(port, 10, 16)
	if port != "" && err != nil || name == "" || notAddress != nil && strings.ContainsAny(name, ":[]") {
		return &patternError{max(strings.LastIndex(r.Pattern, ":"), 0), "write HOST, or HOST:PORT with a number for the port"}
	}
	if name != "*" && strings.Contains(strings.TrimPrefix(name, "*."), "*") {
		return &patternError{strings.LastIndex(r.Pattern, "*"), "* may only stand first, as in net(*.example.com)"}
	}
	r.Pattern = strings.ToLower(r.Pattern)
	return nil
}

// splitHost returns the canonical form of a name or an address.
func splitHost(host string) (name, port string) {
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		name = strings.Trim(host, "[]")
	}
	if address, err := netip.ParseAddr(name); err == nil {
		name = address.Unmap().String()
	}
	return strings.TrimRight(strings.ToLower(name), "."), port
}

// CoversHost reports whether a net rule covers a host, which may have a port.
func (r Rule) CoversHost(host string) bool {
	name, port := splitHost(host)
	ruled, ruledPort := splitHost(r.Pattern)
	if suffix, wild := strings.CutPrefix(ruled, "*"); wild && strings.HasSuffix(name, suffix) {
		name = ruled
	}
	// A host with no port is reached at its scheme's default port.
	return name == ruled && (ruledPort == "" || ruledPort == port || port == "" && (ruledPort == "80" || ruledPort == "443"))
}
