package providers_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/providers"
)

func liveWeights(t *testing.T) string {
	weights := os.Getenv("KAMAJI_LIVE_WEIGHTS")
	if weights == "" {
		t.Skip("set KAMAJI_LIVE_WEIGHTS to a ChatML model's folder, with ollama on the PATH")
	}
	return weights
}

// startOllama starts a server of the test's own. create imports a model into it.
func startOllama(t *testing.T) (url string, create func(name, modelfile string, flags ...string)) {
	url, folder := nobodyAt(), t.TempDir()
	ollama := func(arguments ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "ollama", arguments...)
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "OLLAMA_HOST=" + url, "OLLAMA_NO_CLOUD=1"}
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
		return command
	}
	server := ollama("serve")
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	kamajitest.Eventually(t, "Ollama to start", func() bool {
		response, err := http.Get(url + "/api/version")
		return err == nil && response.Body.Close() == nil
	})
	return url, func(name, modelfile string, flags ...string) {
		path := filepath.Join(folder, "Modelfile")
		must(t, os.WriteFile(path, []byte(modelfile), 0o600))
		if output, err := ollama(append([]string{"create", name, "-f", path}, flags...)...).CombinedOutput(); err != nil {
			t.Fatalf("ollama create: %v\n%s", err, output)
		}
	}
}

// TestLiveFormats runs a real model on a real server, over each API: see docs/models.md.
func TestLiveFormats(t *testing.T) {
	weights := liveWeights(t)
	url, create := startOllama(t)
	template, err := os.ReadFile("testdata/live.tmpl")
	must(t, err)
	// The template of "tools" has Ollama parse calls.
	for _, model := range []struct{ name, from, prelude string }{{"plain", weights, ""}, {"tools", "plain", "{{ if .Tools }}{{ end }}"}} {
		create(model.name, fmt.Sprintf("FROM %s\nPARAMETER top_k 1\nPARAMETER repeat_penalty 1\n"+
			"PARAMETER num_predict 64\nPARAMETER num_thread 1\n"+
			"PARAMETER stop <|im_end|>\nTEMPLATE \"\"\"%s%s\"\"\"\n", model.from, model.prelude, template))
	}
	for _, test := range []struct {
		name, api, model string
		retries          int
	}{
		{"ollama", "ollama", "tools", 0}, {"chat", "chat", "tools", 0}, {"responses", "responses", "tools", 0},
		{"anthropic", "anthropic", "tools", 0},
		{"text calls", "ollama", "plain", 0}, {"tools refused", "chat", "plain", 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			k := startOn(kamajitest.NewSite(t), url, test.api, test.model, "small = false")
			k.Put("b.txt", "The word is lantern.\n")
			request, pieces := k.Request("Read b.txt"), &atomic.Int64{}
			must(t, protocol.Live.Subscribe(t.Context(), k.Bus, request.Session, func(protocol.Delta) { pieces.Add(1) }))
			outcome := k.Do(request)

			recorded := k.Events(request.Session)
			replies, results := kamajitest.Of[events.ModelReplied](recorded), kamajitest.Of[events.ToolFinished](recorded)
			failures := kamajitest.Of[events.ModelFailed](recorded)
			if outcome.Reason != events.ReasonDone || len(replies) != 2 || len(results) != 1 || results[0].Status != events.StatusOK ||
				len(failures) != test.retries || !strings.Contains(outcome.Answer, "lantern") || outcome.Spend.Usage.Estimated {
				t.Fatalf("the turn ended %+v\nreplies: %+v\nresults: %+v\nfailures: %+v", outcome, replies, results, failures)
			}
			kamajitest.Eventually(t, "the answer to stream in pieces", func() bool { return pieces.Load() > 1 })
			t.Logf("%s, then %q; usage %+v; failures %+v", summary(replies[0].Calls), outcome.Answer, outcome.Spend.Usage, failures)
		})
	}
	t.Run("overflow", func(t *testing.T) {
		s := bare(t)
		s.env["OLLAMA_HOST"], s.env["KAMAJI_CONTEXT_TOKENS"] = url, "2048"
		c := newTalk(t, s.open("ollama/tools"))
		c.Messages[0].Text = strings.Repeat("many words ", 3000)
		t.Log(c.fails(overflow).Message)
	})
}

// startOn starts Kamaji on a model, with one more line of the provider's config.
func startOn(site *kamajitest.Site, url, api, model, more string) *kamajitest.Kamaji {
	if api != "ollama" {
		url += "/v1"
	}
	site.Put(filepath.Join(site.Home, "config.toml"), fmt.Sprintf(
		"model = \"live/%s\"\nmax-steps = 6\n[providers.live]\napi = %q\nbase-url = %q\n%s\n", model, api, url, more))
	c, err := config.Load(site.Workspace, func(name string) string { return site.Env[name] }, nil)
	must(site.T, err)
	return site.Start(app.Services{Models: providers.New(c, nil).Open})
}
