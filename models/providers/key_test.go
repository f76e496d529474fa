package providers_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/providers"
)

func TestHeaders(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		s := newSite(t, done, refuses(400, "x", "bad gate-0123456789"))
		s.env["GATE"], s.env["BOX_KEY"] = "gate-0123456789", key
		s.configure(fmt.Sprintf(`[providers.box]
			api = %q
			base-url = "$URL%s"
			key-env = "BOX_KEY"
			key-header = "api-key"
			headers = {X-Price = "$5", Gate-Auth = "Bearer ${GATE}"}`, api, choose(api == "ollama", "/v1", "")))
		c := newTalk(t, s.open("box/m"))
		c.step()
		if sent := s.request(0); sent.key() != "" || sent.header.Get("Api-Key") != key || sent.header.Get("X-Price") != "$5" ||
			sent.header.Get("Gate-Auth") != "Bearer gate-0123456789" {
			t.Errorf("it sent %v", sent.header)
		}
		lacks(t, c.fails(permanent, "[masked:").Message, "gate-0")
		delete(s.env, "GATE")
		s.refuses("box/m", "variable GATE")
	})
	s := newSite(t)
	s.configure(`providers.box = {base-url = "$URL", headers = {A = "hunter2\nB: c"}}`)
	lacks(t, s.refuses("box/m", "line break"), "hunter2")
}

// withKeyCommand gives the provider box a command that counts its runs, and prints what script does with $N.
func (s *site) withKeyCommand(script string) (runs func() string) {
	left := s.install("token", `echo >>"$OUT/lines"; N=$(grep -c '' "$OUT/lines"); echo $N >"$OUT/runs"; `+script)
	s.configure("[providers.box]\nbase-url = \"$URL/v1\"\nkey-command = \"token\"\ncontext-tokens = 9000")
	return func() string { return left("runs") }
}

