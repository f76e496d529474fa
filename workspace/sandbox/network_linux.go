package sandbox

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// askSocket gets replyYes with a TCP socket of the box's network attached.
const askSocket = 'n'

// sendSocket is the keeper's end of askSocket.
func sendSocket(reply *os.File) {
	defer reply.Close()
	if socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err == nil {
		_ = send(reply, replyYes, unix.UnixRights(socket))
		_ = unix.Close(socket)
	}
}

// listen returns a listener of Kamaji's on the box's loopback. Port 0 is any.
func (k *keeper) listen(port int) (net.Listener, error) {
	reply, err := k.ask(askSocket)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	_, attached, err := receive(reply)
	var fds []int
	for i := range attached { // the credentials come too
		if rights, err := unix.ParseUnixRights(&attached[i]); err == nil {
			fds = rights
		}
	}
	if len(fds) != 1 {
		return nil, errors.Join(errors.New("got no socket on its loopback"), err)
	}
	socket := os.NewFile(uintptr(fds[0]), "loopback")
	defer socket.Close()
	err = errors.Join(
		unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.Bind(fds[0], &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}),
		unix.Listen(fds[0], unix.SOMAXCONN),
	)
	if err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// startConnected starts a program with the proxy's variables.
func (b *box) startConnected(program Program, view layout, network Network, upstream func() proxy.Upstream) (Child, error) {
	client, err := b.connect(network, upstream)
	if err != nil {
		return Child{}, err
	}
	return startWith(client, program, func(program Program) (Child, error) { return b.keeper.start(program, view) })
}

// connect gives a command its way out of the box.
func (b *box) connect(network Network, upstream func() proxy.Upstream) (*proxy.Client, error) {
	if b.proxy == nil {
		listener, err := b.keeper.listen(0)
		if err != nil {
			return nil, err
		}
		b.proxy = proxy.Serve(listener, upstream())
	}
	client := network.admit(b.proxy)
	for _, host := range network.Loopback {
		name, ports := host, listeningPorts
		if named, port, err := net.SplitHostPort(host); err == nil {
			number, _ := strconv.Atoi(port) // the rule has been checked
			name, ports = named, func() []int { return []int{number} }
		}
		for _, port := range ports() {
			client.Forward(strings.Trim(name, "[]"), port, b.keeper.listen)
		}
	}
	return client, nil
}

// listeningPorts lists the TCP ports that this machine has open.
func listeningPorts() (ports []int) {
	const listening = "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table) // there may be no IPv6
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listening {
				_, hex, _ := strings.Cut(fields[1], ":")
				port, _ := strconv.ParseInt(hex, 16, 32)
				ports = append(ports, int(port))
			}
		}
	}
	return ports
}
