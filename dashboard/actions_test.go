package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// palette runs a command by searching for its name.
func (r *rig) palette(id string) {
	a, _ := findAction(id)
	r.press("Ctrl+P")
	r.send(a.name)
}

func TestThePaletteSearchesAndMoves(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.press("Ctrl+P", "j", "j", "k")
	r.see("KAMAJI'S FURNACE COMMANDS", "▶ 💬 New Conversation")
	left, _ := r.find("┌")
	right, _ := r.find("┘")
	equal(t, "the width", right-left+1, 70)
	r.write("WRKFL")
	r.see("▶ ⚡ Steam Workflows")
	r.gone("Sweep Clean")
	r.press("Ctrl+U")
	r.write("the screen")
	r.see("▶ 🧹 Sweep Clean")
	r.write("jk")
	r.see("the screenjk", "Nothing matches")
	r.press("Enter", "Ctrl+C")
	r.gone("FURNACE COMMANDS")
	r.palette("quit")
	<-r.done
}

func TestNoTwoActionsShareAKeyOrAName(t *testing.T) {
	seen := map[string]bool{}
	for _, a := range actions() {
		for _, name := range append(strings.Fields(a.keys), a.id, a.name) {
			if seen[name] {
				t.Errorf("%q is taken twice", name)
			}
			seen[name] = true
		}
		for name := range strings.FieldsSeq(a.keys) {
			equal(t, "a key's name", keyName(key(name)), name)
		}
	}
}

func TestEachCommandOpensItsViewFromThePalette(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.send("first words")
	r.idle(1)
	for id, shown := range map[string]string{
		"ask": "A side question", "tools": "file_read", "agents": "Chihiro", "memory": "just now", "workflow": "Steps: ",
		"team": "1 agent", "replay": "turn.finished", "select": "open in full", "copy": "prompt", "profile": "production",
		"effort": "balanced", "help": "/provider:ollama", "version": "Event format", "resume": "No turn is waiting",
		"demo": "run `kamaji demo`", "mcp": "No MCP server", "mouse": "The terminal has the mouse",
	} {
		r.palette(id)
		r.see(shown)
		r.press("Esc")
		r.gone(shown)
	}
}

func TestAToolShowsItsInput(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.send("/tools shell_execute")
	r.see("▶ shell_execute")
	r.press("Enter")
	r.see(`"command": {`, "command pool")
	r.press("Esc")
	r.gone("command pool")
	r.see("▶ shell_execute")
}

func TestClearKeepsTheSessionAndChatStartsAnother(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("First reply."), scripted.Say("Second reply."))
	r.send("one")
	r.idle(1)
	first := r.session()
	r.palette("clear")
	r.see("Welcome to Kamaji")
	r.send("two")
	r.see("Second reply.")
	r.gone("First reply.")
	r.idle(2)
	r.palette("chat")
	r.see("Welcome to Kamaji")
	r.send("three")
	r.see("First reply.")
	equal(t, "the first session's messages", prompts(r.Events(first)), []string{"one", "two"})
}

func TestChoicesHoldForTheNextTurn(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.press("Ctrl+A")
	r.write("moe")
	r.see("▶ Moe", "built-in · scripted")
	r.press("Enter")
	r.send("/effort HIGH")
	r.press("Shift+Tab")
	r.send("ask")
	r.send("go")
	r.see("▎ Done.")
	started := r.recorded()[1]
	settings := kamajitest.Of[events.TurnStarted](r.recorded())[0].Settings
	equal(t, "the choices", []string{started.Agent, settings.Effort, settings.Rights.Profile}, []string{"moe", "high", "ask"})

	x, y := r.find("Moe ─")
	r.mu.Lock()
	defer r.mu.Unlock()
	if name := r.shown[y*r.width+x:]; name[0].Style == name[2].Style {
		t.Error("Moe's name has no gradient")
	}
}

func TestConfigListsSettingsAndRulesAndChecksAnEdit(t *testing.T) {
	t.Parallel()
	site := asking(t)
	site.Env["EDITOR"] = "echo max-steps = many >>"
	r := newRig(site, play(shell("touch made"), scripted.Say("Over.")))
	options := r.first("go")
	options.Settings = []Setting{{"profile", "ask", "--profile"}, {"max-steps", "2000", "default"}}
	r.start(options).answer(permissionTitle, "w", "2")
	r.idle(1)
	r.palette("config")
	r.see("▶ profile", "From: --profile", "always allow  shell(touch)")
	r.press("Enter")
	r.send("production")
	r.palette("config")
	r.see("production", "your choice in this run")
	r.press("↓", "Enter")
	r.see("✗ ", "config.toml")
}

// named is a scripted model under the name that it was opened by.
type named struct {
	scripted.Model
	name string
}

func (m named) Info() models.Info { return models.Info{Name: m.name, Window: 200_000} }

