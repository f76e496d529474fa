package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/clock"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/elicit"
)

// hostName is the name under which Kamaji runs itself to hold a shared server. A
// host stays off the bus, so that no session comes to depend on it for that.
const hostName = "kamaji-mcp-host"

// maxSocketPath is what a socket address holds on macOS.
const maxSocketPath = 103

func init() {
	if len(os.Args) > 0 && os.Args[0] == hostName {
		runHost(os.Stdin, os.Stdout)
		syscall.Exit(0)
	}
}

// hostConfig is sent on a host's standard input, where no other user can see it.
type hostConfig struct {
	Spec        Spec               `json:"spec"`
	Confinement events.Confinement `json:"confinement"`
}

// address is how a host is reached. The secret keeps out a sandboxed command that
// can reach the socket.
type address struct {
	PID    int    `json:"pid"`
	Socket string `json:"socket"`
	Secret string `json:"secret"`
}

// A connection to a host carries one request and one answer, with any questions between them. Closing it cancels the request.
type (
	hostRequest struct {
		Request
		Secret string `json:"secret"`
		Asks   bool   `json:"asks,omitempty"` // the client takes questions
	}
	answer struct {
		Reply
		Error string `json:"error,omitempty"`
		// With a Number, it is no answer yet: it asks a question or, with none, withdraws the last.
		Number   int                      `json:"number,omitempty"`
		Question *protocol.ServerQuestion `json:"question,omitempty"`
	}
	resolved struct {
		protocol.Resolution
		Number int `json:"number"`
	}
)

func answerOf(reply Reply, err error) answer {
	if err != nil {
		return answer{Error: err.Error()}
	}
	return answer{Reply: reply}
}

// runHost reports once, when the server has answered or has failed to.
func runHost(input io.Reader, report io.Writer) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	if err := host(ctx, input, func() { _ = json.NewEncoder(report).Encode(answer{}) }); err != nil {
		_ = json.NewEncoder(report).Encode(answerOf(Reply{}, err))
	}
}

func host(ctx context.Context, input io.Reader, started func()) error {
	var given hostConfig
	if err := json.NewDecoder(input).Decode(&given); err != nil {
		return err
	}
	given.Spec.Logins.Environ = os.Environ()
	s := New(given.Spec, func(context.Context) (events.Confinement, error) { return given.Confinement, nil })
	var err error
	if s.statusFile, err = given.Spec.StatusDir.lockStatus(s.status.Key, true); err != nil {
		return fmt.Errorf("the MCP server %s %w", s.spec.Name, err)
	}
	defer s.Close()
	listener, cleanup, err := listen(s.statusFile.base + ".sock")
	if err != nil {
		return err
	}
	defer cleanup()
	where := &address{PID: os.Getpid(), Socket: listener.Addr().String(), Secret: rand.Text()}
	s.status.Shared = true
	s.status.Host = where
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.accept(listener, where.Secret, stop)
	if _, err := s.Do(ctx, Request{Verb: ListTools}); err != nil {
		return err
	}
	started()
	s.supervise(ctx)
	return nil
}

func listen(path string) (_ net.Listener, cleanup func(), err error) {
	short := ""
	if len(path) > maxSocketPath {
		if short, err = os.MkdirTemp("/tmp", "kamaji-mcp-"); err != nil {
			return nil, nil, err
		}
		path = filepath.Join(short, "socket")
	}
	_ = os.Remove(path) // a host that was killed left it
	listener, err := net.Listen("unix", path)
	return listener, func() {
		_ = listener.Close()
		_ = os.RemoveAll(short)
	}, err
}

// supervise starts the server again whenever it ends.
func (s *Server) supervise(ctx context.Context) {
	for ctx.Err() == nil {
		var ended <-chan struct{}
		var again <-chan time.Time
		conn, err := s.current(0)
		if err == nil {
			ended = conn.done
		} else {
			again = time.After(measureEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
		case <-again:
		}
		if err == nil && needsLogin(context.Cause(conn.ctx)) { // a call tries it sooner
			_ = clock.Sleep(ctx, maxBackOff)
		}
	}
}

// accept stops the host if it can no longer be reached.
func (s *Server) accept(listener net.Listener, secret string, stop func()) {
	defer stop()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go s.answer(conn, secret, stop)
	}
}

