package main

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

// webPage is a run of `kamaji web`.
type webPage struct {
	user
	*process
	address *url.URL
	log     string
}

func (u user) openPage(flags ...string) webPage {
	w := webPage{user: u, process: u.command(append([]string{"web"}, flags...)...), log: filepath.Join(u.T.TempDir(), "log")}
	log, err := os.Create(w.log)
	must(u.T, err)
	defer log.Close()
	w.Stdout, w.Stderr = nil, log
	out, err := w.StdoutPipe()
	must(u.T, err)
	must(u.T, w.Cmd.Start())
	u.T.Cleanup(func() { _ = w.Process.Kill() })
	printed, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		u.T.Fatalf("%v: %s", err, u.Get(w.log))
	}
	w.address, err = url.Parse(strings.TrimSpace(printed))
	must(u.T, err)
	return w
}

// request posts if it has a form. A place is what follows the # in the page's address.
func (w webPage) request(route, place string, form url.Values) *http.Response {
	w.T.Helper()
	origin, method := "http://"+w.address.Host, http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, origin+"/"+route+"?"+w.address.RawQuery+"&"+place, strings.NewReader(form.Encode()))
	must(w.T, err)
	request.Header.Set("Origin", origin)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request)
	must(w.T, err)
	return response
}

// post returns the place that an action leads to.
func (w webPage) post(route, place string, form url.Values, refusal string) string {
	w.T.Helper()
	response := w.request(route, place, form)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(w.T, err)
	if (response.StatusCode == http.StatusNoContent) != (refusal == "") || !strings.Contains(string(body), refusal) {
		w.T.Fatalf("%s: %s %s; want the refusal %q", route, response.Status, body, refusal)
	}
	return strings.TrimPrefix(response.Header.Get("Location"), "#")
}

// watch opens a place. The function that it returns waits until that next shows a
// pattern, and returns its last group.
func (w webPage) watch(place string) func(pattern string) string {
	response := w.request("stream", place, nil)
	w.T.Cleanup(func() { _ = response.Body.Close() })
	screens := bufio.NewReader(response.Body)
	return func(pattern string) string {
		for seen := ""; ; {
			screen, err := screens.ReadString('\n')
			seen += screen
			if err != nil {
				w.T.Fatalf("no %s: %v\n%s", pattern, err, seen)
			}
			if match := regexp.MustCompile(pattern).FindStringSubmatch(screen); match != nil {
				return match[len(match)-1]
			}
		}
	}
}

func (w webPage) sees(place, pattern string) string { return w.watch(place)(pattern) }

func TestWebPrintsItsAddressAndServesUntilInterrupted(t *testing.T) {
	u := newUser(t)
	w := u.openPage("--metrics", "127.0.0.1:0")
	p, address := w.process, w.address
	get := func(address string) string {
		response, err := http.Get(address)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return response.Status + string(body)
	}
	if page, bare := get(address.String()), get("http://"+address.Host); !strings.HasPrefix(page, "200 OK<!doctype html>") ||
		!strings.HasPrefix(bare, "401") {
		t.Errorf("with the token: %.40s; without: %.40s", page, bare)
	}
	metrics := "http://" + regexp.MustCompile(`metrics" address=(\S+)`).FindStringSubmatch(u.Get(w.log))[1]
	kamajitest.Eventually(t, "readiness", func() bool { return strings.HasPrefix(get(metrics+"/readyz"), "200") })
	u.expect(u.start("web", "--port", address.Port()), exitUsage, "another --port")
	u.expect(u.start("web", "--deny", "write("), exitUsage, "write(")
	must(t, p.Process.Signal(os.Interrupt))
	u.expect(p, exitInterrupted)
	if strings.Contains(u.Get(w.log), address.Query().Get("token")) {
		t.Error("the token is in the log")
	}
}

func TestAPageOnAClusterSubmitsApprovesAndLeavesTheTurnRunning(t *testing.T) {
	m := newTeamOf(t, runs(gated), scripted.Say("all done"))
	m.service("serve")
	elsewhere := m.as("operator")
	elsewhere.Workspace = t.TempDir()
	operator, watcher := elsewhere.openPage("--remote", "--workspace", m.Workspace), m.as("watcher").openPage("--remote")
	watcher.post("prompt", "", url.Values{"text": {"go"}}, "role does not allow")

	withdrawn := operator.post("prompt", "", url.Values{"text": {"never mind"}}, "")
	operator.sees(withdrawn, "never mind.*no worker serves")
	operator.sees("view=sessions", "never mind")
	operator.post("prompt", withdrawn, url.Values{"text": {"more"}}, "waits to begin")
	operator.post("stop", withdrawn, url.Values{}, "")
	operator.sees(withdrawn, "It never began")

	session := operator.post("prompt", "", url.Values{"text": {"go"}}, "")
	tools := operator.watch("view=tools")
	tools("no worker serves")
	m.service("worker")
	tools("file_write")
	answer := url.Values{"question": {watcher.sees(session, `name=\\"question\\" value=\\"([^\\]+)`)}, "decision": {"allow"}}
	watcher.post("answer", session, answer, "role does not allow")
	operator.sees(session, "Allow once")
	operator.post("answer", session, answer, "")
	m.awaitFile("count")

	must(t, operator.Process.Signal(os.Interrupt))
	m.expect(operator.process, exitInterrupted)
	m.Put("gate", "")
	watcher.sees(session, "all done")
	watcher.sees(session+"&view=timeline", "allow by operator.*touched.*count")
	m.expect(m.start("permissions", "audit", "--json"), 0, `"by":"user","user":"operator"`)
	if listed := m.do("sessions"); strings.Contains(listed, "never mind") {
		t.Errorf("the withdrawn turn ran:\n%s", listed)
	}
}

func TestExportWritesASessionAsOnePage(t *testing.T) {
	u := newUser(t)
	u.playSteps(scripted.Use("shell_execute", `{"command":"echo made > by-a-command"}`), scripted.Say("It is **done**."))
	u.do("run", "--profile", "unrestricted", "<make> it")
	page := u.do("export", "last", "--html")
	for _, part := range []string{
		"<!doctype html>", "&lt;make&gt; it", "<strong>done</strong>", "turn.finished", `<div class="added"><i>1</i><span>made`,
	} {
		if !strings.Contains(page, part) {
			t.Errorf("the page lacks %s", part)
		}
	}
	if strings.Contains(page, "<script") || strings.Contains(page, "<form") {
		t.Error("the page is not read-only")
	}
	u.expect(u.start("export", "--all", "--html"), exitUsage, "one session")
}
