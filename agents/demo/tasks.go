package demo

import (
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

const (
	writeReadme = "Write a README for the billing scripts"
	addTips     = "Let guests add a tip to their bill"
	testEdges   = "Test the edges of the discount"
)

// Tasks are the prompts of the isolated tasks that work beside the team, when a person is watching.
func Tasks() []string { return []string{writeReadme, addTips, testEdges} }

const readme = `# Bathhouse bills

Source bill.sh, then call its functions. Prices are in coins.

    . ./bill.sh
    receipt 25 4

Run the tests with: sh check.sh
`

const tips = `# tip BILL PERCENT
tip() {
  echo $(($1 * $2 / 100))
}
`

const edges = `. ./bill.sh

# Just under the limit there is no discount. From the limit on, there is.
for pair in 0:0 99:99 100:90 101:91; do
  bill=${pair%:*} want=${pair#*:}
  [ "$(discounted "$bill")" = "$want" ] || echo "FAIL  a bill of $bill should cost $want"
done
`

func taskParts(look events.Call) map[string][]events.ModelReplied {
	write := func(path, content string) events.Call {
		return callWith("file_write", map[string]string{"path": path, "content": content})
	}
	return map[string][]events.ModelReplied{
		writeReadme: {
			reply("", look),
			reply("", write("README.md", readme)),
			reply("`README.md` shows how to print a receipt, and how to run the tests."),
		},
		addTips: {
			reply("A tip is a share of the bill, so it gets a function of its own.", write("tip.sh", tips)),
			reply("", callWith(protocol.ToolQuestion, protocol.QuestionInput{
				Question: "A tip rounds down to whole coins. Shall I leave it so?",
				Options:  []string{"Yes", "No, I will comment in the review"},
			})),
			reply("`tip.sh` has the new function."),
		},
		testEdges: {
			reply("I will start with what the function promises, and then see which of its cases the present tests leave out.", look),
			reply("The comment promises a tenth off from 100 coins on. A fault in such a rule is most often at the limit itself, "+
				"so the cases that matter are the bills on either side of it.", call("view", `{"path":"check.sh"}`)),
			reply("`check.sh` tries only a bill of exactly 100. That leaves three cases:\n\n"+
				"- **99** must cost 99, or the discount starts too early\n"+
				"- **101** must cost 91, since the shell's division rounds the tenth down\n"+
				"- **0** must stay 0, for a guest who only came to look\n\n"+
				"Another task is changing `bill.sh` at this moment, so these go in a file of their own.", write("edges.sh", edges)),
			reply("`edges.sh` tests bills of 0, 99, 100 and 101 coins. I did not run it."),
		},
	}
}
