package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

const (
	userAgent    = "kamaji/1.0"
	maxRedirects = 10
	// maxExcuse is how much is read of the page that comes with a failure.
	maxExcuse = 64 << 10
)

// client keeps connections between calls.
type client struct {
	transport func() *http.Transport
}

func newClient(getenv func(string) string) client {
	return client{transport: sync.OnceValue(func() *http.Transport {
		upstream := proxy.UserUpstream(getenv)
		return &http.Transport{
			Proxy:             func(request *http.Request) (*url.URL, error) { return upstream.Proxy(request.URL) },
			ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 1 << 20,
		}
	})}
}

// request is one GET.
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
	err = c.exchange(ctx, call, address, r, use)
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

func (c client) exchange(ctx context.Context, call *tool.Call, address *url.URL, r request, use func(*http.Response) error) error {
	sent, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	sent.Header = r.header
	sent.Header.Set("User-Agent", userAgent)
	response, err := (&http.Client{Transport: c.transport(), CheckRedirect: judgeRedirects(call)}).Do(sent)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return refusal(response)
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
			return fmt.Errorf("it redirects to another host, which needs its own permission: net(%s). To go on, make the call again with %s", host, next.URL.Redacted())
		}
		next.Header.Del("Referer")
		if next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
			next.Header.Del("Authorization")
		}
		return nil
	}
}

// statusError is an answer other than success.
type statusError struct {
	code   int
	excuse string
}

func (e statusError) Error() string {
	return fmt.Sprintf("HTTP %d %s%s", e.code, http.StatusText(e.code), e.excuse)
}

func refusal(response *http.Response) error {
	failure := statusError{code: response.StatusCode}
	if wait := response.Header.Get("Retry-After"); wait != "" {
		failure.excuse = " (Retry-After: " + text.OneLine(wait, 40) + ")"
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxExcuse)) // the status is the news
	if said, err := render(body, response.Header.Get("Content-Type"), asText, response.Request.URL); err == nil && said != "" {
		failure.excuse += ": " + text.OneLine(said, 500)
	}
	return failure
}

// movedTo returns where redirects led, or "" if there were none.
func movedTo(response *http.Response) string {
	if response.Request.Response == nil {
		return ""
	}
	return response.Request.URL.Redacted()
}
