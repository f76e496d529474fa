package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// tasks is what the dashboard knows of this repository's tasks, whichever view is open.
type tasks struct {
	client.Board
	loaded bool
	// answered holds every open question. It is true for one whose answer the board has yet to show.
	answered  map[questionID]bool
	reviews   map[string]*display.Review // by session, so that closing the view loses no comment
	accepting map[string]*acceptance
	starting  int    // tasks that are being started, and so are not on the board yet
	draft     string // of a new task
	notified  time.Time
}

func (d *dashboard) followTasks() {
	d.tasks.reviews, d.tasks.accepting = map[string]*display.Review{}, map[string]*acceptance{}
	fetch(d, d.Client.RestartQueue, func(int) {})
	follow := func(ctx context.Context) (bool, error) {
		show := func(board client.Board) { d.queue.post(func() { d.takeBoard(board) }) }
		return false, d.Client.FollowTasks(ctx, client.TaskQuery{}, show)
	}
	spawn(d, follow, func(_ bool, err error) {
		if err != nil && d.ctx.Err() == nil {
			d.showError(err)
		}
	})
}

// takeBoard tells the terminal of what has happened outside the conversation that is shown.
func (d *dashboard) takeBoard(board client.Board) {
	var news string
	for _, task := range board.Tasks {
		before, _ := d.tasks.Task(task.ID)
		if ended := before.Live() && (task.State == client.TaskReady || task.State == client.TaskFailed); ended && !d.watching(task.ID) {
			news = task.Title + ": " + display.StateLabel(task.State)
		}
	}
	answered := map[questionID]bool{}
	for _, question := range board.Questions {
		was, known := d.tasks.answered[idOf(question)]
		answered[idOf(question)] = was
		if !known && !d.watching(question.Task.ID) {
			news = question.Task.Title + ": " + display.StateLabel(client.TaskNeedsYou)
		}
	}
	if news != "" && d.tasks.loaded {
		d.notify(news)
	}
	d.tasks.Board, d.tasks.answered, d.tasks.loaded = board, answered, true
}

// watching reports whether a session is the conversation in sight.
func (d *dashboard) watching(session string) bool {
	return d.chat.session.ID == session && !d.covered()
}

// covered reports whether a view of tasks is open. Their letters are commands, which a dialog that
// came up unasked could take for an answer.
func (d *dashboard) covered() bool {
	return slices.ContainsFunc(d.layers, func(l layer) bool {
		switch l.(type) {
		case *board, *review, *questionQueue:
			return true
		}
		return false
	})
}

// otherTasks is the main view's line about the tasks that it does not show.
func (d *dashboard) otherTasks(width int) styled.Line {
	others := client.Board{Tasks: slices.DeleteFunc(slices.Clone(d.tasks.Tasks), func(t client.Task) bool {
		return t.ID == d.chat.session.ID && (d.chat.turn != nil || t.Questions == 0) // a chat asks only its own turn's questions
	})}
	summary := display.BoardSummary(others)
	if summary == "" {
		return nil
	}
	tone, keys := styled.Info, []binding{d.bind("tasks", "tasks")}
	if others.Count(client.TaskNeedsYou) > 0 {
		tone, keys = styled.Warn|styled.Bold, append([]binding{d.bind("questions", "answer")}, keys...)
	}
	return styled.Spread(styled.Of(tone, summary), hints(keys, width/2), width)
}

// taskState is what the main view says of an isolated task between its turns.
func (d *dashboard) taskState() styled.Line {
	switch task, _ := d.tasks.Task(d.chat.session.ID); task.State {
	case client.TaskReady:
		return styled.Of(styled.Good, display.StateLabel(task.State)).Add(styled.Faint, " · F5 shows the changes")
	case client.TaskAccepted, client.TaskDiscarded:
		return styled.Of(styled.Faint, display.StateLabel(task.State))
	}
	return nil
}

// startTask has a prompt worked on in a copy of the workspace, by a process that outlives the terminal.
func (d *dashboard) startTask(prompt string) {
	if prompt == "" {
		d.promptForTask()
		return
	}
	c, images := d.chat, []events.Image(nil)
	if len(d.layers) == 0 { // it was typed as a command
		images, c.composer.images = c.composer.images, nil
	}
	request := c.withChoices(d.Client.RunTurn(d.Client.NewSession()))
	request.Message, request.Isolate = events.UserMessage{Text: prompt, Images: images}, true
	d.tasks.starting++
	if b, onBoard := d.topLayer().(*board); onBoard {
		b.started = request.Session
	}
	d.detach(request, func(err error) {
		d.tasks.starting--
		switch {
		case err != nil && d.covered():
			d.tasks.draft = prompt
			d.showError(err)
		case err != nil:
			c.composer.restore(events.UserMessage{Text: "/task " + prompt, Images: images})
			d.showError(err)
		case !d.covered():
			d.confirmStatus("Started “" + text.OneLine(prompt, 30) + "” in a copy. F6 shows the tasks.")
		}
	})
}

