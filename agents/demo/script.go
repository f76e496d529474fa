package demo

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

const (
	mendSubtotal = "In bill.sh, subtotal must charge the price for each guest."
	mendDiscount = "In bill.sh, a bill of exactly 100 coins must get the discount."
	mendReceipt  = "In bill.sh, receipt must apply the discount to the subtotal."
	review       = "Review subtotal and discounted in bill.sh."
	offScript    = "This is the demo, and that is not in its script. Run `kamaji` with a model of your own to go on."
)

// Script chooses the part by the session's prompt.
func Script(ctx context.Context, request models.Request) (events.ModelReplied, error) {
	var said []string
	for _, message := range request.Messages {
		if message.Role == models.User && !message.Notice {
			said = append(said, message.Text)
		}
	}
	part := parts()[strings.Join(said, "\n")]
	if part == nil {
		return scripted.Say(offScript), nil
	}
	if last := request.Messages[len(request.Messages)-1]; last.Failed && last.Answers.Name == "replace_in_file" {
		return scripted.Say("I could not make the edit."), nil
	}
	return scripted.Steps(part...)(ctx, request)
}

func parts() map[string][]events.ModelReplied {
	look := call("view", `{"path":"bill.sh"}`)
	return map[string][]events.ModelReplied{
		Goal: {
			reply("Let me see the code first.", look),
			reply("Two faults that stand alone, so two agents can work at once.", plan(0), task("kamaji", mendSubtotal), task("kamaji", mendDiscount)),
			reply("Now a second pair of eyes.", plan(1), task("moe", review)),
			reply("", plan(2)),
			reply("Both faults are mended and reviewed."),
			reply("The check disagrees, so it is not done: the receipt never applies the discount.", task("kamaji", mendReceipt)),
			reply("", plan(3)),
			reply("There were three faults in `bill.sh`:\n\n- `subtotal` added the guests to the price\n" +
				"- `discounted` left out a bill of exactly 100\n- `receipt` never applied the discount"),
		},
		mendSubtotal: {
			reply("", replace("$1 + $2", "$1 * $2")),
			reply("`subtotal` now multiplies the price by the guests."),
		},
		mendDiscount: {
			reply("", replace("-gt 100", "-ge 100")),
			reply("`discounted` now counts 100 itself."),
		},
		review: {
			reply("", look),
			reply("I read `subtotal` and `discounted`. I did not run the check."),
		},
		mendReceipt: {
			reply("", replace(`$(subtotal "$1" "$2")`, `$(discounted "$(subtotal "$1" "$2")")`)),
			reply("", call("shell_execute", `{"command":"`+checkCommand+`"}`)),
			reply("`receipt` now applies the discount."),
		},
	}
}

func reply(words string, calls ...events.Call) events.ModelReplied {
	return events.ModelReplied{Text: words, Calls: calls}
}

func call(name, input string) events.Call { return models.NewCall("", name, input) }

func callWith(name string, input any) events.Call {
	encoded, _ := json.Marshal(input) // strings always encode
	return call(name, string(encoded))
}

func task(agent, prompt string) events.Call {
	return callWith(protocol.ToolTask, protocol.TaskInput{Agent: agent, Prompt: prompt})
}

func replace(old, new string) events.Call {
	return callWith("replace_in_file", map[string]string{"path": "bill.sh", "oldText": old, "newText": new})
}

// plan is the lead's plan with some steps done, and the next in hand.
func plan(done int) events.Call {
	steps := []events.PlanStep{{Text: "Mend the subtotal and the discount"}, {Text: "Have the changes reviewed"}, {Text: "Pass the check"}}
	for at := range steps {
		switch {
		case at < done:
			steps[at].State = events.StepDone
		case at == done:
			steps[at].State = events.StepDoing
		}
	}
	return callWith(protocol.ToolPlan, protocol.PlanInput{Steps: steps})
}
