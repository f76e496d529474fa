package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

const listingKey = "sk-listing-0123456789"

// listModels gives the user a provider, box, that lists two models for the right key.
func (u user) listModels() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "Bearer "+listingKey {
			http.Error(w, "a wrong key: "+given, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data":[{"id":"big","max_model_len":64000},{"id":"small\u001b[31m"}]}`)
	}))
	u.T.Cleanup(server.Close)
	u.Env["BOX_KEY"] = listingKey
	u.Put(filepath.Join(u.Home, "config.toml"), fmt.Sprintf(
		"[providers.box]\nbase-url = %q\nkey-env = \"BOX_KEY\"\n[prices.\"box/big\"]\ninput = 0.5\noutput = 2\n", server.URL))
}

func squeezed(output string) string { return strings.Join(strings.Fields(output), " ") }

func TestModelsAsksTheProviders(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.expect(u.start("models"), exitUsage, "ANTHROPIC_API_KEY", "kamaji demo")
	u.listModels()
	if got := squeezed(u.do("models")); !strings.HasSuffix(got, "box/big 64000 0.5 2 box/small unknown unknown unknown") {
		t.Errorf("got %s", got)
	}
	if got := u.do("models", "SMALL", "--json"); strings.TrimSpace(got) != `{"name":"box/small","input_price":null,"output_price":null}` {
		t.Errorf("got %s", got)
	}
	u.expect(u.start("models", "huge"), exitFailed, `"huge"`)
}

func TestConfigShowsSourcesAndNoSecret(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	file := filepath.Join(u.Home, "config.toml")
	u.Put(file, "max-steps = 7\n[providers.box]\nbase-url = \"http://me:hunter2@localhost/v1?k=hunter2\"\nkey-env "+
		"= \"sk-hunter2\"\nimages = false\nkey-command = \"token hunter2\"\nheaders = {X-Gate = \"hunter2\"}\n")
	u.Env["KAMAJI_MODEL"] = "box/big"
	got := squeezed(u.do("config", "--effort", "high"))
	for _, row := range []string{
		"model box/big KAMAJI_MODEL", "effort high --effort", "max-steps 7 " + file, "max-cost 200 default", "providers.box.images false",
	} {
		if !strings.Contains(got, row) {
			t.Errorf("no %q in %s", row, got)
		}
	}
	if asJSON := u.do("config", "--json"); strings.Contains(got+asJSON, "hunter2") ||
		!strings.Contains(asJSON, `{"name":"allow","value":[],"sources":["default"]}`) {
		t.Errorf("got %s\n%s", got, asJSON)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Env["PATH"] = t.TempDir()
	u.expect(u.start("doctor"), exitFailed, "failed   model", "kamaji demo", "warning  git", "https://git-scm.com")
	u.listModels()
	u.expect(u.start("doctor"), 0, "ok       ledger", "box/big, with a window of 64000", "models: 2")
	u.expect(u.start("doctor", "--model", "box/absent", "--json"), 0, `"check":"price","status":"ok"`, "does not list box/absent")

	u.Env["BOX_KEY"] = "sk-wrong-0123456789"
	u.expect(u.start("doctor", "--model", "box/big"), exitFailed, "failed   box", "Bearer [masked:BOX_KEY]; check the key in BOX_KEY")
}

func TestDoctorGoesOnPastWhatIsBroken(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Env["PATH"] = t.TempDir()
	u.Put(filepath.Join(u.Home, "config.toml"), "model = oops\n")
	u.expect(u.start("doctor"), exitFailed, "failed   config", "config.toml:1", "ok       ledger", "ok       shell")

	u.Put(filepath.Join(u.Home, "config.toml"), "profile = \"lax\"\n")
	u.Put(".kamaji/config.toml", "max-steps = 1\n")
	u.expect(u.start("doctor"), exitFailed, "lax", "ok       shell")
	u.Put(filepath.Join(u.Home, "config.toml"), "")
	u.expect(u.start("doctor"), exitFailed, "warning  trust", "kamaji trust", "ok       permissions")

	u.Env["KAMAJI_HOME"] = t.TempDir()
	u.Put(filepath.Join(u.Env["KAMAJI_HOME"], "bus"), "a file in the way")
	u.expect(u.start("doctor"), exitFailed, "ok       config", "failed   ledger", "ok       shell")

	u.Env["KAMAJI_HOME"] = filepath.Join(u.Env["KAMAJI_HOME"], "bus", "home")
	u.expect(u.start("doctor"), exitFailed, "failed   state", "KAMAJI_HOME", "ok       shell")
}