// promptForTask brings back what was typed and not started.
func (d *dashboard) promptForTask() {
	request := d.chat.withChoices(d.Client.RunTurn(d.Client.NewSession()))
	heading := title("task") + " · in a copy · " + request.Settings.Rights.Profile
	p := d.promptFor(heading, "Say what to do. Your files change only when you accept it", func(prompt string) {
		d.tasks.draft = ""
		d.startTask(prompt)
	})
	p.kept = &d.tasks.draft
	p.pasted(d.tasks.draft)
}

// detach finishes even if the user quits meanwhile, since they take the turn for started.
func (d *dashboard) detach(request client.TurnRequest, done func(error)) {
	work := func(ctx context.Context) (client.Outcome, error) {
		return d.Client.Detach(context.WithoutCancel(ctx), request)
	}
	spawn(d, work, func(_ client.Outcome, err error) { done(err) })
}

// continueTask runs a later turn of a task: in its chat if it has one, so that the chat follows it.
func (d *dashboard) continueTask(request client.TurnRequest, done func(error)) {
	c := d.findChat(request.Session)
	if c == nil || c.turn != nil {
		d.detach(request, done)
		return
	}
	if !request.Resume { // what the status bar promises holds for this message too, plan first above all
		own := request
		if request = c.withChoices(request); !c.profileChosen { // a profile that was picked for another chat does not
			request.Settings.Rights, request.ProfileChosen = own.Settings.Rights, own.ProfileChosen
		}
	}
	c.start(request)
	c.turn.recorded = done
}

// messageTask steers a task that is running, and gives any other a new turn. The message may be
// empty after a refused accept, whose cause the agent is then sent.
func (d *dashboard) messageTask(session client.Summary, said string, done func(error)) {
	work := func(ctx context.Context) (*client.TurnRequest, error) {
		if said != "" {
			if taken, err := d.Client.Steer(ctx, session.ID, events.UserMessage{Text: said}); taken || err != nil {
				return nil, err
			}
		}
		now, err := d.Client.Find(ctx, session.ID)
		if err != nil {
			return nil, err
		}
		request, err := d.Client.SendBack(ctx, now, said)
		return &request, err
	}
	spawn(d, work, func(request *client.TurnRequest, err error) {
		if err != nil || request == nil {
			done(err)
			return
		}
		d.continueTask(*request, done)
	})
}

// reportTo returns a function that shows how an action ended.
func (d *dashboard) reportTo(success string) func(error) {
	return func(err error) {
		if err != nil {
			d.showError(err)
			return
		}
		d.confirmStatus(success)
	}
}

func (d *dashboard) confirmStatus(remark string) { d.statusMessage = styled.Of(styled.Good, remark) }

// perform is spawn for work that has no result.
func (d *dashboard) perform(work func(context.Context) error, done func(error)) {
	spawn(d, func(ctx context.Context) (bool, error) { return true, work(ctx) }, func(_ bool, err error) { done(err) })
}

func (d *dashboard) renameChat(name string) {
	if d.chat.summary().Events == 0 {
		d.setStatus("There is nothing to rename yet.")
		return
	}
	d.rename(d.chat.summary(), name)
}

func (d *dashboard) rename(session client.Summary, name string) {
	if name == "" {
		d.promptFor(title("rename"), session.Title, func(name string) { d.rename(session, name) })
		return
	}
	d.perform(func(ctx context.Context) error { return d.Client.Rename(ctx, session.ID, name) }, d.reportTo("Renamed."))
}

// discard asks first. then is called once the task's copy is gone.
func (d *dashboard) discard(session client.Summary, then func()) {
	work := func(ctx context.Context) error {
		if now, err := d.Client.Find(ctx, session.ID); err == nil && now.Status != client.Idle {
			if err := d.Client.Stop(ctx, session.ID); err != nil {
				return err
			}
		}
		return d.Client.Discard(ctx, session.ID)
	}
	question := []string{"Discard “" + session.Title + "”?", "Its copy is deleted. The conversation and its changes stay in the record."}
	if task, _ := d.tasks.Task(session.ID); task.Live() {
		question[1] = "It is stopped first. " + question[1]
	}
	d.confirm("Discard", question, binding{"y", "discard", func() {
		d.perform(work, func(err error) {
			if err == nil {
				then()
			}
			d.reportTo("Discarded.")(err)
		})
	}})
}
