package client_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gdamore/tcell/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/mcpserve"
	"github.com/kamaji/kamaji/web"
)

// screen is text that one goroutine writes and the test reads.
type screen struct {
	mu   sync.Mutex
	text string
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += string(p)
	return len(p), nil
}

func (s *screen) set(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = text
}

func (s *screen) shown() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text
}

// inBackground runs a front end until the test ends.
func inBackground(k *kamajitest.Kamaji, run func(context.Context)) context.CancelFunc {
	ctx, stop := context.WithCancel(k.T.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	k.T.Cleanup(running.Wait)
	return stop
}

type consoleUser struct {
	screen
	k        *kamajitest.Kamaji
	keyboard *os.File
	terminal *os.File
	stop     context.CancelFunc
}

func openConsole(k *kamajitest.Kamaji) frontEnd {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	kamajitest.Must(k.T, err)
	_ = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0) // the open below fails if these do
	number, _ := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	kamajitest.Must(k.T, err)
	k.T.Cleanup(func() { _, _ = terminal.Close(), keyboard.Close() })
	u := &consoleUser{k: k, keyboard: keyboard, terminal: terminal}
	go func() { _, _ = io.Copy(u, keyboard) }()
	return u
}

func (u *consoleUser) start(events.Call) {
	watcher := console.Watcher{
		Client: u.k.Client, Show: console.Printer{Out: u}.Print, Notes: u, Live: u, Terminal: console.NewTerminal(u.terminal),
	}
	request := u.k.Request("go")
	u.stop = inBackground(u.k, func(ctx context.Context) {
		if _, err := watcher.Run(ctx, client.Summary{ID: request.Session}, request); err != nil {
			u.k.T.Error(err)
		}
	})
}

func (u *consoleUser) approve(allow bool)  { u.reply(map[bool]string{true: "a", false: "d"}[allow]) }
func (u *consoleUser) reply(answer string) { fmt.Fprintln(u.keyboard, answer) }
func (u *consoleUser) interrupt()          { u.stop() }

type dashboardUser struct {
	tcell.SimulationScreen
	screen
	k *kamajitest.Kamaji
}

func openDashboard(k *kamajitest.Kamaji) frontEnd {
	u := &dashboardUser{SimulationScreen: tcell.NewSimulationScreen(""), k: k}
	kamajitest.Must(k.T, u.Init())
	u.SetSize(120, 40)
	inBackground(k, func(ctx context.Context) {
		if _, err := dashboard.Run(ctx,
			dashboard.Options{Client: k.Client, Process: k.App, Session: k.NewSession(), Screen: u}); err != nil {
			k.T.Error(err)
		}
	})
	return u
}

func (u *dashboardUser) Show() {
	u.SimulationScreen.Show()
	cells, width, _ := u.GetContents()
	var text strings.Builder
	for row := range slices.Chunk(cells, max(width, 1)) {
		for _, cell := range row {
			text.WriteString(string(cell.Runes))
		}
		text.WriteByte('\n')
	}
	u.set(text.String())
}

func (u *dashboardUser) press(key tcell.Key, letter rune) {
	kamajitest.Eventually(u.k.T, "room for a key", func() bool { return u.PostEvent(tcell.NewEventKey(key, letter, 0)) == nil })
}

func (u *dashboardUser) reply(line string) {
	kamajitest.Eventually(u.k.T, "keys to count", func() bool { return !strings.Contains(u.shown(), "once you pause") })
	for _, letter := range line {
		u.press(tcell.KeyRune, letter)
	}
	u.press(tcell.KeyEnter, 0)
}

func (u *dashboardUser) approve(allow bool) {
	kamajitest.Eventually(u.k.T, "keys to count", func() bool { return !strings.Contains(u.shown(), "once you pause") })
	u.press(tcell.KeyRune, map[bool]rune{true: 'a', false: 'd'}[allow])
}

func (u *dashboardUser) start(events.Call) { u.reply("go") }
func (u *dashboardUser) interrupt()        { u.press(tcell.KeyEscape, 0) }

type pageUser struct {
	screen
	k       *kamajitest.Kamaji
	address *url.URL
	place   string
	leave   func() // the place
}

