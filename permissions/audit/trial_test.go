package audit_test

import (
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/permissions/audit"
	"github.com/kamaji/kamaji/permissions/rule"
)

func TestATrialUsesTheRightsThatHeldAtEachDecision(t *testing.T) {
	site := kamajitest.NewSite(t)
	k, session := site.Play(), uuid.NewString()
	writer, err := k.Ledger.Claim(t.Context(), session, session, func(ledger.Commit) {})
	kamajitest.Must(t, err)
	defer writer.Close()
	answered := func(call string) events.Payload {
		return events.PermissionDecided{Call: call, Decision: events.Allow, By: events.ByUser,
			Effects: events.Effects{Writes: []string{"f"}}}
	}
	for _, data := range []events.Payload{
		events.SessionStarted{Workspace: site.Workspace},
		events.TurnStarted{Settings: events.Settings{Rights: events.Rights{Profile: "ask"}}}, answered("at the start"),
		events.ProfileChanged{Profile: "read-only"}, answered("while read-only"),
		events.TurnResumed{Rights: &events.Rights{Profile: "ask"}}, answered("after the resume"),
	} {
		_, err := writer.Stage("kamaji", data)
		kamajitest.Must(t, err)
	}
	_, err = writer.Commit(t.Context())
	kamajitest.Must(t, err)
	trial, err := audit.NewTrial(t.Context(), k.Bus, rule.Allow, rule.ForPath(rule.Write, "f"))
	kamajitest.Must(t, err)
	var allowed []string
	kamajitest.Must(t, audit.Read(t.Context(), k.Ledger, ledger.Session(session), func(d audit.Decision) error {
		_, changed, err := trial.Try(t.Context(), d)
		if changed {
			allowed = append(allowed, d.Call)
		}
		return err
	}))
	if !slices.Equal(allowed, []string{"at the start", "after the resume"}) {
		t.Errorf("the rule would have allowed %q", allowed)
	}
}
