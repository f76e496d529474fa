package acp_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/png"
	"strings"
	"testing"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

const endTurn, cancelled = sdk.StopReasonEndTurn, sdk.StopReasonCancelled

var (
	done  = scripted.Say("That is all.")
	write = scripted.Use("file_write", `{"path":"made.txt","content":"hello\n"}`)
)

func picture(t *testing.T) sdk.ContentBlock {
	var file bytes.Buffer
	kamajitest.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 4, 4))))
	return sdk.ImageBlock(base64.StdEncoding.EncodeToString(file.Bytes()), "image/png")
}

func embedded(uri, content string) sdk.ContentBlock {
	return sdk.ResourceBlock(sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: uri, Text: content}})
}

func TestAPromptCarriesFilesAndImagesAndOnlyItsOwnWordsChooseAPersona(t *testing.T) {
	site := siteIn(t, "ask")
	site.Flags["deny"] = []string{"read(private.txt)"}
	site.Put("my notes.txt", "one\ntwo\nthree\n")
	site.Put("hayao", "a file")
	site.Put("other.txt", "not attached")
	site.Put("private.txt", "the private words")
	e := start(t, site, play(done))
	root := "file://" + site.Workspace
	_, err := e.send(
		sdk.ResourceLinkBlock("hayao", root+"/hayao"), sdk.TextBlock("compare"),
		sdk.ResourceLinkBlock("notes", root+"/my%20notes.txt#L2:3"),
		sdk.TextBlock("with"), embedded(root+"/unsaved.go#L4-L5", "@hayao wrote @other.txt"), picture(t),
		embedded(root+"/private.txt", "the private words"), sdk.ResourceLinkBlock("page", "https://example.invalid/a b"),
		sdk.TextBlock("for me@home"),
	)
	kamajitest.Must(t, err)
	recorded := e.recorded()
	message := kamajitest.Of[events.UserMessage](recorded)[0]
	has(t, message.Text, `@./hayao compare @"./my notes.txt":2-3 with `+"`unsaved.go:4-5`", "@hayao wrote @other.txt", "/a%20b")
	has(t, asJSON(message.Attachments), `[{"path":"./hayao"},{"path":"./my notes.txt","first":2,"last":3},{"path":"./private.txt"}]`)
	if all := asJSON(recorded); len(message.Images) != 1 || recorded[1].Agent != "kamaji" || strings.Contains(all, "private words") {
		t.Errorf("the record is %s", all)
	}
	e.say("@hayao your turn", endTurn)
	if recorded = e.recorded(); recorded[len(recorded)-1].Agent != "hayao" {
		t.Error("a typed name did not choose the persona")
	}
}

func TestTheUsersCommandsAreOfferedAndReplaceOurs(t *testing.T) {
	site := siteIn(t, "ask")
	site.Put(".claude/commands/plan.md", "---\ndescription: My own plan\nargument-hint: [topic]\n---\nOutline $ARGUMENTS.")
	e := start(t, site, play(done))
	e.await(`{"description":"My own plan","input":{"hint":"[topic]"},"name":"plan"}`)
	site.Put(".claude/commands/later.md", "Later.")
	_, err := e.send(sdk.TextBlock("/plan tea"), embedded("file:///notes.txt", "the notes"))
	kamajitest.Must(t, err)
	has(t, asJSON(kamajitest.Of[events.UserMessage](e.recorded())[0].Command), "Outline tea", "the notes")
	e.await(`"name":"later"`)
	_, err = e.send(sdk.TextBlock("/latre"))
	fails(t, err, -32602, "there is no command /latre")
	e.say(" /latre", endTurn)
}

// flaky streams each of its attempts in turn. All but the last fail.
type flaky struct {
	scripted.Model
	attempts [][]models.Delta
	reply    events.ModelReplied
}

func (f *flaky) Reply(_ context.Context, _ models.Request, stream func(models.Delta)) (events.ModelReplied, error) {
	for _, delta := range f.attempts[0] {
		stream(delta)
	}
	time.Sleep(100 * time.Millisecond) // so that the stream arrives before the event that ends it
	f.attempts = f.attempts[1:]
	if len(f.attempts) > 0 {
		return events.ModelReplied{}, &models.Failure{Kind: events.FailurePassing, Message: "overloaded", RetryAfter: time.Millisecond}
	}
	return f.reply, nil
}

