package app

import (
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

const teamLead = "hayao"

// RunTurn returns a request for the turn of `kamaji run`. A check decides it only if
// a flag names one: the config's would hold every question to the tests.
func (a *App) RunTurn(session ledger.Summary) protocol.TurnRequest {
	request := a.Turn(session, events.GoalAnswer)
	if a.checkIsFlag() {
		request.Check = &protocol.CheckInput{Command: a.Config.Check}
	}
	return request
}

// TeamTurn returns a request for a turn that is done only when the project's
// check passes. Hayao leads it, unless a flag names another.
func (a *App) TeamTurn(session ledger.Summary) protocol.TurnRequest {
	request := a.Turn(session, events.GoalAnswer)
	if a.Config.Agent == "" || a.Config.FromFile("agent") {
		request.Agent = teamLead
	}
	request.KeepAgent = true // the goal may speak of other agents
	request.Check, request.KeepCheck = &protocol.CheckInput{Command: a.Config.Check}, !a.checkIsFlag()
	return request
}

func (a *App) checkIsFlag() bool { return a.Config.Check != "" && !a.Config.FromFile("check") }