func (s *Server) answer(conn net.Conn, secret string, stop func()) {
	defer conn.Close()
	var request hostRequest
	decoder := json.NewDecoder(conn)
	if decoder.Decode(&request) != nil || subtle.ConstantTimeCompare([]byte(request.Secret), []byte(secret)) != 1 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if request.Verb == stopHost {
		stop()
		return
	}
	resolutions := make(chan resolved)
	go func() {
		defer cancel()
		for got := (resolved{}); decoder.Decode(&got) == nil; got = (resolved{}) {
			select {
			case resolutions <- got:
			case <-ctx.Done():
			}
		}
	}()
	if request.Asks {
		request.Ask = askClient(conn, resolutions)
	}
	_ = json.NewEncoder(conn).Encode(answerOf(s.Do(ctx, request.Request))) // the client may have gone
}

// askClient passes questions, one at a time, to the process that made the request.
func askClient(conn io.Writer, resolutions <-chan resolved) elicit.Asker {
	number := 0
	return func(ctx context.Context, question protocol.ServerQuestion) protocol.Resolution {
		number++
		_ = json.NewEncoder(conn).Encode(answer{Number: number, Question: &question}) // if the client has gone, ctx ends
		for {
			select {
			case got := <-resolutions:
				if got.Number == number {
					return got.Resolution
				}
			case <-ctx.Done():
				_ = json.NewEncoder(conn).Encode(answer{Number: number})
				return protocol.Resolution{}
			}
		}
	}
}

// awaitAnswer puts a host's questions to ask, until its answer comes.
func awaitAnswer(ctx context.Context, conn net.Conn, ask elicit.Asker) (answer, error) {
	decoder, withdraw := json.NewDecoder(conn), func() {}
	for {
		var got answer
		err := decoder.Decode(&got)
		withdraw()
		if err != nil || got.Number == 0 {
			return got, err
		}
		if got.Question != nil {
			asking, cancel := context.WithCancel(ctx)
			withdraw = cancel
			go func() {
				if resolution := ask(asking, *got.Question); asking.Err() == nil {
					_ = json.NewEncoder(conn).Encode(resolved{resolution, got.Number}) // the next read reports a failure
				}
			}()
		}
	}
}

// stopTimeout is far more than a host takes to end a server that ignores SIGTERM.
const stopTimeout = 20 * time.Second

// Share starts a host for a server, which outlives this process, and returns when
// the server has answered. environ is the host's own.
func Share(ctx context.Context, spec Spec, confine Confine, environ []string) (err error) {
	given := hostConfig{Spec: spec}
	if spec.Sandbox {
		if given.Confinement, err = confine(ctx); err != nil {
			return fmt.Errorf("the MCP server %s could not be started: %w", spec.Name, err)
		}
	}
	encoded, err := json.Marshal(given)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := &exec.Cmd{
		Path: self, Args: []string{hostName, spec.Name}, Dir: "/", Env: append([]string{}, environ...),
		Stdin: bytes.NewReader(encoded), SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	report, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return fmt.Errorf("start a host for %s: %w", spec.Name, err)
	}
	defer context.AfterFunc(ctx, func() { _ = command.Process.Signal(syscall.SIGTERM) })()
	var got answer
	if err := json.NewDecoder(report).Decode(&got); err != nil {
		return fmt.Errorf("the host of %s ended as it started: %w", spec.Name, errors.Join(err, command.Wait()))
	}
	go func() { _ = command.Wait() }() // leaves no zombie in a process that stays
	if got.Error != "" {
		return errors.New(got.Error)
	}
	return nil
}

// Do is [Server.Do] for a shared server.
func (s Status) Do(ctx context.Context, request Request) (Reply, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", s.Host.Socket)
	if err != nil {
		return Reply{}, fmt.Errorf("the host of the MCP server %s (process %d) cannot be reached: %w", s.Name, s.Host.PID, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var got answer
	if err = json.NewEncoder(conn).Encode(hostRequest{Request: request, Secret: s.Host.Secret, Asks: request.Ask != nil}); err == nil {
		got, err = awaitAnswer(ctx, conn, request.Ask)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return Reply{}, ctx.Err()
	case err != nil && request.Verb == ListTools:
		return Reply{}, fmt.Errorf("the MCP server %s %w", s.Name, errStopped)
	case err != nil:
		return Reply{
			Failed: true, Unknown: true, Output: fmt.Sprintf("The MCP server %s %v.%s", s.Name, errStopped, mayHaveTakenEffect),
		}, nil
	case got.Error != "":
		return Reply{}, errors.New(got.Error)
	}
	return got.Reply, nil
}

// StopShared returns when a shared server and its host are gone.
func (b StatusDir) StopShared(ctx context.Context, shared Status) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	_, _ = shared.Do(ctx, Request{Verb: stopHost}) // the status file shows whether it worked
	for {
		if now, alive := b.Shared(shared.Key); !alive || now.Host.Secret != shared.Host.Secret {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the host of %s has not stopped; end process %d, and the server ends with it", shared.Name, shared.Host.PID)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
