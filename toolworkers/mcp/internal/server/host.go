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

// A connection to a host carries one request and one answer. Closing it cancels the request.
type (
	hostRequest struct {
		Request
		Secret string `json:"secret"`
	}
	answer struct {
		Reply
		Error string `json:"error,omitempty"`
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
	for {
		var ended <-chan struct{}
		var again <-chan time.Time
		if conn, err := s.current(0); err == nil {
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
	if json.NewDecoder(conn).Decode(&request) != nil || subtle.ConstantTimeCompare([]byte(request.Secret), []byte(secret)) != 1 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if request.Verb == stopHost {
		stop()
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	_ = json.NewEncoder(conn).Encode(answerOf(s.Do(ctx, request.Request))) // the client may have gone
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
	if err = json.NewEncoder(conn).Encode(hostRequest{Request: request, Secret: s.Host.Secret}); err == nil {
		err = json.NewDecoder(conn).Decode(&got)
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