func openPage(k *kamajitest.Kamaji) frontEnd {
	server, err := web.Listen(k.T.Context(), web.Options{Client: k.Client, Log: slog.New(slog.DiscardHandler)})
	kamajitest.Must(k.T, err)
	inBackground(k, func(ctx context.Context) { _ = server.Serve(ctx) })
	address, err := url.Parse(server.URL())
	kamajitest.Must(k.T, err)
	return &pageUser{k: k, address: address}
}

func (u *pageUser) request(method, route string, form url.Values) *http.Response {
	origin := "http://" + u.address.Host
	target := origin + route + "?" + u.address.RawQuery + "&" + u.place
	request, err := http.NewRequestWithContext(u.k.T.Context(), method, target, strings.NewReader(form.Encode()))
	kamajitest.Must(u.k.T, err)
	request.Header = http.Header{"Origin": {origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := http.DefaultClient.Do(request)
	kamajitest.Must(u.k.T, err)
	if response.StatusCode >= http.StatusBadRequest {
		u.k.T.Fatal(route, response.Status)
	}
	return response
}

func (u *pageUser) post(route string, form url.Values) http.Header {
	response := u.request(http.MethodPost, route, form)
	defer response.Body.Close()
	return response.Header
}

func (u *pageUser) start(events.Call) {
	u.visit(strings.TrimPrefix(u.post("/prompt", url.Values{"text": {"go"}}).Get("Location"), "#"))
}

// visit shows a place, and keeps the latest HTML of every part of it.
func (u *pageUser) visit(place string) {
	if u.leave != nil {
		u.leave()
	}
	u.place = place
	stream := u.request(http.MethodGet, "/stream", nil) //nolint:bodyclose // the goroutine below closes it
	left := make(chan struct{})
	u.leave = func() {
		_ = stream.Body.Close()
		<-left
		u.set("")
	}
	inBackground(u.k, func(context.Context) {
		defer close(left)
		defer stream.Body.Close()
		parts := map[string]string{}
		for lines := bufio.NewScanner(stream.Body); lines.Scan(); {
			var sent struct {
				Regions map[string][]struct{ Key, HTML string }
			}
			_ = json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &sent) // a blank line has none
			for _, part := range slices.Concat(slices.Collect(maps.Values(sent.Regions))...) {
				if part.HTML != "" {
					parts[part.Key] = part.HTML
				}
			}
			u.set(html.UnescapeString(strings.Join(slices.Collect(maps.Values(parts)), "\n")))
		}
	})
}

func (u *pageUser) answer(decision events.Decision, text string) {
	kamajitest.Eventually(u.k.T, "a question", func() bool { return strings.Contains(u.shown(), `name="question"`) })
	key := regexp.MustCompile(`name="question" value="([^"]+)"`).FindStringSubmatch(u.shown())
	u.post("/answer", url.Values{"question": key[1:], "decision": {string(decision)}, "text": {text}})
}

func (u *pageUser) approve(allow bool) {
	u.answer(map[bool]events.Decision{true: events.Allow, false: events.Deny}[allow], "")
}
func (u *pageUser) reply(answer string) { u.answer(events.Allow, answer) }
func (u *pageUser) interrupt()          { u.post("/stop", nil) }

// mcpUser has no person behind it, so only start and shown are ever called.
type mcpUser struct {
	frontEnd
	k       *kamajitest.Kamaji
	session *mcp.ClientSession
	result  string
}

func openMCP(k *kamajitest.Kamaji) frontEnd {
	ours, theirs := mcp.NewInMemoryTransports()
	inBackground(k, func(ctx context.Context) { _ = mcpserve.Serve(ctx, k.Client, ours) })
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(k.T.Context(), theirs, nil)
	kamajitest.Must(k.T, err)
	return &mcpUser{k: k, session: session}
}

func (u *mcpUser) start(call events.Call) {
	result, err := u.session.CallTool(u.k.T.Context(), &mcp.CallToolParams{Name: call.Name, Arguments: call.Input})
	kamajitest.Must(u.k.T, err)
	u.result = result.Content[0].(*mcp.TextContent).Text
}

func (u *mcpUser) shown() string { return u.result }
