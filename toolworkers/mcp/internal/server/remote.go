package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

var errUnauthorized = errors.New(`it wants credentials that it was not given (HTTP 401); put a token in its "headers", for Kamaji has no OAuth sign-in`)

func remote(spec Spec) (sdk.Transport, error) {
	origin, err := url.Parse(spec.URL)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: courier{origin: origin, headers: spec.Headers, streams: spec.Type == mcpconfig.SSE}}
	if spec.Type == mcpconfig.SSE {
		return &sdk.SSEClientTransport{Endpoint: spec.URL, HTTPClient: client, MaxEventSize: maxMessage}, nil
	}
	return &sdk.StreamableClientTransport{Endpoint: spec.URL, HTTPClient: client, MaxEventSize: maxMessage}, nil
}

// receipt is the context key of a flag that tells whether a server may have taken a
// request. The SDK reports a lost session alike before a request and in the middle
// of one, and only the former may be sent again.
type receipt struct{}

// courier adds a server's headers, and takes them to no other host.
type courier struct {
	origin  *url.URL
	headers map[string]string
	streams bool // the connection opens with a GET, which is otherwise optional
}

func (c courier) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.EqualFold(request.URL.Host, c.origin.Host) || request.URL.Scheme != c.origin.Scheme && request.URL.Scheme != "https" {
		return nil, fmt.Errorf(`it leads to %s://%s; if that is right, make it the "url"`, request.URL.Scheme, request.URL.Host)
	}
	request = request.Clone(request.Context())
	for name, value := range c.headers {
		if request.Header.Get(name) == "" || strings.EqualFold(name, "Authorization") { // the protocol's own stay
			request.Header.Set(name, value)
		}
	}
	taken, _ := request.Context().Value(receipt{}).(*atomic.Bool)
	first := taken != nil && request.Method == http.MethodPost && !taken.Swap(true)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if first && response.StatusCode == http.StatusNotFound {
		taken.Store(false)
	}
	if response.StatusCode == http.StatusUnauthorized && (request.Method == http.MethodPost || c.streams) {
		_ = response.Body.Close()
		return nil, errUnauthorized
	}
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	}
	return response, nil
}
