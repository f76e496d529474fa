package host

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/kamaji/kamaji/bus/internal/store"
)

const (
	// The server fixes its limits at start, by default from the room that is
	// free then. The disk is the limit that we want.
	maxStore  = 1 << 60
	maxMemory = 1 << 30
	// maxSocketPath is what a socket address holds on macOS; Linux has 4 more.
	maxSocketPath = 103
)

// server is the embedded NATS server and the socket that guests reach it by.
type server struct {
	nats      *natsserver.Server
	listener  net.Listener
	socketDir string // set if the socket needed a folder with a shorter path
	store     store.Store
	// After either of these, the files are not to be taken as sound.
	metDamage, failedWrite atomic.Bool

	mu      sync.Mutex
	clients map[net.Conn]bool // nil once they are cut off
}

// start calls replace, in a goroutine of its own, if the server becomes unfit.
func start(files store.Store, secret string, mendDamage bool, replace func(*server)) (*server, error) {
	dir := string(files)
	embedded, err := natsserver.NewServer(&natsserver.Options{
		ServerName:         "kamaji",
		DontListen:         true,
		NoSigs:             true,
		Authorization:      secret,
		JetStream:          true,
		StoreDir:           dir,
		SyncAlways:         true,
		JetStreamMaxStore:  maxStore,
		JetStreamMaxMemory: maxMemory,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the embedded bus: %w", err)
	}
	s := &server{nats: embedded, store: files, clients: map[net.Conn]bool{}}
	retire := sync.OnceFunc(func() {
		s.cutOff()
		go replace(s)
	})
	log := &logger{
		onWriteFailure: func() {
			s.failedWrite.Store(true)
			retire()
		},
		onDamage: func(doomedBlock string) {
			s.metDamage.Store(true)
			if !mendDamage {
				return
			}
			retire()
			if doomedBlock != "" {
				files.Hold(doomedBlock)
			}
		},
	}
	embedded.SetLogger(log, false, false)
	embedded.Start()
	if !embedded.JetStreamEnabled() {
		s.stop()
		return nil, fmt.Errorf("the embedded bus could not open its store in %s: %s", dir, log.lastError())
	}
	if err := s.listen(dir); err != nil {
		s.stop()
		return nil, files.Explain(err)
	}
	go s.acceptGuests()
	return s, nil
}

func (s *server) listen(dir string) (err error) {
	path := filepath.Join(dir, "socket")
	if len(path) > maxSocketPath {
		// Not TMPDIR, which may be as long as dir.
		if s.socketDir, err = os.MkdirTemp("/tmp", "kamaji-bus-"); err != nil {
			return err
		}
		path = filepath.Join(s.socketDir, "socket")
	}
	_ = os.Remove(path) // left by a host that was killed
	if s.listener, err = net.Listen("unix", path); err == nil {
		_ = os.Chmod(path, 0o600) // its folder is private too, and some file systems refuse
	}
	return err
}

func (s *server) acceptGuests() {
	for {
		guest, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			go s.bridge(guest)
		}
	}
}

func (s *server) bridge(guest net.Conn) {
	// The relays would close it too, but a host that is about to be suspended cannot wait for them.
	if s.admit(guest) != nil {
		return
	}
	inner, err := s.connect()
	if err != nil {
		s.dismiss(guest)
		return
	}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may go at any time
		s.dismiss(to)
	}
	go relay(inner, guest)
	relay(guest, inner)
}

func (s *server) connect() (net.Conn, error) {
	conn, err := s.nats.InProcessConn()
	if err != nil {
		return nil, err
	}
	if err := s.admit(conn); err != nil {
		return nil, err
	}
	return conn, nil
}

// admit leaves a connection for cutOff to close, or closes it if that is past.
func (s *server) admit(conn net.Conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == nil {
		_ = conn.Close()
		return errRefused
	}
	s.clients[conn] = true
	return nil
}

// dismiss closes under the lock, so that cutOff cannot return amid it.
func (s *server) dismiss(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = conn.Close()
	delete(s.clients, conn)
}

// cutOff drops every client, so that none believes what a server that is going
// says: each asks the next one instead.
func (s *server) cutOff() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.clients {
		_ = conn.Close()
	}
	s.clients = nil
}

func (s *server) stop() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
	s.cutOff()
	// Left to Shutdown, this starts with a sleep of 50 ms if a reader is waiting.
	_ = s.nats.ShutdownJetStream() // only a cluster can fail it
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	if s.metDamage.Load() || s.failedWrite.Load() {
		s.store.Unseal()
	} else {
		s.store.Seal()
	}
	if s.socketDir != "" {
		_ = os.RemoveAll(s.socketDir)
	}
}
