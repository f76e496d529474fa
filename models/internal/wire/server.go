package wire

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Server is where a provider is reached, and with what key.
type Server struct {
	URL *url.URL
	Key string
	// Idle is how long it may send nothing at all before a request fails.
	Idle time.Duration

	reached atomic.Bool
}

// Local reports whether the server is on this machine or its private network.
func (s *Server) Local() bool {
	host := strings.ToLower(s.URL.Hostname())
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback() || address.IsPrivate() || address.IsUnspecified()
	}
	return !strings.Contains(host, ".") || strings.HasSuffix(host, ".local") || strings.HasSuffix(host, ".internal")
}

// Loopback reports whether the server is on this machine.
func (s *Server) Loopback() bool {
	host := strings.ToLower(s.URL.Hostname())
	address, err := netip.ParseAddr(host)
	return err == nil && (address.IsLoopback() || address.IsUnspecified()) || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Reached reports whether the server has ever answered this process.
func (s *Server) Reached() bool { return s.reached.Load() }

// Address is the URL without the parts that can hold a secret.
func (s *Server) Address() string {
	return (&url.URL{Scheme: s.URL.Scheme, Host: s.URL.Host, Path: s.URL.Path}).String()
}

// The ways in which a stream can fail with no error from the server.
var (
	ErrIdleTimeout = errors.New("the server went silent")
	ErrTruncated   = errors.New("the reply broke off before its end")
)

var transport = sync.OnceValue(func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost = 32 // the agents of a team ask at once
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second}
	return t
})

// Call makes a GET request below the server's URL, or a POST of a JSON body.
func (s *Server) Call(ctx context.Context, path string, header http.Header, body io.Reader) (*http.Response, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(s.Address(), "/")+path, body)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"kamaji"}}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if s.Key != "" {
		request.Header.Set("Authorization", "Bearer "+s.Key)
	}
	for name := range header {
		request.Header.Set(name, header.Get(name))
	}
	return s.Do(request)
}

// CallJSON makes a [Server.Call] whose answer is one JSON value.
func (s *Server) CallJSON(ctx context.Context, path string, header http.Header, body io.Reader, into any) error {
	response, err := s.Call(ctx, path, header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err == nil && Decode(content, into) != nil {
		return ErrNotAPI
	}
	return err
}

// Do sends a request. Any status but success comes back as a
// [*Refusal], so that failures are read in one way whatever the API. A redirect
// is among them: following it could hand the key to another host.
func (s *Server) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &idleBody{ctx: ctx, cancel: cancel, idle: s.Idle, timer: time.AfterFunc(s.Idle, func() { cancel(ErrIdleTimeout) })}
	request = request.Clone(ctx)
	setBodyLength(request)
	if user := s.URL.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if request.URL.RawQuery == "" {
		request.URL.RawQuery = s.URL.RawQuery
	}
	response, err := transport().RoundTrip(request)
	if err != nil {
		err = body.explain(err)
		body.release()
		return nil, err
	}
	s.reached.Store(true)
	body.body, response.Body = response.Body, body
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, refusalOf(response, response.Body)
	}
	return response, nil
}

func refusalOf(response *http.Response, body io.Reader) *Refusal {
	content, _ := io.ReadAll(io.LimitReader(body, 64<<10)) // the status alone says enough
	refusal := ParseRefusal(content)
	refusal.Header = response.Header
	if response.StatusCode != http.StatusOK {
		refusal.Status = response.StatusCode
	}
	return refusal
}

// ErrNotAPI is a success in a form that the API does not have, as from a wrong base URL.
var ErrNotAPI = errors.New("the answer is not in this API's format")

// ExpectEvents fails for a response that holds a web page or plain JSON. It goes
// by the content, because servers label their streams in all sorts of ways.
func ExpectEvents(response *http.Response) error {
	buffered := bufio.NewReader(response.Body)
	response.Body = struct {
		io.Reader
		io.Closer
	}{buffered, response.Body}
	if first, _ := buffered.Peek(1); !bytes.ContainsAny(first, "{[<") {
		return nil
	}
	if refusal := refusalOf(response, buffered); refusal.recognized {
		return refusal
	}
	return ErrNotAPI
}

// idleBody is a response's body that fails once it has been silent for too long.
type idleBody struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	idle   time.Duration
	timer  *time.Timer
	ended  bool
}

func (w *idleBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.idle)
	n, err := w.body.Read(p)
	w.ended = err != nil
	if errors.Is(err, io.EOF) {
		return n, err
	}
	return n, w.explain(err)
}

func (w *idleBody) explain(err error) error {
	if err != nil && errors.Is(context.Cause(w.ctx), ErrIdleTimeout) {
		return ErrIdleTimeout
	}
	return err
}

// Close reads what follows the closing frame, so that the connection serves the
// next step. Nobody waits for that: some servers are slow to end a response.
func (w *idleBody) Close() error {
	if w.ended {
		w.release()
		return nil
	}
	w.timer.Reset(time.Second)
	go func() {
		_, _ = io.CopyN(io.Discard, w.body, 4<<10)
		w.release()
	}()
	return nil
}

func (w *idleBody) release() {
	w.timer.Stop()
	if w.body != nil {
		_ = w.body.Close()
	}
	w.cancel(nil)
}
