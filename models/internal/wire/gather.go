package wire

import (
	"context"
	"io"
	"net"
)

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// gathering makes connections that take a [Body] from where its parts lie, in one
// system call. HTTP would copy it out in pieces of 32 KB, and wake the server for each.
func gathering(dial dialer) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return gatherer{conn}, nil
	}
}

type gatherer struct{ net.Conn }

// ReadFrom is how HTTP hands over a body, unless TLS lies between.
func (g gatherer) ReadFrom(from io.Reader) (int64, error) {
	if limited, ok := from.(*io.LimitedReader); ok {
		if body, ok := limited.R.(*bodyReader); ok && body.unread() <= limited.N {
			n, err := body.WriteTo(g.Conn)
			limited.N -= n
			return n, err
		}
	}
	return io.Copy(g.Conn, from)
}
