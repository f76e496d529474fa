package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	xproxy "golang.org/x/net/proxy"
)

const dialTimeout = 30 * time.Second

// Upstream is how Kamaji itself reaches the network.
type Upstream struct {
	// Proxy returns the user's proxy for an address, or nil.
	Proxy  func(*url.URL) (*url.URL, error)
	LookUp func(ctx context.Context, network, name string) ([]netip.Addr, error)
}

// UserUpstream reads the user's proxy from the usual variables.
func UserUpstream(getenv func(string) string) Upstream {
	all := cmp.Or(getenv("ALL_PROXY"), getenv("all_proxy"))
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy"), all),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy"), all),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	return Upstream{Proxy: config.ProxyFunc(), LookUp: net.DefaultResolver.LookupNetIP}
}

// routed sends a request through the user's proxy, or else dials its host if the gate allows.
type routed struct {
	upstream        Upstream
	direct, proxied *http.Transport
}

func (c *Client) newTransport() http.RoundTripper {
	userProxy := func(r *http.Request) (*url.URL, error) { return c.server.upstream.Proxy(r.URL) }
	r := routed{
		upstream: c.server.upstream,
		direct:   &http.Transport{DisableCompression: true, DialContext: c.dial},
		proxied:  &http.Transport{DisableCompression: true, Proxy: userProxy},
	}
	context.AfterFunc(c.ctx, r.direct.CloseIdleConnections)
	context.AfterFunc(c.ctx, r.proxied.CloseIdleConnections)
	return r
}

func (r routed) RoundTrip(request *http.Request) (*http.Response, error) {
	if through, err := r.upstream.Proxy(request.URL); through != nil || err != nil {
		return r.proxied.RoundTrip(request)
	}
	return r.direct.RoundTrip(request)
}

// connect opens a tunnel's far end.
func (c *Client) connect(ctx context.Context, address *url.URL) (net.Conn, error) {
	if err := c.authorize(ctx, targetOf(address)); err != nil {
		return nil, err
	}
	hostPort := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443"))
	switch through, err := c.server.upstream.Proxy(address); {
	case err != nil:
		return nil, err
	case through == nil:
		return c.dial(ctx, "tcp", hostPort)
	default:
		return dialThrough(ctx, through, hostPort)
	}
}

// dial connects to an allowed host. The name is resolved only now, since a DNS query can leak data, and the address
// that was checked is the one dialled.
func (c *Client) dial(ctx context.Context, network, hostPort string) (conn net.Conn, err error) {
	name, port, _ := net.SplitHostPort(hostPort)
	named := newTarget(name, port)
	addresses, err := c.server.upstream.LookUp(ctx, "ip", name)
	if err != nil {
		return nil, err
	}
	if public := slices.DeleteFunc(slices.Clone(addresses), isPrivate); len(public) > 0 {
		addresses = public
	} else if !named.Private {
		// A rule is more likely to name an IPv4 address.
		first := addresses[max(slices.IndexFunc(addresses, func(ip netip.Addr) bool { return ip.Unmap().Is4() }), 0)]
		behind := newTarget(first.String(), port)
		behind.Name = named.Host
		addresses = []netip.Addr{first}
		if err := c.authorize(ctx, behind); err != nil {
			return nil, err
		}
	}
	dialer := net.Dialer{Timeout: dialTimeout / time.Duration(min(len(addresses), 4))}
	for _, ip := range addresses {
		if conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(ip.Unmap().String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

// dialThrough opens a tunnel through the user's proxy, which looks the name up itself.
func dialThrough(ctx context.Context, through *url.URL, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if strings.HasPrefix(through.Scheme, "socks") {
		socks, err := xproxy.FromURL(through, xproxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(xproxy.ContextDialer).DialContext(ctx, "tcp", hostPort)
	}
	dial, port := new(net.Dialer).DialContext, "80"
	if through.Scheme == "https" {
		dial, port = new(tls.Dialer).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(through.Hostname(), cmp.Or(through.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("the user's proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reader := bufio.NewReader(conn)
	if err := requestTunnel(conn, reader, through.User, hostPort); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the user's proxy: %w", err)
	}
	return bufferedConn{conn, reader}, nil
}

func requestTunnel(conn net.Conn, reader *bufio.Reader, user *url.Userinfo, hostPort string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered %s", response.Status)
	}
	return err
}

// bufferedConn is a connection whose reader may have buffered more than the HTTP header.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (b bufferedConn) Read(p []byte) (int, error) { return b.reader.Read(p) }

// splice copies both ways until both have ended, or the command has.
func (c *Client) splice(near, far net.Conn) {
	defer context.AfterFunc(c.ctx, func() {
		_ = near.Close()
		_ = far.Close()
	})()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		copyAndHalfClose(far, near)
	}()
	copyAndHalfClose(near, far)
	<-sent
}

// copyAndHalfClose copies one direction and passes on its EOF. The other direction stays open.
func copyAndHalfClose(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if buffered, ok := to.(bufferedConn); ok {
		to = buffered.Conn
	}
	if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
		_ = to.Close()
	}
}
