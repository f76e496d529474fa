package host

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/bus/internal/store"
)

func TestAHostDisconnectsItsClientsBeforeItIsSuspended(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := store.Store(t.TempDir())
	var dialers [2]*Dialer
	for i := range dialers {
		dialer, err := NewDialer(dir)
		must(err)
		defer dialer.Close()
		_, err = dialer.Dial("", "")
		must(err)
		dialers[i] = dialer
	}
	host, client := dialers[0], dialers[1].conn
	defer func() { _ = client.Close() }()
	// The client sends itself more than its socket holds, which blocks the host's relay.
	const size = 500_000
	message := fmt.Sprintf("PUB echo %d\r\n%s\r\n", size, strings.Repeat("x", size))
	_, err := fmt.Fprintf(client, "CONNECT {\"auth_token\":%q,\"echo\":true}\r\nSUB echo 1\r\n%s", host.Secret(),
		strings.Repeat(message, 8))
	must(err)
	host.ReleaseDuring(func() {
		must(client.SetWriteDeadline(time.Now().Add(time.Minute)))
		if _, err := client.Write([]byte("PING\r\n")); !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the client is still connected: %v", err)
		}
	})
}
