package host

import (
	"errors"
	"fmt"
	"net"

	natsserver "github.com/nats-io/nats-server/v2/server"
)

// MaxPrivateBody is the largest message on a [Private] server.
const MaxPrivateBody = 256 << 20

// Private is a server with no store and no socket, for one process's own requests.
type Private struct{ nats *natsserver.Server }

// StartPrivate starts a [Private] server.
func StartPrivate() (Private, error) {
	const headroom = 1 << 20
	embedded, err := natsserver.NewServer(&natsserver.Options{
		DontListen: true, NoSigs: true, NoLog: true, NoSystemAccount: true,
		MaxPayload: MaxPrivateBody + headroom, MaxPending: 4 * MaxPrivateBody,
	})
	if err != nil {
		return Private{}, fmt.Errorf("set up the process's own bus: %w", err)
	}
	embedded.Start()
	return Private{embedded}, nil
}

// InProcessConn implements nats.InProcessConnProvider.
func (p Private) InProcessConn() (net.Conn, error) { return p.nats.InProcessConn() }

// Fault is always nil.
func (Private) Fault() error { return nil }

// Unreachable explains a request that got no answer.
func (Private) Unreachable(cause error) error {
	return errors.Join(errors.New("the process's own bus does not answer"), cause)
}

// ReleaseDuring only calls pause: no other process uses this server.
func (Private) ReleaseDuring(pause func()) { pause() }

// StopDialing does nothing.
func (Private) StopDialing() {}

// Close stops the server.
func (p Private) Close() { p.nats.Shutdown() }
