package app

import (
	"github.com/google/jsonschema-go/jsonschema"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/warmup"
)

// warmUp prepares what a first turn needs, in the order that it does, while the bus starts.
func warmUp() {
	warmup.JSON(
		natsserver.FileStreamInfo{}, natsserver.JSStreamActionAdvisory{}, natsserver.Info{}, nats.ServerInfo{}, natsserver.ClientOpts{},
		natsserver.ConnectEventMsg{}, natsserver.JSApiStreamInfoResponse{}, jetstream.StreamInfo{}, protocol.TurnRequest{},
		natsserver.JSApiMsgGetResponse{}, natsserver.CreateConsumerRequest{}, natsserver.JSApiConsumerCreateResponse{}, jetstream.ConsumerInfo{},
	)
	agents.PersonasOf(protocol.Project{})
	warmup.JSON(
		protocol.Project{}, protocol.Case{}, protocol.Verdict{}, protocol.InspectRequest{}, protocol.Inspection{},
		protocol.ToolQuery{}, protocol.UsableRequest{}, protocol.Lesson{}, &jsonschema.Schema{},
		events.SessionStarted{}, events.TurnStarted{}, events.ContextSet{}, events.ModelReplied{}, protocol.Outcome{},
	)
}
