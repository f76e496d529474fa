package protocol

import "github.com/kamaji/kamaji/bus"

// AskDuringCall has a session record an MCP server's question and put it to a person. It is served at
// [CallAddress] while the call runs.
var AskDuringCall = bus.Endpoint[ServerQuestion, Resolution]{Subject: "agents.question", Once: true}

// CallAddress is below [HostsAddress], which a cluster's workers may reach.
func CallAddress(call CallRef) string { return HostsAddress(call.Session) + "." + bus.Token(call.Call) }

type ServerQuestion struct {
	QuestionInput
	Server string `json:"server"`
	Secret bool   `json:"secret,omitempty"` // the answer is not recorded
}
