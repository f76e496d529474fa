package sandbox

import (
	"net"

	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// connect gives a command its way out. Loopback is the machine's own, so nothing is forwarded.
func (s *Sandbox) connect(network Network) (*proxy.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proxy == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		s.proxy = proxy.Serve(listener, s.options.upstream())
	}
	return network.admit(s.proxy), nil
}
