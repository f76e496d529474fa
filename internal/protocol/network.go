package protocol

import (
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// ReachHost asks a session, at its [HostsAddress], about a host that one of its running
// commands wants. It replies once the decision is in the ledger.
var ReachHost = bus.Endpoint[HostRequest, events.PermissionDecided]{Subject: "agents.reach", Once: true}

// HostsAddress is apart from the session's own, so that a worker need not be let near that.
func HostsAddress(session string) string { return "hosts." + bus.Token(session) }

// HostRequest is a sandboxed command's wish to connect.
type HostRequest struct {
	Call  string `json:"call"`
	Tool  string `json:"tool"`
	Title string `json:"title"`
	Host  string `json:"host"`
	Connection
}

// Connection tells more of a host that a sandboxed command wants.
type Connection struct {
	// Private is set if the host is this machine or on a private network.
	Private bool `json:"private,omitempty"`
	// Name is the allowed host that leads to this private address, if one does.
	Name string `json:"name,omitempty"`
}
