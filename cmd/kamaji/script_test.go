package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

func (u user) piping(input string, args ...string) *process {
	p := u.command(args...)
	p.Stdin = strings.NewReader(input)
	must(u.T, p.Start())
	return p
}

func (u user) lastPrompt() (agent, text string) {
	for _, event := range eventsIn(u.T, u.do("log", "last", "--json")) {
		if message, ok := event.Data.(events.UserMessage); ok {
			agent, text = event.Agent, message.Text
		}
	}
	return agent, text
}

func TestPipedInputFollowsThePrompt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.playSteps(say("fine"))
	for _, c := range []struct{ prompt, input, agent, text, told string }{
		{"review", "\ufeff+ ask @moe\r\n", "kamaji", "review\n\n<stdin>\n+ ask @moe\n</stdin>", ""},
		{"review", "\n", "kamaji", "review", ""},
		{"-", "ask @moe", "kamaji", "ask @moe", ""},
		{"@moe look", "", "moe", "@moe look", "switched to moe"},
	} {
		u.expect(u.piping(c.input, "run", c.prompt), 0, c.told)
		if agent, text := u.lastPrompt(); agent != c.agent || text != c.text {
			t.Errorf("%q with %q gave %s %q", c.prompt, c.input, agent, text)
		}
	}
	u.expect(u.piping("\x89PNG\x00", "run", "look"), exitUsage, "not text", "--image")
}

func TestAWaitForInputIsNamed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.playSteps(say("fine"))
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	progress, err := os.Create(u.Path("progress"))
	must(t, err)
	defer progress.Close()
	p := u.command("run", "review")
	p.Stdin, p.Stderr = reader, progress
	must(t, p.Start())
	kamajitest.Eventually(t, "the notice", func() bool { return strings.Contains(u.Get("progress"), "</dev/null") })
	fmt.Fprint(writer, "late")
	must(t, writer.Close())
	u.expect(p, 0, "fine")
	if _, text := u.lastPrompt(); !strings.Contains(text, "late") {
		t.Errorf("the prompt is %q", text)
	}
}

func TestTheResultIsOneObject(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.playSteps(shell("mkdir d; touch d/a gone"), shell("rm gone"), shell("curl x"), say("answered"))
	p := u.expect(u.start(free("run", "--result", "--deny", "shell(curl)", "--check", "test -f d/a", "go")...), 0, "1 call denied")
	var result turnResult
	must(t, json.Unmarshal(p.out.Bytes(), &result))
	if result.Reason != events.ReasonDone || result.Answer != "answered" || !slices.Equal(result.Files, []string{"d/a"}) ||
		result.CostUSD != nil ||
		len(result.Denied) != 1 || result.Denied[0].Title != "shell_execute curl x" || !result.Check.Passed ||
		result.Usage.InputTokens == 0 {
		t.Errorf("got %s", &p.out)
	}
	if again := u.do("resume", "--result"); again != p.out.String() {
		t.Errorf("read back from the ledger, it is %s", again)
	}
	u.playSteps(say("done"))
	u.expect(u.start(free("run", "--result", "--check", "exit 5", "go")...), exitLimit,
		`"files":[],"denied":[]`, `"passed":false,"exit_code":5`)
}

func TestAnAnswerIsHeldToItsSchema(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Put("s.json", "\ufeff"+
		`{"$schema": "https://json-schema.org/draft-07/schema", "properties": {"n": {"type": "integer"}}, "required": ["n"]}`+"\r\n")
	u.playSteps(say("seven"), say(`{"n": "7"}`), say("Here:\n```json\n{\"n\": 12345678901234567890}\n```"))
	if got := u.do("run", "--output-schema", "s.json", "go"); got != "{\"n\":12345678901234567890}\n" {
		t.Errorf("got %q", got)
	}
	u.do("replay", "last", "--check")
	u.Put("any.json", "{}")
	u.playSteps(say(`{"name":"Bob","parameters":{"a":1}}`))
	u.expect(u.start("run", "--output-schema", "any.json", "go"), 0, `{"name":"Bob"`, "1 step,")
	u.playSteps(say("{}"))
	if p := u.expect(u.start("run", "--output-schema", "s.json", "go"), exitLimit, "does not fit", `"n"`); p.out.Len() > 0 {
		t.Errorf("an answer that does not fit was printed: %s", &p.out)
	}
	for content, cause := range map[string]string{
		"{": "not JSON", "[1]": "JSON object", `{"type": 5}`: "cannot be used", `{"$ref": "other.json"}`: "cannot be used",
	} {
		u.Put("bad.json", content)
		u.expect(u.start("run", "--output-schema", "bad.json", "go"), exitUsage, cause)
	}
}

// The recording has two empty replies, reads that pass the window, and a check that
// never passes, all of which the loop now handles otherwise.
func TestASessionOfAnEarlierLoopReplays(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	recording, err := filepath.Abs("testdata/loop-v0.jsonl")
	must(t, err)
	u.expect(u.start("replay", "--check", recording), 0, "all 64 events")
}
