package host

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/kamaji/kamaji/bus/internal/store"
)

const (
	// By default the server limits itself to the space that is free at start. These make the disk the
	// only limit.
	maxStore  = 1 << 60
	maxMemory = 1 << 30
	// maxSocketPath is what a socket address holds on macOS; Linux has 4 more.
	maxSocketPath = 103
)

// server is the embedded NATS server and the socket that other processes reach it by.
type server struct {
	nats      *natsserver.Server
	listener  net.Listener
	socketDir string // set if the socket needed a folder with a shorter path
	store     store.Store
	// After either of these, the next start must check the files.
	foundDamage, failedWrite atomic.Bool

	mu      sync.Mutex
	clients map[net.Conn]bool // nil after disconnectAll
}

// start calls replace, in a new goroutine, if the server finds damage or fails to write.
func start(files store.Store, secret string, repairDamage bool, replace func(*server)) (*server, error) {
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
	restart := sync.OnceFunc(func() {
		s.disconnectAll()
		go replace(s)
	})
	log := &logger{
		onWriteFailure: func() {
			s.failedWrite.Store(true)
			restart()
		},
		onDamage: func(damagedBlock string) {
			s.foundDamage.Store(true)
			if !repairDamage {
				return
			}
			restart()
			if damagedBlock != "" {
				files.Rescue(damagedBlock)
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
	go s.acceptClients()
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

func (s *server) acceptClients() {
	for {
		client, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			go s.bridge(client)
		}
	}
}

func (s *server) bridge(client net.Conn) {
	// Track it, because a host that is about to be suspended cannot wait for the relays to close it.
	if s.track(client) != nil {
		return
	}
	inner, err := s.connect()
	if err != nil {
		s.disconnect(client)
		return
	}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may go at any time
		s.disconnect(to)
	}
	go relay(inner, client)
	relay(client, inner)
}

func (s *server) connect() (net.Conn, error) {
	conn, err := s.nats.InProcessConn()
	if err != nil {
		return nil, err
	}
	return conn, s.track(conn)
}

// track registers a connection for disconnectAll, or closes it if that has already run.
func (s *server) track(conn net.Conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == nil {
		_ = conn.Close()
		return errClosing
	}
	s.clients[conn] = true
	return nil
}

// disconnect closes under the lock, so that disconnectAll cannot return while a close is in progress.
func (s *server) disconnect(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = conn.Close()
	delete(s.clients, conn)
}

// disconnectAll keeps clients from acting on a stopping server's errors: they retry on the next server.
func (s *server) disconnectAll() {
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
	s.disconnectAll()
	// Shutdown would do this too, but sleeps 50 ms first if a reader is waiting.
	_ = s.nats.ShutdownJetStream() // only a cluster can fail it
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	if s.foundDamage.Load() || s.failedWrite.Load() {
		s.store.MarkDirty()
	} else {
		s.store.MarkClean()
	}
	if s.socketDir != "" {
		_ = os.RemoveAll(s.socketDir)
	}
}

// logger watches the server's log, the only place where it reports a failed write or a damaged record.
// Its callbacks run under the server's locks.
type logger struct {
	onWriteFailure func()
	// onDamage is given the path of a block that the server is about to truncate, if any.
	onDamage func(damagedBlock string)

	mu   sync.Mutex
	last string
}

var writeFailures = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EFBIG, syscall.EIO}

func (l *logger) Errorf(format string, values ...any) {
	message := fmt.Sprintf(format, values...)
	l.mu.Lock()
	l.last = message
	l.mu.Unlock()
	for _, failure := range writeFailures {
		if strings.Contains(message, failure.Error()) {
			l.onWriteFailure()
		}
	}
	switch {
	case strings.Contains(format, "corrupt record state in %s") && len(values) > 0:
		l.onDamage(fmt.Sprint(values[0]))
	case strings.Contains(message, "malformed or corrupt message"):
		l.onDamage("")
	}
}

func (l *logger) lastError() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

func (l *logger) Fatalf(format string, values ...any) { l.Errorf(format, values...) }
func (l *logger) Warnf(format string, values ...any)  { l.Errorf(format, values...) }
func (*logger) Noticef(string, ...any)                {}
func (*logger) Debugf(string, ...any)                 {}
func (*logger) Tracef(string, ...any)                 {}
