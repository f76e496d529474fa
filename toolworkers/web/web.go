// Package web declares the tools that reach the web.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

const (
	userAgent    = "kamaji/1.0"
	maxRedirects = 10
	// maxErrorBody is how much of an error response is read.
	maxErrorBody = 64 << 10
)

// client keeps connections between calls.
type client struct{ transport *http.Transport }

func newClient(getenv func(string) string) client {
	upstream := proxy.UserUpstream(getenv)
	return client{&http.Transport{
		Proxy:             func(request *http.Request) (*url.URL, error) { return upstream.Proxy(request.URL) },
		ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 1 << 20,
	}}
}

type request struct {
	address string
	header  http.Header
	timeout time.Duration // for all of it, the body included
	limit   int64         // on the body, after any decompression
	// advice says what to do about a body that is over the limit.
	advice string
}

// get hands a successful response to use. Its body fails once it passes the limit.
func (c client) get(ctx context.Context, call *tool.Call, r request, use func(*http.Response) error) error {
	address, err := parseAddress(r.address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	err = c.do(ctx, call, address, r, use)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s timed out after %s; try again, with a larger timeout if it is just slow", address.Redacted(), r.timeout)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("%s: the connection closed before the answer was complete; try again", address.Redacted())
	}
	return fmt.Errorf("%s: %w", address.Redacted(), err)
}

func (c client) do(ctx context.Context, call *tool.Call, address *url.URL, r request, use func(*http.Response) error) error {
	sent, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	sent.Header = r.header
	sent.Header.Set("User-Agent", userAgent)
	response, err := (&http.Client{Transport: c.transport, CheckRedirect: judgeRedirects(call)}).Do(sent)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return statusErrorOf(response)
	}
	tooLarge := fmt.Errorf("it is larger than the limit of %d MB; %s", r.limit>>20, r.advice)
	if response.ContentLength > r.limit {
		return tooLarge
	}
	response.Body = http.MaxBytesReader(nil, response.Body, r.limit)
	err = use(response)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	return err
}

// judgeRedirects follows a redirect only to a host that is allowed without a question.
func judgeRedirects(call *tool.Call) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, earlier []*http.Request) error {
		host, first := hostOf(next.URL), earlier[0].URL
		switch {
		case len(earlier) > maxRedirects:
			return fmt.Errorf("it redirects more than %d times, probably in a circle", maxRedirects)
		case !isHTTP(next.URL):
			return fmt.Errorf("it redirects to %s, which is not a web address", text.OneLine(next.URL.Redacted(), 200))
		case !slices.Contains(call.Approved.Hosts, host) && !call.Host.Permits(next.Context(), events.Effects{Hosts: []string{host}}):
			return fmt.Errorf("it redirects to another host, which needs its own permission: "+
				"net(%s). To go on, make the call again with %s", host, next.URL.Redacted())
		}
		next.Header.Del("Referer")
		if next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
			next.Header.Del("Authorization")
		}
		return nil
	}
}

type statusError struct {
	code   int
	detail string
}

func (e statusError) Error() string {
	return fmt.Sprintf("HTTP %d %s%s", e.code, http.StatusText(e.code), e.detail)
}

func statusErrorOf(response *http.Response) error {
	failure := statusError{code: response.StatusCode}
	if wait := response.Header.Get("Retry-After"); wait != "" {
		failure.detail = " (Retry-After: " + text.OneLine(wait, 40) + ")"
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status matters more than the body
	if message, err := render(body, response.Header.Get("Content-Type"), asText, response.Request.URL); err == nil && message != "" {
		failure.detail += ": " + text.OneLine(message, 500)
	}
	return failure
}

const family = "web"

// Tools returns the family's tools. getenv gives the proxies and Sourcegraph's
// address and token.
func Tools(getenv func(string) string) []*tool.Tool {
	c := newClient(getenv)
	return []*tool.Tool{fetch(c), download(c), sourcegraph(c, getenv)}
}

// timeouts are how long a tool waits, by default and at most.
type timeouts struct{ standard, longest time.Duration }

var (
	pageTimeouts = timeouts{standard: 30 * time.Second, longest: 2 * time.Minute}
	fileTimeouts = timeouts{standard: 5 * time.Minute, longest: 10 * time.Minute}
)

func (p timeouts) choose(seconds float64) time.Duration {
	if seconds <= 0 {
		return p.standard
	}
	return time.Duration(min(seconds, p.longest.Seconds()) * float64(time.Second))
}

func parseAddress(written string) (*url.URL, error) {
	written = strings.TrimSpace(written)
	address, err := url.Parse(written)
	if err != nil || !isHTTP(address) {
		return nil, fmt.Errorf("%q is not a web address; give a whole URL that starts with https:// or http://", text.OneLine(written, 200))
	}
	address.RawQuery = escapeQuery(address.RawQuery)
	return address, nil
}

// escapeQuery escapes the characters that a browser would, which servers refuse or misread.
func escapeQuery(query string) string {
	var escaped strings.Builder
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' || b == '"' || b == '<' || b == '>' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

func isHTTP(address *url.URL) bool {
	return (address.Scheme == "http" || address.Scheme == "https") && hostOf(address) != ""
}

// hostOf normalizes a host, so that another spelling cannot bypass a rule.
func hostOf(address *url.URL) string {
	host := address.Hostname()
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii // which is what gets dialled
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	return strings.TrimRight(strings.ToLower(host), ".")
}

func requestEffects(written string) (events.Effects, error) {
	address, err := parseAddress(written)
	if err != nil {
		return events.Effects{}, err
	}
	return events.Effects{Hosts: []string{hostOf(address)}}, nil
}

// redacted returns an address without its password, for a title.
func redacted(written string) string {
	if address, err := parseAddress(written); err == nil {
		return address.Redacted()
	}
	return written
}
