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

// sendSocket is the supervisor's handler for requestSocket.
func sendSocket(reply *os.File) {
	defer reply.Close()
	if socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err == nil {
		_ = send(reply, replyYes, unix.UnixRights(socket))
		_ = unix.Close(socket)
	}
}

// listen returns a listener, in Kamaji's process, on the instance's loopback. Port 0 is any.
func (sup *supervisor) listen(port int) (net.Listener, error) {
	reply, err := sup.request(requestSocket)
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

// connect returns a command's proxy client, and forwards the ports that it may reach.
func (in *instance) connect(network Network, getenv func(string) string) (*proxy.Client, error) {
	if in.proxy == nil {
		listener, err := in.supervisor.listen(0)
		if err != nil {
			return nil, err
		}
		in.proxy = proxy.Serve(listener, proxy.UserUpstream(getenv))
	}
	client := network.admit(in.proxy)
	for _, host := range network.Loopback {
		name, ports := host, listeningPorts
		if named, port, err := net.SplitHostPort(host); err == nil {
			number, _ := strconv.Atoi(port) // the rule has been checked
			name = named
			ports = func() []int { return []int{number} }
		}
		for _, port := range ports() {
			client.Forward(strings.Trim(name, "[]"), port, in.supervisor.listen)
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
