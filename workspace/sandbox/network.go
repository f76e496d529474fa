package sandbox

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// Network is what a command may reach beyond its sandbox.
type Network struct {
	// Gate decides each host. With none, all are refused.
	Gate proxy.Gate
	// Loopback lists the hosts of the rules that name this machine, such as localhost:5432.
	Loopback []string
}

func (n Network) admit(server *proxy.Server) *proxy.Client {
	if n.Gate == nil {
		return server.Admit(func(context.Context, proxy.Target) error { return errors.New("this command may not use the network") })
	}
	return server.Admit(n.Gate)
}

// retrySettings make package managers wait while a person decides, and give up soon on a refused host. npm would
// otherwise retry for over a minute.
var retrySettings = []string{
	"PIP_TIMEOUT=600", "PIP_RETRIES=2", "UV_HTTP_TIMEOUT=600", "CARGO_HTTP_TIMEOUT=600", "CARGO_NET_RETRY=1",
	"npm_config_fetch_retry_mintimeout=300", "npm_config_fetch_retry_maxtimeout=1000",
}

// startWith starts a program that uses a proxy client.
func startWith(client *proxy.Client, program Program, start func(Program) (Child, error)) (Child, error) {
	program.Env = append(program.Env, client.Environ()...)
	for _, setting := range retrySettings {
		name, _, _ := strings.Cut(setting, "=")
		if !slices.ContainsFunc(program.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			program.Env = append(program.Env, setting)
		}
	}
	child, err := start(program)
	if err != nil {
		client.Release()
	}
	child.Network = client
	return child, err
}