func TestARetryNeitherDoublesNorSplicesTheText(t *testing.T) {
	const cutOff = "\n\n> The reply above was cut off, and is not part of the conversation.\n\n"
	whole := []models.Delta{{Text: "Think.", Reasoning: true}, {Text: "The tea"}, {Text: " is ready."}}
	for name, test := range map[string]struct {
		attempts [][]models.Delta
		want     string
	}{
		"no retry":        {[][]models.Delta{whole}, "The tea is ready."},
		"a lost end":      {[][]models.Delta{whole[:2]}, "The tea is ready."},
		"a lost start":    {[][]models.Delta{{whole[0], whole[2]}}, "is ready.\n\n> The reply as it was recorded:\n\nThe tea is ready."},
		"the same words":  {[][]models.Delta{whole[:2], whole}, "The tea is ready."},
		"all, then again": {[][]models.Delta{whole, whole}, "The tea is ready."},
		"other words":     {[][]models.Delta{{{Text: "The teapot"}}, whole[1:]}, "The teapot" + cutOff + "The tea is ready."},
		"more words": {
			[][]models.Delta{{{Text: "The tea is ready. Or"}}, whole[1:]}, "The tea is ready. Or" + cutOff + "The tea is ready.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := &flaky{attempts: test.attempts, reply: events.ModelReplied{Text: "The tea is ready.", Stop: events.StopEnd}}
			if test.attempts[0][0].Reasoning {
				model.reply.Reasoning = "Think."
			}
			e := start(t, siteIn(t, "ask"), func(context.Context, string) (models.Model, error) { return model, nil })
			e.say("go", endTurn)
			var thought string
			for _, update := range e.received() {
				if chunk := update.AgentThoughtChunk; chunk != nil {
					thought += chunk.Content.Text.Text
				}
			}
			if e.said() != test.want || thought != model.reply.Reasoning {
				t.Errorf("it said %q, and thought %q", e.said(), thought)
			}
		})
	}
}

func TestCallsHaveKindsLocationsDiffsAndOutput(t *testing.T) {
	site := siteIn(t, "unrestricted")
	site.Put("a.txt", "1\n2\n3\n4\n5\nold\n")
	replies := []events.ModelReplied{
		scripted.Use("plan", `{"steps":[{"text":"Read","state":"done"},{"text":"Edit","state":"doing"},{"text":"Test"}]}`),
		scripted.Use("view", `{"path":"a.txt"}`, "grep", `{"pattern":"old"}`),
		scripted.Use("edit", `{"path":"a.txt","old_string":"old","new_string":"new"}`), write,
		scripted.Use("shell_execute", `{"command":"printf '\\140\\140\\140 \\033[31mred'; exit 3"}`),
		scripted.Use("apply_patch", `{"patch":"*** Begin Patch\n*** Delete File: made.txt\n*** End Patch"}`),
		scripted.Use("file_write", `{"path":"../outside.txt","content":"far"}`),
		{Text: "Done.", Usage: events.Usage{InputTokens: 900, OutputTokens: 100}, CostUSD: new(0.25)},
	}
	e := start(t, site, play(replies...))
	response, err := e.send(sdk.TextBlock("go"))
	kamajitest.Must(t, err)
	check := func(e *editor) {
		calls := e.calls()
		for i, want := range [][]string{
			{`"kind":"think"`, `"status":"completed"`},
			{`"kind":"read"`, `"path":"` + site.Path("a.txt"), "old", `"rawInput":{"path":"a.txt"}`},
			{`"kind":"search"`},
			{`"kind":"edit"`, `"oldText":"3\n4\n5\nold\n"`, `"newText":"3\n4\n5\nnew\n"`, `"line":6`},
			{`"kind":"edit"`, `{"newText":"hello\n","path":"` + site.Path("made.txt")},
			{`"kind":"execute"`, `"status":"failed"`, "exit 3", "````\\n``` red"},
			{`"kind":"delete"`, `"newText":"","oldText":"hello\n"`},
			{`{"newText":"far","path":"` + site.Path("../outside.txt"), `[{"line":1,"path":"` + site.Path("../outside.txt") + `"}]`},
		} {
			has(t, asJSON(calls[i]), want...)
		}
		has(t, asJSON(e.received()), `"content":"Edit","priority":"medium","status":"in_progress"`,
			`"amount":0.25`, `"size":200000`, `"used":1000`, `"title":"go"`)
	}
	check(e)
	if response.Usage.TotalTokens != 1000 {
		t.Errorf("the usage is %+v", response.Usage)
	}
	later := connect(t, site, play(done))
	kamajitest.Must(t, later.load(e.session, site.Workspace))
	check(later)
}

