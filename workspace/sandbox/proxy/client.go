package proxy

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	// maxHosts bounds the hosts that one command may try, each of which is recorded.
	maxHosts = 256
	maxName  = 253
)

// Target is where a command wants to connect.
type Target struct {
	// Host is a name or an address, with its port unless that is 80 or 443.
	Host string `json:"host"`
	// Private is set if Host is this machine or on a private network.
	Private bool `json:"private,omitempty"`
	// Name is the allowed host that leads to this private address, if one does.
	Name string `json:"name,omitempty"`
}

// Gate fails unless a command may reach a target. It may wait for a person, until ctx ends.
type Gate func(ctx context.Context, target Target) error

// refusal is a gate's error.
type refusal struct{ error }

// Client is one command's use of the proxy.
type Client struct {
	server    *Server
	token     string
	gate      Gate
	ctx       context.Context
	cancel    context.CancelFunc
	ports     []int // forwarded for it; guarded by the server's lock
	transport func() http.RoundTripper

	mu        sync.Mutex
	decisions map[Target]*decision
	refusals  []string
}

// decision is made once for all of a command's connections to a target.
type decision struct {
	made chan struct{}
	err  error
}

// Refusals returns the reason for each host that was refused.
func (c *Client) Refusals() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

func targetOf(address *url.URL) Target { return newTarget(address.Hostname(), address.Port()) }

func newTarget(name, port string) Target {
	name = strings.TrimRight(strings.ToLower(name), ".")
	target := Target{Private: name == "localhost"}
	if ip, err := netip.ParseAddr(name); err == nil {
		name = ip.Unmap().String()
		target.Private = isPrivate(ip)
	}
	target.Host = name
	if port != "" && port != "80" && port != "443" {
		target.Host = net.JoinHostPort(name, port)
	}
	return target
}

// authorize asks the gate once per target. The question outlives the connection, so a client that retries while a
// person decides causes no second question.
func (c *Client) authorize(ctx context.Context, target Target) error {
	if target.Host == "" || len(target.Host) > maxName || strings.Trim(target.Host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]") != "" {
		return refusal{fmt.Errorf("%.80q is not a host's name", target.Host)}
	}
	c.mu.Lock()
	d := c.decisions[target]
	if d == nil && len(c.decisions) < maxHosts {
		d = &decision{made: make(chan struct{})}
		c.decisions[target] = d
		go c.decide(d, target)
	}
	c.mu.Unlock()
	if d == nil {
		return refusal{fmt.Errorf("one command may reach at most %d hosts", maxHosts)}
	}
	select {
	case <-d.made:
		return d.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) decide(d *decision, target Target) {
	defer close(d.made)
	if err := c.gate(c.ctx, target); err != nil {
		d.err = refusal{err}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refusals = append(c.refusals, err.Error())
	}
}

// sharedSpace is the carrier-grade NAT range, which VPNs use too.
var sharedSpace = netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)

// isPrivate is also true for this machine's own public addresses.
func isPrivate(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	if !ip.IsGlobalUnicast() || ip.IsPrivate() || sharedSpace.Contains(ip) || ip.Is4() && ip.As4()[0] == 0 {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(address net.Addr) bool {
		prefix, err := netip.ParsePrefix(address.String())
		return err == nil && prefix.Addr() == ip
	})
}
