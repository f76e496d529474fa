package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

func sealed(t testing.TB, data Payload) Event {
	event, err := Seal(Header{
		ID: "e", Session: "s", Seq: 2, Time: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Agent: "kamaji",
	}, data, "before")
	if err != nil {
		t.Fatal(err)
	}
	return event
}

// Stored ledgers depend on these very bytes.
func TestTheEncodingAndTheHashAreFixed(t *testing.T) {
	const covered = `{"v":1,"id":"e","session":"s","seq":2,"time":"2026-01-02T03:04:05.000000006Z",` +
		`"agent":"kamaji","type":"user.message","data":{"text":"<é>"}`
	want := covered + `,"hash":"` + ContentHash([]byte("before"+covered)) + `"}`
	if got := string(sealed(t, UserMessage{Text: "<é>"}).AppendJSON(nil)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAHeaderComesBackAsItWasWritten(t *testing.T) {
	for _, agent := range []string{"kamaji", "", "千尋", `a"b`, "<"} {
		want, _ := Seal(Header{ID: "e", Session: "s", Seq: 7, Time: time.Unix(1, 0), Agent: agent}, TurnResumed{}, "")
		if got, err := Parse(want.AppendJSON(nil)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", agent, got, err)
		}
	}
}

func TestEveryTypeComesBackAsItself(t *testing.T) {
	for kind, decode := range decoders {
		zero, _ := decode([]byte("{}"))
		event, err := Parse(sealed(t, zero).AppendJSON(nil))
		if err != nil || event.Type != kind || reflect.TypeOf(event.Data) != reflect.TypeOf(zero) ||
			event.Hash != event.HashAfter("before") {
			t.Errorf("%s: got %+v, %v", kind, event, err)
		}
	}
}

func TestWhatALaterReleaseAddsIsKept(t *testing.T) {
	for _, data := range []Unknown{{"tea.brewed", []byte(`{"cups":2}`)}, {"user.message", []byte(`{"text":"hi","mood":"calm"}`)}} {
		line := sealed(t, data).AppendJSON(nil)
		event, err := Parse(line)
		if err != nil || !bytes.Equal(event.AppendJSON(nil), line) || event.Hash != event.HashAfter("before") {
			t.Errorf("%s: got %s, %v", line, event.AppendJSON(nil), err)
		}
	}
	newer := strings.Replace(string(sealed(t, TurnResumed{}).AppendJSON(nil)), `"v":1`, `"v":2`, 1)
	if _, err := Parse([]byte(newer)); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestSpacingIsNoDamage(t *testing.T) {
	var spaced bytes.Buffer
	if err := json.Indent(&spaced, sealed(t, UserMessage{Text: `a ,"data": b`}).AppendJSON(nil), "", " "); err != nil {
		t.Fatal(err)
	}
	if event, err := Parse(spaced.Bytes()); err != nil || event.Hash != event.HashAfter("before") {
		t.Errorf("got %+v, %v", event, err)
	}
	call := Call{Name: "n", Input: []byte(`{"a": "<"}`)}
	if call.Digest() != (Call{Name: "n", Input: []byte(`{"a":"\u003c"}`)}).Digest() ||
		call.Digest() == (Call{Name: "m", Input: call.Input}).Digest() {
		t.Error("a digest must follow the name and the arguments, and not their spelling")
	}
}

func TestAnUnknownPriceIsNeverZero(t *testing.T) {
	var spend Spend
	spend.Count(ModelReplied{Usage: Usage{InputTokens: 10, OutputTokens: 2, Estimated: true}})
	if got, want := spend.String(), "1 step, about 10 tokens in (0 cached), 2 out, cost unknown"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	spend.Count(ContextCompacted{CostUSD: new(0.5)})
	if spend.Cost() != "over $0.5000" || spend.Steps != 1 {
		t.Errorf("got %v", spend)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sealed(f, ModelReplied{Text: "hi", Calls: []Call{{ID: "c", Input: []byte("{}")}}}).AppendJSON(nil))
	f.Fuzz(func(t *testing.T, line []byte) {
		first, err := Parse(line)
		if err != nil {
			return
		}
		if second, err := Parse(first.AppendJSON(nil)); err == nil && second.HashAfter("") != first.HashAfter("") {
			t.Errorf("%s changed on being written again", line)
		}
	})
}
