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
	"time"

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
		t.Skip("set KAMAJI_LIVE_WEIGHTS to a ChatML model's folder, with ollama and llama-server on the PATH")
	}
	return weights
}

// ownProgram ends with the test, and has a home of its own.
func ownProgram(t *testing.T, home, name string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), name, arguments...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

func startServer(t *testing.T, server *exec.Cmd, health string) {
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for began := time.Now(); time.Since(began) < 2*time.Minute; time.Sleep(100 * time.Millisecond) {
		if response, err := http.Get(health); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return
		}
	}
	t.Fatalf("%s did not start", server)
}

// startOllama starts a server of the test's own. create imports a model into it, and returns its GGUF file.
func startOllama(t *testing.T) (url string, create func(name, modelfile string, flags ...string) string) {
	url, folder := nobodyAt(), t.TempDir()
	ollama := func(arguments ...string) *exec.Cmd {
		command := ownProgram(t, folder, "ollama", arguments...)
		command.Env = append(command.Env, "OLLAMA_HOST="+url, "OLLAMA_NO_CLOUD=1")
		return command
	}
	startServer(t, ollama("serve"), url+"/api/version")
	return url, func(name, modelfile string, flags ...string) string {
		path := filepath.Join(folder, "Modelfile")
		must(t, os.WriteFile(path, []byte(modelfile), 0o600))
		if output, err := ollama(append([]string{"create", name, "-f", path}, flags...)...).CombinedOutput(); err != nil {
			t.Fatalf("ollama create: %v\n%s", err, output)
		}
		shown, err := ollama("show", "--modelfile", name).Output()
		must(t, err)
		_, rest, _ := strings.Cut(string(shown), "\nFROM ")
		file, _, _ := strings.Cut(rest, "\n")
		return file
	}
}

// readsAFile has a real model make a call and use its result, after so many refused requests.
func readsAFile(t *testing.T, k *kamajitest.Kamaji, retries int) {
	k.Put("b.txt", "The word is lantern.\n")
	request, pieces := k.Request("Read b.txt"), &atomic.Int64{}
	must(t, protocol.Live.Subscribe(t.Context(), k.Bus, request.Session, func(protocol.Delta) { pieces.Add(1) }))
	outcome := k.Do(request)

	recorded := k.Events(request.Session)
	replies, results := kamajitest.Of[events.ModelReplied](recorded), kamajitest.Of[events.ToolFinished](recorded)
	failures := kamajitest.Of[events.ModelFailed](recorded)
	if outcome.Reason != events.ReasonDone || len(replies) != 2 || len(results) != 1 || results[0].Status != events.StatusOK ||
		len(failures) != retries || !strings.Contains(outcome.Answer, "lantern") || outcome.Spend.Usage.Estimated {
		t.Fatalf("the turn ended %+v\nreplies: %+v\nresults: %+v\nfailures: %+v", outcome, replies, results, failures)
	}
	kamajitest.Eventually(t, "the answer to stream in pieces", func() bool { return pieces.Load() > 1 })
	t.Logf("%s, then %q; usage %+v; failures %+v", summary(replies[0].Calls), outcome.Answer, outcome.Spend.Usage, failures)
}

// TestLiveFormats runs a real model on Ollama, over each API: see docs/tested.md.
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
			readsAFile(t, startOn(kamajitest.NewSite(t), url, test.api, test.model, "small = false"), test.retries)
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

// TestLiveFormatsOnLlamaCpp does the same on llama.cpp's own server. Ollama only converts the weights.
func TestLiveFormatsOnLlamaCpp(t *testing.T) {
	weights := liveWeights(t)
	_, create := startOllama(t)
	forOllama, err := os.ReadFile("testdata/live.tmpl")
	must(t, err)
	rest, err := os.ReadFile("testdata/live.jinja")
	must(t, err)
	_, examples, _ := strings.Cut(string(forOllama), "*/}}")
	examples, _, _ = strings.Cut(examples, "{{ range")
	url, folder := nobodyAt(), t.TempDir()
	template := filepath.Join(folder, "template.jinja")
	must(t, os.WriteFile(template, append(fmt.Appendf(nil, "{{ '%s' }}", examples), rest...), 0o600))
	startServer(t, ownProgram(t, folder, "llama-server", "--model", create("plain", "FROM "+weights), "--chat-template-file", template,
		"--override-kv", "tokenizer.ggml.pre=str:smollm", "--host", "127.0.0.1", "--port", url[strings.LastIndexByte(url, ':')+1:],
		"--offline", "--ctx-size", "8192", "--parallel", "1", "--threads", "1", "--top-k", "1", "--n-predict", "64"), url+"/health")

	for _, api := range []string{"chat", "responses", "anthropic"} {
		t.Run(api, func(t *testing.T) { readsAFile(t, startOn(kamajitest.NewSite(t), url, api, "m", "small = false"), 0) })
	}
	t.Run("text calls", func(t *testing.T) {
		readsAFile(t, startOn(kamajitest.NewSite(t), url, "chat", "m", "small = false\ntext-calls = true"), 0)
	})
	talk := func(t *testing.T) *chat {
		s := bare(t)
		s.env["OPENAI_BASE_URL"] = url + "/v1"
		return newTalk(t, s.open("openai"))
	}
	t.Run("window and overflow", func(t *testing.T) {
		c := talk(t)
		if got := c.model.Info(); got.Window != 8192 || !got.Small || got.Paid {
			t.Errorf("the model is %+v", got)
		}
		c.Messages[0].Text = strings.Repeat("many words ", 6000)
		t.Log(c.fails(overflow).Message)
	})
	t.Run("roles", func(t *testing.T) {
		c := withPast(talk(t))
		c.Messages[0].Text = "Let the roles alternate."
		t.Log(c.fails(passing, "roles taking turns").Message)
		c.step()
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
