package providers_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
)

// bare is a site at which no hosted provider has a key, or an address of its own.
func bare(t *testing.T) *site {
	s := newSite(t, done)
	for _, name := range []string{"OPENAI_BASE_URL", "OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"} {
		delete(s.env, name)
	}
	return s
}

func nobodyAt() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}

func (s *site) refuses(name string, words ...string) string {
	s.Helper()
	_, err := s.set().Open(s.Context(), name)
	if !errors.As(err, &bus.InvalidError{}) {
		s.Fatalf("opening %q gave %v", name, err)
	}
	holds(s, err.Error(), words...)
	return err.Error()
}

// The makers' models are in the catalog, so opening them asks no server.
func TestTheChoiceOfAModel(t *testing.T) {
	s := bare(t)
	chooses := func(name, want string, priced bool) {
		t.Helper()
		if got := s.open(name).Info(); got.Name != want || got.Priced != priced {
			t.Errorf("chose %+v, want %s", got, want)
		}
	}
	chooses("", "ollama/m", true)
	s.env["OPENAI_API_KEY"] = key
	chooses("", "openai/gpt-6.2-sol", true)
	s.env["ANTHROPIC_AUTH_TOKEN"] = key
	chooses("", "anthropic/claude-sonnet-5-5", true)
	chooses(" Ollama ", "ollama/m", true)
	s.pages["/v1/models"] = `{"data":[{"id":"text-embedding-3"},{"id":"org/coder"}]}`
	s.configure("[providers.Box]\nbase-url = \"$URL/v1\"")
	chooses("", "box/org/coder", false)
	s.configure("[providers.box]\nbase-url = \"$URL/v1\"\nmodel = \"mine\"")
	chooses("", "box/mine", false)

	s.configure(fmt.Sprintf("[providers.box]\nbase-url = %q", nobodyAt()))
	s.refuses("", "box does not answer", "--model")
}

func TestOllamasChoiceCanCallTools(t *testing.T) {
	s := bare(t)
	s.pages["/api/tags"] = `{"models":[{"name":"embeds"},{"name":"talks"},{"name":"works"}]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Model string }
		if json.NewDecoder(r.Body).Decode(&asked) != nil {
			s.ServeHTTP(w, r)
			return
		}
		can := map[string][]string{"embeds": {"embedding"}, "talks": {"completion"}, "works": {"completion", "tools"}}
		fmt.Fprint(w, line(object{"capabilities": can[asked.Model]}))
	}))
	defer server.Close()
	s.env["OLLAMA_HOST"] = server.URL
	if got := s.open("").Info().Name; got != "ollama/works" {
		t.Errorf("chose %s", got)
	}
	lacks(t, fmt.Sprint(s.set().List(t.Context())), "embeds")
}

func TestAdviceWithNoModel(t *testing.T) {
	s := bare(t)
	s.pages["/api/tags"] = `{"models":[]}`
	s.refuses("", "API_KEY", "Ollama", "kamaji demo", "has no model")
	s.env["OLLAMA_HOST"] = nobodyAt()
	s.refuses("", "API_KEY", "Ollama", "kamaji demo", "ollama serve")
}

func TestBadNamesAndSettings(t *testing.T) {
	s := bare(t)
	s.refuses("nosuch/x", `"nosuch"`, "anthropic, openai", "[providers.NAME]")
	s.refuses("claude-opus-5", "anthropic/claude-opus-5")
	s.refuses("anthropic/claude-opus-5", "kamaji login anthropic", "set ANTHROPIC_API_KEY")
	s.refuses("q", "kiro-cli")
	delete(s.pages, "/api/show")
	s.refuses("ollama/absent", "ollama pull absent")
	s.env["OPENAI_API_KEY"] = key + "\nmore"
	lacks(t, s.refuses("openai/gpt-5", "OPENAI_API_KEY", "line break"), key)

	for settings, words := range map[string]string{
		``:                                    "set base-url under [providers.box]",
		`base-url = "localhost:8080"`:         "such as http://",
		"base-url = \"$URL\"\napi = \"grpc\"": `no API "grpc"`,
		"base-url = \"$URL\"\nkey-env = \"MY_KEY\"":             "set MY_KEY",
		"base-url = \"$URL\"\nkey-env = \"" + key + `"`:         "never the key",
		"base-url = \"$URL\"\ncontext-tokens = -1":              "zero or more",
		"base-url = \"$URL\"\n[prices.\"box/m\"]\ninput = -1.0": "zero or more",
	} {
		s.configure("[providers.box]\n" + settings)
		lacks(t, s.refuses("box/m", words), key)
	}
}

func TestANamedProviderGetsOnlyItsOwnKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", key)
	t.Setenv("ANTHROPIC_API_KEY", key)
	eachAPI(t, func(t *testing.T, api string) {
		s := newSite(t, done)
		base := map[bool]string{true: "$URL", false: "$URL/v1/"}[api == "ollama"]
		table := fmt.Sprintf("[providers.box]\napi = %q\nbase-url = %q\n", api, base)
		s.configure(table)
		newTalk(t, s.open("box/m")).step()
		lacks(t, fmt.Sprint(s.request(0).header), key, "Authorization")

		s.env["BOX_KEY"] = " box-0123456789\n"
		s.configure(table + `key-env = "BOX_KEY"`)
		newTalk(t, s.open("box/m")).step()
		if got := s.request(1); got.api != api || got.key() != "box-0123456789" {
			t.Errorf("it spoke %s with %v", got.api, got.header)
		}
	})
}