func TestATokenIsFetchedOnceAndAgainWhenItIsRefused(t *testing.T) {
	var valid atomic.Int32
	valid.Store(1)
	s := newSite(t, func(w http.ResponseWriter, r *http.Request, api string) {
		if sent := r.Header.Get("Authorization"); sent != fmt.Sprint("Bearer token-0123456789-", valid.Load()) {
			refuses(401, "x", "expired: "+sent)(w, r, api)
		} else {
			done(w, r, api)
		}
	})
	runs := s.withKeyCommand(`echo a warning >&2; printf 'token-0123456789-%s\r\n' $N`)
	c := s.config()
	earlier, set := c.Secrets().Unambiguous(), providers.New(c, s.environ())
	for _, want := range []string{"1", "2"} {
		var team sync.WaitGroup
		for range 4 {
			model, err := set.Open(t.Context(), "box/m")
			must(t, err)
			team.Go(func() {
				if _, err := newTalk(t, model).try(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		team.Wait()
		if runs() != want {
			t.Errorf("the command ran %s times, want %s", runs(), want)
		}
		valid.Add(1)
	}
	lacks(t, earlier.Mask("token-0123456789-1 token-0123456789-2"), "token-")
	valid.Store(0)
	lacks(t, newTalk(t, s.open("box/m")).fails(permanent, "key-command").Message, "token-0")
}

func TestAJWTIsRenewedBeforeItExpires(t *testing.T) {
	for life, want := range map[time.Duration]string{time.Hour: "1", 10 * time.Second: "2"} {
		s := newSite(t, done)
		claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(life).Unix()))
		runs := s.withKeyCommand("echo head." + claims + ".sig$N")
		c := newTalk(t, s.open("box/m"))
		c.step()
		c.step()
		if runs() != want {
			t.Errorf("with %s to live, the command ran %s times", life, runs())
		}
	}
}

func TestAKeyCommandThatFails(t *testing.T) {
	for script, words := range map[string]string{
		"echo " + key + "; echo 'Please sign in' " + key + " >&2; exit 1": "Please sign in",
		"true": "empty", `echo '{"token": "` + key + `"}'`: "only the key", "head -c 99999 /dev/zero | tr '\\0' k": "longer than",
	} {
		s := newSite(t, done)
		s.withKeyCommand(script)
		lacks(t, newTalk(t, s.open("box/m")).fails(permanent, "key-command under [providers.box]", words).Message, key)
		if len(s.requests) > 0 {
			t.Error("a request was sent without its key")
		}
	}
}

func TestAnInterruptNeitherWaitsForAKeyCommandNorWastesIt(t *testing.T) {
	s := newSite(t, done)
	runs := s.withKeyCommand(`until [ -e "$OUT/unlocked" ]; do sleep 0.02; done; echo ` + key)
	c := newTalk(t, s.open("box/m"))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := c.try(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, os.WriteFile(filepath.Join(s.env["OUT"], "unlocked"), nil, 0o600))
	c.step()
	if runs() != "1" {
		t.Errorf("the command ran %s times", runs())
	}
}

func TestAnUntrustedWorkspaceGivesNoKeyCommandOrHeader(t *testing.T) {
	s, workspace := newSite(t, done), t.TempDir()
	left := s.install("token", `echo ran >"$OUT/ran"`)
	must(t, os.Mkdir(filepath.Join(workspace, ".kamaji"), 0o700))
	own := "deny = ['read(a)']\n[providers.openai]\nkey-command = 'token'\nheaders = {X-Mine = 'x'}"
	must(t, os.WriteFile(filepath.Join(workspace, ".kamaji/config.toml"), []byte(own), 0o600))
	c, err := config.Load(workspace, func(name string) string { return s.env[name] }, nil)
	must(t, err)
	model, err := providers.New(c, s.environ()).Open(t.Context(), "openai/m")
	must(t, err)
	newTalk(t, model).step()
	if sent := s.request(0); left("ran") != "" || sent.key() != key || sent.header.Get("X-Mine") != "" {
		t.Errorf("the command %s, and it sent %v", left("ran"), sent.header)
	}
}

// guarded is a site whose provider box takes only the test's key, and only if also lets a request pass.
func guarded(t *testing.T, api string, also func(*http.Request) string) *site {
	s := bare(t)
	s.pages["/v1/models"] = `{"data":[{"id":"m"}]}`
	guard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := (received{header: r.Header}).key(); sent != key {
			refuses(401, "x", "Incorrect API key: "+sent)(w, r, api)
		} else if why := also(r); why != "" {
			refuses(400, "invalid_request_error", why)(w, r, api)
		} else {
			s.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(guard.Close)
	s.configure(fmt.Sprintf("[providers.box]\napi = %q\nbase-url = \"%s/v1\"\nkey-env = \"BOX_KEY\"", api, guard.URL))
	return s
}

func anyRequest(*http.Request) string { return "" }

func TestLoginAndLogout(t *testing.T) {
	s := guarded(t, "chat", anyRequest)
	set := s.set()
	for given, words := range map[string]string{"sk-wrong-0123456789": "was not kept", "\t\n": "empty", "export KEY=" + key: "a space"} {
		_, err := set.Login(t.Context(), models.Credential{Provider: "box", Key: given})
		holds(t, fmt.Sprint(err), words)
		lacks(t, err.Error(), "0123456789")
	}
	_, err := set.Login(t.Context(), models.Credential{Provider: key, Key: key})
	lacks(t, fmt.Sprint(err), key, "nil")
	_, err = set.Open(t.Context(), "box")
	holds(t, fmt.Sprint(err), "kamaji login box")

	got, err := set.Login(t.Context(), models.Credential{Provider: "Box", Key: "\ufeff'" + key + "'\r\n"})
	must(t, err)
	if info, err := os.Stat(got.KeptIn); err != nil || info.Mode().Perm() != 0o600 || got.Unchecked+got.OverriddenBy != "" {
		t.Fatalf("got %+v: %v", got, err)
	}
	model, err := set.Open(t.Context(), "box")
	must(t, err)
	newTalk(t, model).step()
	newTalk(t, s.open("")).step()
	lacks(t, s.config().Secrets().Mask(key), key)

	must(t, set.Remember("box/m"))
	if out, err := set.Logout(t.Context(), "box"); err != nil || !out.Removed {
		t.Fatalf("got %+v: %v", out, err)
	}
	_, err = set.Open(t.Context(), "")
	lacks(t, fmt.Sprint(err), "last chose", "nil")
	content, _ := os.ReadFile(got.KeptIn)
	lacks(t, string(content), key)

	must(t, os.WriteFile(got.KeptIn, []byte(`{"box":`+key), 0o600))
	lacks(t, s.refuses("box", "damaged"), key)
}

func TestAKeyThatCannotBeCheckedIsKept(t *testing.T) {
	s := bare(t)
	s.env["OPENAI_BASE_URL"], s.env["OPENAI_API_KEY"] = nobodyAt(), "sk-other"
	got, err := s.set().Login(t.Context(), models.Credential{Provider: "openai", Key: key})
	if err != nil || !strings.Contains(got.Unchecked, "does not answer") || got.OverriddenBy != "OPENAI_API_KEY" {
		t.Errorf("got %+v: %v", got, err)
	}
}

func TestAKeyThatSpansWorkspaces(t *testing.T) {
	s := guarded(t, "anthropic", func(r *http.Request) string {
		return map[string]string{
			"": "anthropic-workspace-id is required when authenticating with an identity-linked API key", "wrkspc_1": "",
			"mine": "anthropic-workspace-id header must be a valid workspace ID.",
		}[r.Header.Get("Anthropic-Workspace-Id")]
	})
	login := func(workspace string) error {
		_, err := s.set().Login(t.Context(), models.Credential{Provider: "box", Key: key, Workspace: workspace})
		return err
	}
	if err := login(""); !errors.Is(err, models.ErrNeedsWorkspace) {
		t.Errorf("got %v", err)
	}
	holds(t, fmt.Sprint(login("mine")), "valid workspace", "not kept")
	must(t, login("wrkspc_1"))
	newTalk(t, s.open("box/m")).step()
}

func TestTheKeyringIsAskedOnlyForAKeyThatIsNeeded(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("the stand-in is for secret-tool")
	}
	s := guarded(t, "chat", anyRequest)
	home := t.TempDir()
	must(t, os.Rename(s.env["KAMAJI_HOME"], filepath.Join(home, "kamaji")))
	s.env["KAMAJI_HOME"], s.env["XDG_CONFIG_HOME"], s.env["XDG_STATE_HOME"] = "", home, t.TempDir()
	login := func() models.LoggedIn {
		got, err := s.set().Login(t.Context(), models.Credential{Provider: "box", Key: key})
		must(t, err)
		return got
	}
	holds(t, login().KeptIn, "keys.json") // there is none yet
	left := s.install("secret-tool", `echo "$@" >>"$OUT/calls"
		case $1 in store) cat >"$OUT/kept";; lookup) cat "$OUT/kept";; clear) rm "$OUT/kept";; esac`)
	holds(t, login().KeptIn, "keyring")
	file, _ := os.ReadFile(s.config().KeysFile())
	lacks(t, string(file)+left("calls"), key)
	for _, test := range []struct{ inEnv, lookups string }{{key, "1"}, {"", "2"}} { // login read it back once
		s.env["BOX_KEY"] = test.inEnv
		c := newTalk(t, s.open("box/m"))
		c.step()
		c.step()
		if got := fmt.Sprint(strings.Count(left("calls"), "lookup")); got != test.lookups {
			t.Errorf("it was asked %s times, want %s", got, test.lookups)
		}
	}
	_, err := s.set().Logout(t.Context(), "box")
	if err != nil || left("kept") != "" {
		t.Errorf("the keyring still has %q: %v", left("kept"), err)
	}
}

func TestTheChosenModelIsRemembered(t *testing.T) {
	s := newSite(t, done)
	must(t, s.set().Remember("ollama/m"))
	if got := s.open("").Info().Name; got != "ollama/m" {
		t.Errorf("chose %s", got)
	}
	s.env["OLLAMA_HOST"] = nobodyAt()
	s.refuses("", "ollama serve", "last chose", "--model")
}

func TestAKeptKeyGoesOnlyToTheHostOfItsLogin(t *testing.T) {
	s := bare(t)
	s.pages["/v1/models"] = `{"data":[{"id":"m"}]}`
	s.env["ANTHROPIC_BASE_URL"] = s.url
	_, err := s.set().Login(t.Context(), models.Credential{Provider: "anthropic", Key: "export ANTHROPIC_API_KEY=“" + key + "”\n"})
	must(t, err)
	for address, want := range map[string]string{s.url: key, strings.Replace(s.url, "127.0.0.1", "localhost", 1): ""} {
		s.env["ANTHROPIC_BASE_URL"] = address
		newTalk(t, s.open("anthropic/m")).step()
		if got := s.request(-1).header.Get("X-Api-Key"); got != want {
			t.Errorf("%s got the key %q", address, got)
		}
	}
	delete(s.env, "ANTHROPIC_BASE_URL")
	s.refuses("anthropic", "kept for 127.0.0.1", "ANTHROPIC_BASE_URL")
}

func TestAQuotedKeyIsSentAndMaskedWithoutItsQuotes(t *testing.T) {
	for _, name := range []string{"openai/m", "box/m"} {
		s := bare(t)
		s.answers = []answer{refuses(400, "x", "bad "+key)}
		s.withKeyCommand(`echo '"` + key + `"'`)
		if name == "openai/m" {
			s.env["OPENAI_BASE_URL"], s.env["OPENAI_API_KEY"] = s.url+"/v1", `"`+key+"\"\r"
		}
		lacks(t, newTalk(t, s.open(name)).fails(permanent, "bad").Message, key)
		if got := s.request(-1).key(); got != key {
			t.Errorf("%s got the key %q", name, got)
		}
	}
}

func TestCredentialsInABaseURLAreMasked(t *testing.T) {
	const password, inQuery = "pass0123456789xyz", "query0123456789abc"
	s := newSite(t, refuses(400, "x", "bad "+password+" "+inQuery))
	s.configure(fmt.Sprintf("[providers.box]\nbase-url = \"%s/v1?key=%s\"", strings.Replace(s.url, "//", "//me:"+password+"@", 1), inQuery))
	lacks(t, newTalk(t, s.open("box/m")).fails(permanent, "bad").Message, password, inQuery)
}