func TestEachProviderHasAModelPicker(t *testing.T) {
	t.Parallel()
	r := newRig(kamajitest.NewSite(t), func(_ context.Context, name string) (models.Model, error) {
		if strings.HasSuffix(name, "wrong") {
			return nil, errors.New("there is no such model")
		}
		return named{scripted.Model{Script: scripted.Steps(scripted.Say("Done."))}, cmp.Or(name, "first/model")}, nil
	})
	kamajitest.Must(t, protocol.ListProviders.Serve(t.Context(), r.Bus, func(context.Context, struct{}) ([]protocol.Provider, error) {
		list := []protocol.Provider{{Name: "q", Problem: "install kiro-cli"}}
		for _, name := range []string{"ollama", "openai", "anthropic"} {
			list = append(list, protocol.Provider{Name: name, Models: []protocol.ListedModel{{Name: name + "/big", Window: 32_000}}})
		}
		return list, nil
	}))
	r.start(Options{}).palette("provider:q")
	r.see("not available", "install kiro-cli")
	r.press("Esc")
	for _, name := range []string{"ollama", "openai", "anthropic"} {
		r.palette("provider:" + name)
		r.see("▶ "+name+"/big", "32.0k", "1 of 1")
		r.press("Enter")
		r.see("The next turn uses " + name + "/big")
	}
	r.palette("model")
	r.see("3 of 4")
	r.send("ollama/unlisted")
	r.see("uses ollama/unlisted")
	r.send("/provider:openai wrong")
	r.see("there is no such model")
	r.send("go")
	r.idle(1)
	equal(t, "the model", kamajitest.Of[events.TurnStarted](r.recorded())[0].Settings.Model, "ollama/unlisted")
}

func TestASideQuestionStaysOutOfTheConversation(t *testing.T) {
	t.Parallel()
	r := newRig(kamajitest.NewSite(t), scripted.Model{Script: func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		first := request.Messages[0].Text
		return scripted.Say(fmt.Sprintf("Side: %t.", strings.Contains(first, "by the way"))), nil
	}}.Open).prompt("main")
	r.idle(1)
	r.send("/ask by the way")
	r.see("Side: true.")
	r.press("Esc")
	r.gone("Side: true.")
	r.see("Side: false.")
	equal(t, "the messages", prompts(r.recorded()), []string{"main"})
}

func TestASideQuestionCanAskBack(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Use("question", `{"question":"Which one?","options":["This"]}`), scripted.Say("Then so."))
	r.send("/ask why")
	r.answer("Kamaji asks", "Enter")
	r.see("Then so.", "Esc close")
}

func TestMemorySearchesAndReopens(t *testing.T) {
	t.Parallel()
	r := newRig(kamajitest.NewSite(t), byPrompt(map[string]scripted.Script{
		"deploy": scripted.Steps(scripted.Say("Staging listens on 8443."), scripted.Say("Still here.")),
		"lunch":  scripted.Steps(scripted.Say("Soup.")),
	}))
	id, _ := r.Run("deploy it")
	r.Run("lunch")
	r.start(Options{}).press("Ctrl+R")
	r.see("▶ lunch", "deploy it")
	r.write("staging")
	r.see("▶ reply: Staging listens")
	r.press("Enter")
	r.see("┃ deploy it")
	r.send("more")
	r.see("Still here.")
	equal(t, "the session", r.session(), id)
	r.press("Ctrl+R")
	r.see("this conversation has 4 messages")
}

func TestCompactIsRecorded(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say(strings.Repeat("Words. ", 100)))
	r.palette("compact")
	r.see("nothing to compact")
	r.send("go")
	r.idle(1)
	r.palette("compact")
	r.see("compacted the conversation")
}

func TestAMessageTypedDuringAWorkflowStartsTheNextTurn(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Put(".kamaji/workflows/linger.yaml",
		fmt.Sprintf("steps:\n  - id: wait\n    tool: bash\n    input: {command: %q}\n", waitFor(site, "go")))
	r := newRig(site, play(scripted.Say("Heard."))).start(Options{})
	r.send("/workflow linger")
	r.see("▶ linger")
	r.press("Enter")
	r.send("afterwards")
	r.see("1 message queued")
	r.Site.Put("go", "")
	r.see("┃ afterwards", "Heard.")
}

func TestAWorkflowAsksForItsInputsAndRuns(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.Site.Put("notes.txt", "a needle here\n")
	r.Site.Put(".kamaji/workflows/seek.yaml", "steps:\n  - id: find\n    tool: grep\n    input: {pattern: \"{{ inputs.word }}\"}\n")
	r.send("/workflow seek")
	r.see("▶ seek", "Inputs: word")
	r.press("Enter")
	r.see("seek: word")
	r.send("needle")
	r.see("a needle here")
	r.idle(1)
}
