package proxy

import (
	"net"
	"net/url"
	"slices"
	"strconv"
)

// forward joins a port of a sandbox's private loopback to the same port of the machine's.
type forward struct {
	listener net.Listener
	client   *Client // the latest command that was given the port
	host     string
}

// Forward lets the command reach a port of this machine, which it must be allowed as host.
// Programs use no proxy for loopback, so the port is opened inside with listen. One that
// is taken there stays its owner's.
func (c *Client) Forward(host string, port int, listen func(port int) (net.Listener, error)) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forwarded[port] == nil {
		listener, err := listen(port)
		if err != nil {
			return
		}
		s.forwarded[port] = &forward{listener: listener}
		go s.accept(s.forwarded[port], port)
	}
	s.forwarded[port].client, s.forwarded[port].host = c, host
	c.ports = append(c.ports, port)
}

// stopForwarding hands a command's ports to another that has them, or closes them.
func (s *Server) stopForwarding(gone *Client) {
	for _, port := range gone.ports {
		if f := s.forwarded[port]; f != nil && f.client == gone {
			f.client = nil
			for _, other := range s.clients {
				if slices.Contains(other.ports, port) {
					f.client = other
				}
			}
			if f.client == nil {
				_ = f.listener.Close()
				delete(s.forwarded, port)
			}
		}
	}
}

func (s *Server) accept(f *forward, port int) {
	for {
		near, err := f.listener.Accept()
		if err != nil {
			return
		}
		s.mu.Lock()
		c, address := f.client, &url.URL{Host: net.JoinHostPort(f.host, strconv.Itoa(port))}
		s.mu.Unlock()
		go func() {
			defer near.Close()
			if c == nil || c.admit(c.life, targetOf(address)) != nil {
				return
			}
			if far, err := c.dial(c.life, "tcp", address.Host); err == nil {
				defer far.Close()
				c.splice(near, far)
			}
		}()
	}
}
