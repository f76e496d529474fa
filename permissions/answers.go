package permissions

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// askerWait is how long an answer waits for the asking process to listen. A front end learns of
// a question from the ledger, and so may answer before that.
const askerWait = 3 * time.Second

// deliver takes an answer to whichever process has the question. Its address ends in the
// answering user's name, so that a NATS server can restrict each user to their own.
var deliver = bus.Endpoint[protocol.Answer, granted]{Subject: "answer", Once: true}

// localUser stands for the one user of an embedded bus.
const localUser = "_"

func questionAddress(call protocol.CallRef, user string) string {
	return "question." + bus.Token(call.Session+" "+call.Call) + "." + user
}

func userOf(address string) string {
	return strings.TrimPrefix(address[strings.LastIndexByte(address, '.')+1:], localUser)
}

// granted is what an answer has allowed for the session.
type granted struct {
	Project string   `json:"project,omitempty"`
	Scope   []string `json:"scope,omitempty"`
}

func checkAnswer(answer protocol.Answer) error {
	if !slices.Contains([]events.Decision{events.Allow, events.AllowSession, events.Deny}, answer.Decision) {
		return bus.Invalid("%q is not an answer; give allow, allow_session or deny", answer.Decision)
	}
	knownPlace := answer.Always == protocol.ForWorkspace || answer.Always == protocol.ForUser
	if answer.Always != "" && (answer.Decision != events.AllowSession || !knownPlace) {
		return bus.Invalid("rules are stored for the workspace or the user, and only with allow_session")
	}
	return nil
}

// answer runs in the process of the person who answers.
func (s *service) answer(ctx context.Context, answer protocol.Answer) (none struct{}, _ error) {
	if err := checkAnswer(answer); err != nil {
		return none, err
	}
	user := localUser
	if s.Bus.External() {
		user = s.Bus.User()
	}
	for deadline := time.Now().Add(askerWait); ; {
		got, err := deliver.CallAt(ctx, s.Bus, questionAddress(answer.CallRef, user), answer)
		switch {
		case err == nil && answer.Always != "" && len(got.Scope) > 0:
			return none, s.store(got, answer.Always)
		case !errors.Is(err, bus.ErrGone):
			return none, err
		case time.Now().After(deadline):
			return none, errors.New("no process is waiting for this answer: it has been given, " +
				"or the session was interrupted and will ask again when it is resumed")
		}
	}
}

func (s *service) store(rules granted, where protocol.Lasting) error {
	file := rule.UserFile(s.ConfigDir)
	if where == protocol.ForWorkspace {
		file = rule.WorkspaceFile(s.ConfigDir, rules.Project)
	}
	parsed, err := rule.ParseEach(rules.Scope)
	if err != nil {
		return err
	}
	return file.Add(rule.Allow, parsed...)
}
