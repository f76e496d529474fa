package dashboard

import (
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// action is something that the user can ask for. The table of them is the one
// source of the palette, the slash commands, the shortcuts and the help.
type action struct {
	id    string
	icon  string
	name  string
	about string
	keys  string // as in a [binding]
	run   func(d *dashboard, argument string)
}

type category struct {
	name    string
	actions []action
}

func categories() []category {
	type d = *dashboard
	return []category{
		{"Core", []action{
			{"ask", "🔥", "Ask the Furnace", "Pose a question to Kamaji's wisdom", "", d.askAside},
			{"chat", "💬", "New Conversation", "Start fresh dialogue with spirits", "Ctrl+N", d.newConversation},
			{"clear", "🧹", "Sweep Clean", "Clear the boiler room messages", "Ctrl+L", d.sweep},
		}},
		{"Providers", []action{
			{"provider:q", "🌟", "Amazon Q Spirit", "Channel the Q CLI spirit", "", from("q")},
			{"provider:ollama", "🦙", "Ollama Guardian", "Summon local model spirits", "", from("ollama")},
			{"provider:openai", "🤖", "OpenAI Deity", "Invoke the GPT spirits", "", from("openai")},
			{"provider:anthropic", "🧠", "Claude Sage", "Call upon Anthropic wisdom", "", from("anthropic")},
			{"model", "🔮", "Every Spirit", "Choose among all the models", "", d.chooseModel},
		}},
		{"Tools", []action{
			{"tools", "⚙", "Inspect Tools", "Examine the boiler mechanisms", "Ctrl+T", d.showTools},
			{"agents", "👻", "Spirit Agents", "Command the working spirits", "Ctrl+A", d.chooseAgent},
			{"memory", "🧠", "Memory Crystals", "View stored conversations", "Ctrl+R", d.showMemory},
			{"workflow", "⚡", "Steam Workflows", "Automated boiler processes", "", d.chooseWorkflow},
			{"mcp", "🔌", "Visiting Spirits", "Show the MCP servers", "F2 Ctrl+M", d.showServers},
			{"team", "👥", "The Crew", "Watch the agents, or set a goal", "F3", d.showTeam},
		}},
		{"Consciousness", []action{
			{"consciousness", "🧠", "Consciousness Status", "View awareness and thoughts", "", d.showConsciousness},
			{"thoughts", "💭", "Recent Thoughts", "See thought stream", "", d.showThoughts},
			{"personality", "🎭", "Personality Profile", "View trait evolution", "", d.showPersonality},
			{"lessons", "📌", "Lessons Learned", "Read or delete lessons", "", d.showLessons},
		}},
		{"Time travel", []action{
			{"replay", "🚃", "Sea Railway", "Step through the timeline", "F4", d.showTimeline},
			{"diff", "👣", "Soot Trail", "Show all that was changed", "F5", d.showDiff},
			{"undo", "⏪", "Turn Back the River", "Undo the last turn's changes", "", d.undo},
			{"redo", "⏩", "Let the River Run", "Put back what was undone", "", d.redo},
			{"fork", "🌿", "Branch Line", "Go on in a copy of this session", "", d.forkHere},
			{"resume", "🔦", "Relight the Fire", "Finish an interrupted turn", "", d.resume},
			{"compact", "🧱", "Press the Coal", "Compact the model's context", "", d.compact},
		}},
		{"Conversation", []action{
			{"expand", "🔎", "Open the Drawers", "Expand or collapse all calls", "Ctrl+O", d.toggleExpanded},
			{"select", "👆", "Walk the Shelves", "Open or copy one entry", "Ctrl+↑ Alt+↑", d.selectEntries},
			{"copy", "📋", "Take a Rubbing", "Copy a reply, code or command", "Ctrl+Y", d.chooseCopy},
			{"editor", "📝", "Writing Desk", "Edit the draft in $EDITOR", "Ctrl+G", d.editDraft},
			{"image", "🎨", "Show a Picture", "Attach an image to the draft", "", d.attachImage},
		}},
		{"Settings", []action{
			{"config", "🎭", "Bathhouse Rules", "Manage the establishment", "", d.showConfig},
			{"profile", "🔑", "Bath Tokens", "Choose what runs unasked", "Shift+Tab", d.chooseProfile},
			{"effort", "💨", "Bellows", "Choose how hard the model thinks", "", d.chooseEffort},
			{"sidebar", "📊", "Gauges", "Show or hide the sidebar", "Ctrl+S", d.toggleSidebar},
			{"mouse", "🐭", "Free the Mouse", "Let the terminal select text", "", d.toggleMouse},
			{"help", "📜", "Ancient Scrolls", "Consult the old wisdom", "F1", d.showHelp},
			{"version", "🏮", "Furnace Status", "Check boiler information", "", d.showVersion},
			{"demo", "🎬", "Puppet Show", "Run the scripted demo", "", d.runDemo},
			{"palette", "🔥", "Furnace Commands", "Open this palette", "Ctrl+P", d.showPalette},
			{"suspend", "💤", "Bank the Fire", "Suspend to the shell", "Ctrl+Z", d.suspend},
			{"quit", "🚪", "Return Upstairs", "Exit to the bathhouse", "Ctrl+C", d.leave},
		}},
	}
}

func actions() (all []action) {
	for _, c := range categories() {
		all = append(all, c.actions...)
	}
	return all
}

func findAction(id string) (action, bool) {
	all := actions()
	at := slices.IndexFunc(all, func(a action) bool { return strings.EqualFold(a.id, id) })
	if at < 0 {
		return action{}, false
	}
	return all[at], true
}

// bind returns an action's keys as a binding.
func (d *dashboard) bind(id, hint string) binding {
	a, _ := findAction(id)
	return binding{a.keys, hint, func() { a.run(d, "") }}
}

// alwaysBound work in every view, and in a dialog at any moment.
func (d *dashboard) alwaysBound() []binding {
	return []binding{d.bind("quit", ""), d.bind("suspend", "")}
}

// hinted are the shortcuts worth a hint while nothing is typed.
func (d *dashboard) hinted() []binding {
	bindings := []binding{d.bind("palette", "commands")}
	if len(d.chat.tree.Root.Children) > 0 {
		bindings = append(bindings, d.bind("team", "team"))
	}
	if len(d.chat.tree.Changed) > 0 {
		bindings = append(bindings, d.bind("diff", "diff"))
	}
	if d.chat.tree.Root.Seq > 0 {
		bindings = append(bindings, d.bind("expand", "expand"), d.bind("replay", "timeline"))
	}
	return append(bindings, d.bind("help", "help"))
}

// shortcut runs the action that has a key, in place of any view that is open.
func (d *dashboard) shortcut(key string) bool {
	for _, a := range actions() {
		if d.chat != nil && (binding{keys: a.keys}).has(key) {
			if a.id != "expand" && a.id != "sidebar" { // which only change how things look
				d.closeAll()
			}
			a.run(d, "")
			return true
		}
	}
	return false
}

func (a action) label() styled.Line {
	return styled.Of(styled.Plain, a.icon).Pad(3).Add(styled.Plain, a.name)
}

// title heads the view that an action opens.
func title(id string) string {
	a, _ := findAction(id)
	return a.icon + " " + a.name
}

func (d *dashboard) showPalette(string) {
	var items []item
	for _, a := range actions() {
		if key, _, _ := strings.Cut(a.keys, " "); a.id != "palette" {
			items = append(items, item{label: a.label(), about: a.about, aside: key, terms: a.id, note: "/" + a.id, choose: func() { a.run(d, "") }})
		}
	}
	d.pick("🔥 KAMAJI'S FURNACE COMMANDS 🔥", "execute", items)
}

func (d *dashboard) leave(string)          { d.quit() }
func (d *dashboard) suspend(string)        { d.lend(d.Host.SuspendJob) }
func (d *dashboard) toggleSidebar(string)  { d.sidebar = new(!d.sidebarShown()) }
func (d *dashboard) toggleExpanded(string) { d.chat.expanded = !d.chat.expanded }

func (d *dashboard) toggleMouse(string) {
	d.noMouse = !d.noMouse
	if d.noMouse {
		d.screen.DisableMouse()
		d.say("The terminal has the mouse, to select text. /mouse takes it back.")
	} else {
		d.screen.EnableMouse(tcell.MouseButtonEvents)
		d.say("The wheel scrolls, and a click expands a call.")
	}
}
