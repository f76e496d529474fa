package ledger

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/events"
)

const writerVariable = "LEDGER_TEST_WRITER"

func TestMain(m *testing.M) {
	if session := os.Getenv(writerVariable); session != "" {
		if err := writeUntilEOF(os.Args[1], session); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// writeUntilEOF commits events that hold their own number, and prints each number
// once it is acknowledged. On SIGUSR1 it suspends itself as Kamaji does on Ctrl+Z.
func writeUntilEOF(dir, session string) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGCONT)
	l, err := openIn(dir)
	if err != nil {
		return err
	}
	defer l.bus.Close()
	go func() {
		for received := range signals {
			if received == syscall.SIGUSR1 {
				l.bus.ReleaseDuring(func() {
					_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
					<-signals
				})
			}
		}
	}()
	w, err := l.Claim(context.Background(), session, session, func(Commit) {})
	if err != nil {
		return err
	}
	defer w.Close()
	var done atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		done.Store(true)
	}()
	for !done.Load() {
		event, err := w.Stage("kamaji", events.UserMessage{Text: strconv.FormatUint(w.last.Seq+1, 10)})
		if err == nil {
			_, err = w.Commit(context.Background())
		}
		if err != nil {
			return err
		}
		fmt.Println(event.Seq)
	}
	return nil
}

// process is another process that writes one session as fast as it can.
type process struct {
	t       *testing.T
	session string
	command *exec.Cmd
	input   io.Closer
	acked   atomic.Uint64
	ended   chan error
}

func startWriter(t *testing.T, dir, session string) *process {
	t.Helper()
	p := &process{t: t, session: session, command: exec.Command(os.Args[0], dir), ended: make(chan error, 1)}
	p.command.Env, p.command.Stderr = append(os.Environ(), writerVariable+"="+session, "GORACE=atexit_sleep_ms=0"), os.Stderr
	input, err := p.command.StdinPipe()
	must(t, err)
	output, err := p.command.StdoutPipe()
	must(t, err)
	must(t, p.command.Start())
	p.input = input
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			seq, _ := strconv.ParseUint(lines.Text(), 10, 64)
			p.acked.Store(seq)
		}
		p.ended <- p.command.Wait()
		close(p.ended)
	}()
	t.Cleanup(p.kill)
	p.advance(1)
	return p
}

// advance waits until more commits have been acknowledged.
func (p *process) advance(commits uint64) {
	p.t.Helper()
	for goal, limit := p.acked.Load()+commits, time.After(2*time.Minute); p.acked.Load() < goal; {
		select {
		case err := <-p.ended:
			p.t.Fatalf("the writer ended: %v", err)
		case <-limit:
			p.t.Fatal("the writer is stuck")
		case <-time.After(time.Millisecond):
		}
	}
}

func (p *process) signal(signal syscall.Signal) { must(p.t, p.command.Process.Signal(signal)) }

func (p *process) kill() {
	_ = p.command.Process.Kill()
	for range p.ended { // until it has gone
	}
}

func (p *process) stop() {
	p.t.Helper()
	_ = p.input.Close()
	must(p.t, <-p.ended)
}

func (p *process) hosts(dir string) bool {
	address, _ := os.ReadFile(filepath.Join(dir, "bus", "host.json"))
	return strings.Contains(string(address), fmt.Sprintf(`"pid":%d,`, p.command.Process.Pid))
}

// wantAcknowledged allows one more event than was acknowledged: it may have been in flight.
func wantAcknowledged(h *home, writers ...*process) {
	h.t.Helper()
	for _, p := range writers {
		recorded, err := h.Events(h.t.Context(), Session(p.session))
		must(h.t, err)
		if stored, acked := uint64(len(recorded)), p.acked.Load(); stored < acked || stored > acked+1 {
			h.t.Fatalf("%d events are stored and %d were acknowledged", stored, acked)
		}
		for _, event := range recorded {
			if message, _ := event.Data.(events.UserMessage); message.Text != strconv.FormatUint(event.Seq, 10) {
				h.t.Fatalf("event %d says %q", event.Seq, message.Text)
			}
		}
	}
	must(h.t, h.verify().Err())
}

func TestNothingIsLostOrDoubledWhenTheHostGoes(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	writers := make([]*process, 3)
	for i := range writers {
		writers[i] = startWriter(t, dir, uuid.NewString())
	}
	for round := range 12 {
		for _, p := range writers {
			p.advance(2 + random.Uint64N(10))
		}
		at := slices.IndexFunc(writers, func(p *process) bool { return p.hosts(dir) })
		if at < 0 {
			t.Fatal("nobody hosts")
		}
		host, client := writers[at], writers[(at+1)%len(writers)]
		switch round % 4 {
		case 0:
			host.stop()
		case 1, 2:
			host.kill()
		case 3:
			host.signal(syscall.SIGUSR1)
			for !stopped(host) {
				client.advance(1)
			}
			client.advance(5)
			host.signal(syscall.SIGCONT)
			continue
		}
		writers[at] = startWriter(t, dir, host.session)
		if resumed := writers[at].acked.Load(); resumed <= host.acked.Load() {
			t.Fatalf("went on at event %d, though %d were acknowledged", resumed, host.acked.Load())
		}
	}
	for _, p := range writers {
		p.kill()
	}
	wantAcknowledged(homeAt(t, dir), writers...)
}

// stopped reports, once, that a process has been stopped.
func stopped(p *process) bool {
	var status syscall.WaitStatus
	pid, _ := syscall.Wait4(p.command.Process.Pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
	return pid > 0
}

func TestAHostThatIsStoppedOutrightIsNamedAndLosesNothing(t *testing.T) {
	dir := t.TempDir()
	host := startWriter(t, dir, uuid.NewString())
	client, h := startWriter(t, dir, uuid.NewString()), homeAt(t, dir)
	host.signal(syscall.SIGSTOP)
	for !stopped(host) {
		time.Sleep(time.Millisecond)
	}
	h.timeout = 20 * time.Millisecond
	_, err := h.Sessions(t.Context())
	wantError(t, err, fmt.Sprintf("process %d hosts the bus", host.command.Process.Pid))
	_, err = h.Events(t.Context(), All())
	wantError(t, err, "if it is stopped, continue or end it")
	h.timeout = h.bus.RequestTimeout()
	host.signal(syscall.SIGCONT)
	client.advance(5)
	host.stop()
	client.stop()
	wantAcknowledged(h, host, client)
}

func TestForgetExportAndVerifyBesideRunningWriters(t *testing.T) {
	dir := t.TempDir()
	first := startWriter(t, dir, uuid.NewString())
	second, h := startWriter(t, dir, uuid.NewString()), homeAt(t, dir)
	for range 3 {
		h.forget(h.session("private"))
		first.advance(3)
		second.advance(3)
		if report := h.verify(); report.Err() != nil || report.Unsigned != nil {
			t.Fatalf("%+v", report)
		}
	}
	h.export(All())
	first.stop()
	second.stop()
	wantAcknowledged(h, first, second)
	if files := h.holders("private"); len(files) > 0 {
		t.Fatalf("it is still in %v", files)
	}
}

func TestProcessesThatStartTogetherShareOneLedgerAndKey(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("longer than a socket's path ", 5))
	t.Run("together", func(t *testing.T) {
		for range 4 {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				startWriter(t, dir, uuid.NewString()).stop()
			})
		}
	})
	if report := homeAt(t, dir).verify(); report.Err() != nil || report.Sessions != 4 || report.Unsigned != nil {
		t.Fatalf("%+v", report)
	}
}