func TestAChildsCallsAndQuestionsReachTheEditor(t *testing.T) {
	parent := scripted.Steps(scripted.Use("task", `{"agent":"kamaji","prompt":"the child's task"}`), done)
	child := scripted.Steps(write, scripted.Say("the child's report"))
	site := siteIn(t, "ask")
	e := start(t, site, scripted.Model{Script: func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		if strings.Contains(asJSON(request.Messages[0]), "the child's task") {
			return child(ctx, request)
		}
		return parent(ctx, request)
	}}.Open)
	e.picks("Allow")
	e.say("go", endTurn)
	calls := e.calls()
	has(t, asJSON(calls[0]), "the child's report")
	has(t, asJSON(calls[1]), `"title":"kamaji-1: `, `"status":"completed"`, site.Path("made.txt"))
	if e.said() != "That is all." || site.Get("made.txt") != "hello\n" || e.asked[0].ToolCall.ToolCallId != calls[1].ToolCallId {
		t.Errorf("it said %q, and asked %s", e.said(), asJSON(e.asked))
	}
}

func TestEveryWayToStop(t *testing.T) {
	look := scripted.Use("glob", `{"pattern":"*"}`)
	look.Usage.InputTokens = 600
	for name, test := range map[string]struct {
		flag, value string
		reply       events.ModelReplied
		want        sdk.StopReason
		said        string
	}{
		"steps":   {"max-steps", "2", look, sdk.StopReasonMaxTurnRequests, "limit of 2 steps"},
		"tokens":  {"max-tokens", "1000", look, sdk.StopReasonMaxTokens, "limit of 1000 tokens"},
		"output":  {"max-steps", "9", events.ModelReplied{Text: "On", Stop: events.StopLength}, sdk.StopReasonMaxTokens, "output limit"},
		"refusal": {"max-steps", "9", events.ModelReplied{Stop: events.StopRefusal}, sdk.StopReasonRefusal, "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			site := siteIn(t, "ask")
			site.Flags[test.flag] = []string{test.value}
			e := start(t, site, play(test.reply))
			e.say("go", test.want)
			has(t, e.said(), test.said)
		})
	}
	for _, message := range []string{"no such model", "the key is refused; run `kamaji login x`"} {
		e := start(t, siteIn(t, "ask"), scripted.Model{Script: func(context.Context, models.Request) (events.ModelReplied, error) {
			return events.ModelReplied{}, &models.Failure{Kind: events.FailurePermanent, Message: message}
		}}.Open)
		_, err := e.send(sdk.TextBlock("go"))
		fails(t, err, -32603, message)
		if e.said() != "" {
			t.Errorf("the error was also said: %s", e.said())
		}
	}
}

func TestCancellingEndsACommandAndTheSessionGoesOn(t *testing.T) {
	e := start(t, siteIn(t, "unrestricted"), play(scripted.Use("shell_execute", `{"command":"echo going$((1+1)); sleep 600"}`), done))
	stopped := e.meanwhile("go")
	e.await("going2")
	kamajitest.Must(t, e.Cancel(t.Context(), sdk.CancelNotification{SessionId: e.session}))
	if reason := stopped(); reason != cancelled {
		t.Fatal(reason)
	}
	has(t, asJSON(e.calls()[0]), `"status":"failed"`, "interrupted")
	e.say("go on", endTurn)
}

func TestASecondPromptCancelsTheFirst(t *testing.T) {
	e := start(t, siteIn(t, "unrestricted"), play(scripted.Use("shell_execute", `{"command":"echo going$((1+1)); sleep 600"}`), done))
	stopped := e.meanwhile("go")
	e.await("going2")
	e.say("never mind", endTurn)
	if reason := stopped(); reason != cancelled {
		t.Fatal(reason)
	}
}
