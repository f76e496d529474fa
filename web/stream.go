package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/internal/clock"
	"github.com/kamaji/kamaji/web/internal/page"
)

// frameGap is the least time between two screens, so that a burst is sent as one.
const frameGap = 40 * time.Millisecond

// viewer is one page at one place.
type viewer struct {
	*Server
	place    page.Place
	renderer page.Renderer
	sent     page.Screen

	overview  *overview
	feed      *feed
	changed   <-chan struct{} // the feed's, as of the last screen
	tools     []client.ToolInfo
	reviewed  <-chan struct{} // the reviews', as of the last screen
	changes   *client.Review  // nil until they are read
	changesAt revision
	untouched review // stands in until the user has begun one
}

// revision is what a session's review depends on.
type revision struct {
	edits  int
	idleAt uint64 // its last event, if no turn is open: an accept, a refusal and a discard come then
}

// stream sends a page's first screen whole and then what changes, as server-sent
// events. It keeps nothing between connections, so to reconnect is to start again.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	ctx, v := r.Context(), &viewer{Server: s, place: page.PlaceOf(r.URL.Query())}
	w.Header().Set("Content-Type", "text/event-stream")
	defer func() {
		if v.changes != nil {
			s.reviews.unload(v.changes.Session)
		}
	}()
	for {
		began := time.Now()
		screen := v.screen(ctx)
		rest := max(frameGap, 2*time.Since(began))
		if news := since(v.sent, screen); len(news.Regions) > 0 || news.Title != v.sent.Title {
			v.sent = screen
			if send(w, news) != nil {
				return
			}
		}
		if clock.Sleep(ctx, min(rest, time.Second)) != nil || !v.await(ctx) {
			return
		}
	}
}

func send(w http.ResponseWriter, screen page.Screen) error {
	fmt.Fprint(w, "data: ")
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(screen); err != nil {
		return err
	}
	fmt.Fprintln(w)
	return http.NewResponseController(w).Flush()
}

// since leaves out of a screen the regions that are as they were, and the HTML of
// such parts.
func since(old, screen page.Screen) page.Screen {
	news := page.Screen{Title: screen.Title, Regions: map[string][]page.Part{}}
	for id, parts := range screen.Regions {
		if had, sent := old.Regions[id]; sent && slices.Equal(had, parts) {
			continue
		}
		known := map[string]string{}
		for _, part := range old.Regions[id] {
			known[part.Key] = part.HTML
		}
		news.Regions[id] = slices.Clone(parts)
		for i, part := range parts {
			if known[part.Key] == part.HTML {
				news.Regions[id][i].HTML = ""
			}
		}
	}
	return news
}

// await reports, once there may be something new, whether the page is still there.
func (v *viewer) await(ctx context.Context) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-v.changed:
			return true
		case <-v.reviewed:
			return true
		case <-time.After(listGap / 2):
		}
		if recent, err := v.sessionList.recent(ctx); err != nil || recent != v.overview {
			return true
		}
	}
}

// screen shows what it could not read as a problem, and tries again next time.
func (v *viewer) screen(ctx context.Context) page.Screen {
	state := page.State{Place: v.place, Now: time.Now(), Workspace: v.ceiling.Workspace, Rights: v.ceiling.Rights}
	if err := v.gather(ctx); err != nil {
		state.Problems = []string{err.Error()}
		defer func() { _ = clock.Sleep(ctx, retryGap) }()
	}
	state.Tools, v.changed, v.reviewed = v.tools, nil, nil
	state.Controls.Send = v.place == page.Place{}
	state.Controls.Task = state.Controls.Send || v.place.Session == "" && v.place.View == page.Tasks
	root := v.place.Session
	if v.feed != nil {
		v.feed.mu.Lock()
		defer v.feed.mu.Unlock()
		session := v.feed.shown
		root = session.Tree.Root.ID
		v.reviews.mu.Lock()
		defer v.reviews.mu.Unlock()
		review := cmp.Or(v.reviews.open[root], &v.untouched)
		if v.changes != nil {
			review.show(v.changes)
		}
		session.Summary, session.Review, v.reviewed = v.overview.sessions[root], &review.Review, v.reviews.changed
		state.Session, state.Controls, v.changed = &session, v.ceiling.controls(&session, v.place.Session), v.feed.changed
	}
	if state.Session == nil || !state.Session.Live() {
		state.Problems = append(state.Problems, v.turns.failures(root)...)
	}
	if v.overview != nil {
		state.Sessions, state.Asks, state.Board = v.overview.roots, v.overview.asks, v.overview.board
		state.Controls.Question = v.overview.questionAt(v.overview.sessions[v.place.Session])
		if queued := v.turns.unrecorded(v.overview); queued != nil {
			state.Sessions = append(queued, state.Sessions...)
		}
		if turn := v.turns.queued(v.overview, v.place.Session); turn != nil {
			state.Queued, state.Controls = &turn.Queued, page.Controls{Stop: true}
		}
	}
	return v.renderer.Screen(state)
}

// gather reads what the place shows.
func (v *viewer) gather(ctx context.Context) error {
	list := v.sessionList.recent
	if v.overview == nil {
		list = v.sessionList.current // the place may be a session that has only just begun
	}
	o, err := list(ctx)
	if err != nil {
		return err
	}
	v.overview = o
	if v.place.View == page.Tools && v.tools == nil {
		if v.tools, err = v.usableTools(ctx); err == nil && v.tools == nil {
			v.tools = []client.ToolInfo{}
		}
	}
	shown, exists := o.sessions[v.place.Session]
	if !exists {
		v.feed = nil
		return err
	}
	if v.feed == nil || v.feed.ctx.Err() != nil {
		v.feed = v.feeds.hold(ctx, o.sessions[shown.Root])
	}
	if err := v.feed.caughtUp(); err != nil {
		return err
	}
	v.feed.mu.Lock()
	tree := v.feed.shown.Tree
	now := revision{edits: tree.Edits}
	if !tree.Root.Open {
		now.idleAt = tree.Root.Seq
	}
	v.feed.mu.Unlock()
	if v.place.View != page.Changes || v.changes != nil && v.changesAt == now {
		return err
	}
	changes, err := v.options.Client.Review(ctx, o.sessions[shown.Root], v.place.Turn)
	if err == nil {
		v.changes, v.changesAt = &changes, now
	}
	return err
}

func (s *Server) usableTools(ctx context.Context, names ...string) ([]client.ToolInfo, error) {
	return s.options.Client.Tools(ctx, client.ToolQuery{Names: names, Access: new(client.Access(s.ceiling)), Discover: len(names) == 0})
}
