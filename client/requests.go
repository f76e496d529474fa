package client

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/worktree"
)

const teamLead = "hayao"

// Turn returns a request for a turn with the settings in force. A session that exists keeps its
// persona and model, unless a flag names another or, for the model, the environment does.
func (c *Client) Turn(session Summary, goal events.Goal) TurnRequest {
	config := c.Config
	request := TurnRequest{
		Session: session.ID, Workspace: config.Workspace, Place: worktree.PlaceOf(config.Workspace),
		Goal: goal, Agent: config.Agent, Settings: config.TurnSettings(), ProfileChosen: config.FromFlag("profile"),
	}
	if config.Remote && session.Events > 0 {
		request.Workspace = session.Workspace // its worker is there, wherever the user is
	}
	if session.Events > 0 && config.FromFile("agent") {
		request.Agent = ""
	}
	if session.Model != "" && config.FromFile("model") {
		request.Settings.Model = ""
	}
	return request
}

// RunTurn returns a request for the turn of `kamaji run`. A check decides it only if
// a flag names one: the config's would hold every question to the tests.
func (c *Client) RunTurn(session Summary) TurnRequest {
	request := c.Turn(session, events.GoalAnswer)
	if c.checkIsFlag() {
		request.Check = &protocol.CheckInput{Command: c.Config.Check}
	}
	return request
}

// TeamTurn returns a request for a turn that is done only when the project's
// check passes. Hayao leads it, unless a flag names another.
func (c *Client) TeamTurn(session Summary) TurnRequest {
	request := c.Turn(session, events.GoalAnswer)
	if c.Config.Agent == "" || c.Config.FromFile("agent") {
		request.Agent = teamLead
	}
	request.KeepAgent = true // the goal may mention other agents
	request.Check = &protocol.CheckInput{Command: c.Config.Check}
	request.KeepCheck = !c.checkIsFlag()
	return request
}

func (c *Client) checkIsFlag() bool { return c.Config.Check != "" && !c.Config.FromFile("check") }

// CallTurn returns a request for a turn of one call that no model made.
func (c *Client) CallTurn(session Summary, call events.Call) TurnRequest {
	request := c.Turn(session, events.GoalCalls)
	request.Agent = ""
	request.Calls = []events.Call{call}
	return request
}

// Resume returns a request to finish a session's open turn.
func (c *Client) Resume(session string) TurnRequest {
	return TurnRequest{Session: session, Workspace: c.Config.Workspace, Resume: true, Settings: c.Config.TurnSettings()}
}

// CallByHand makes a call from what a person typed: a JSON object, or one of the tool's text forms.
func CallByHand(name, input string) (events.Call, error) {
	if !utf8.ValidString(input) {
		return events.Call{}, Invalid("the input is not UTF-8 text; convert it, for example with iconv")
	}
	quoted, err := json.Marshal(input)
	return events.Call{Name: name, Input: quoted}, err
}