func TestWindows(t *testing.T) {
	const trained = `"model_info":{"general.architecture":"x","x.context_length":262144}`
	for _, test := range []struct {
		name, path, page, variable, value string
		want                              int
	}{
		{name: "ollama/m", want: 40_960},
		{name: "ollama/m", path: "/api/show", page: `{` + trained + `}`, want: 65_536},
		{name: "ollama/m", path: "/api/show", page: `{"parameters":"stop \"x\"\nnum_ctx    20000",` + trained + `}`, want: 20_000},
		{name: "ollama/m", path: "/api/show", page: `{"remote_host":"h",` + trained + `}`, want: 262_144},
		{name: "ollama/m", variable: "OLLAMA_CONTEXT_LENGTH", value: "12000", want: 12_000},
		{name: "ollama/m", variable: "KAMAJI_CONTEXT_TOKENS", value: "9000", want: 9000},
		{name: "openai/m", path: "/v1/models", page: `{"data":[{"id":"x"},{"id":"m","max_model_len":7000}]}`, want: 7000},
		{name: "openai/m", path: "/v1/models", page: `{"data":[{"id":"x.gguf","meta":{"n_ctx":6000}}]}`, want: 6000},
		{name: "openai/m", want: 32_768},
		{name: "anthropic/m", path: "/v1/models/m", page: `{"id":"m","max_input_tokens":5000}`, want: 5000},
	} {
		s := newSite(t)
		s.pages[test.path], s.env[test.variable] = test.page, test.value
		if got := s.open(test.name).Info().Window; got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestNoQuestionIsAskedThatCanBeAvoided(t *testing.T) {
	s := newSite(t)
	s.open("anthropic/claude-opus-5")
	s.open("openai/gpt-5.5-2026-04-23")
	s.env["KAMAJI_CONTEXT_TOKENS"] = "9000"
	s.open("openai/m")
	if s.asked != nil {
		t.Errorf("it asked for %v", s.asked)
	}
}

func TestAServerWithNoListIsToldFromAWrongAddress(t *testing.T) {
	for address, want := range map[string]bool{"$URL/v1": true, "$URL": false} {
		s := newSite(t, refuses(400, "invalid_request_error", "you must provide a model"))
		s.configure(fmt.Sprintf("providers.box.base-url = %q", address))
		if got := s.set().List(t.Context())[0]; got.NoList != want || got.Problem == "" {
			t.Errorf("at %s it gives %+v", address, got)
		}
	}
}

func TestTheList(t *testing.T) {
	s := bare(t)
	s.configure("[providers.box]\nbase-url = \"$URL/v1\"\n[providers.gate]\napi = \"anthropic\"\nbase-url = \"$URL\"")
	s.pages["/v1/models"] = `{"data":[
		{"id":"paid","context_length":9000,"pricing":{"prompt":"0.000002","completion":"0.00001"}},
		{"id":"auto","created":"odd","pricing":{"prompt":"-1","completion":"-1"}}]}`
	b, err := bus.Open(t.TempDir())
	must(t, err)
	defer b.Close()
	must(t, s.set().Serve(t.Context(), b))
	list, err := protocol.ListProviders.Call(t.Context(), b, struct{}{})
	must(t, err)

	find := func(name string) protocol.Provider {
		return list[slices.IndexFunc(list, func(p protocol.Provider) bool { return p.Name == name })]
	}
	box := find("box").Models
	if len(box) != 2 || box[0].Name != "box/paid" || box[0].Window != 9000 || *box[0].InputPrice != 2 || box[1].InputPrice != nil {
		t.Errorf("box has %+v", box)
	}
	if gate, local := find("gate"), find("ollama"); len(gate.Models) != 2 || len(local.Models) != 1 || gate.Problem+local.Problem != "" {
		t.Errorf("got %+v and %+v", gate, local)
	}
	if hosted := find("anthropic"); hosted.SetUp || !hosted.NeedsLogin || !strings.HasSuffix(hosted.Problem, "set ANTHROPIC_API_KEY") {
		t.Errorf("got %+v", hosted)
	}
}

func TestAServerThatTheUserNamedIsNotPassedOverForAHostedOne(t *testing.T) {
	s := bare(t)
	s.env["OPENAI_BASE_URL"], s.env["GEMINI_API_KEY"] = nobodyAt(), key
	s.refuses("", "openai does not answer", "--model")

	delete(s.env, "OPENAI_BASE_URL")
	s.configure("[providers.work]\nbase-url = \"https://gateway.invalid\"\nkey-env = \"WORK_KEY\"")
	s.refuses("", "work needs a key", "--model")
}

func TestAGatewayGetsItsTokenAndNotTheMakersKey(t *testing.T) {
	s := newSite(t, done)
	s.env["ANTHROPIC_AUTH_TOKEN"] = "the-gateways-own-token"
	newTalk(t, s.speak("anthropic")).step()
	sent := fmt.Sprint(s.request(-1).header)
	holds(t, sent, "Bearer the-gateways-own-token")
	lacks(t, sent, key)
}
