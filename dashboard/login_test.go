package dashboard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/providers"
)

func TestANewUserGetsAFirstAnswerWithoutLeaving(t *testing.T) {
	const key = "sk-pasted-0123456789"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+key:
			http.Error(w, "Incorrect API key", http.StatusUnauthorized)
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"data":[{"id":"big"}]}`)
		default:
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"I am here."},"finish_reason":"stop"}]}`+"\n\n")
		}
	}))
	defer server.Close()
	site := kamajitest.NewSite(t)
	site.Env["OLLAMA_HOST"], site.Env["PATH"] = server.URL, t.TempDir()
	site.Put(filepath.Join(site.Home, "config.toml"), fmt.Sprintf("[providers.box]\nbase-url = %q\nkey-env = \"BOX_KEY\"", server.URL))
	c, err := config.Load(site.Workspace, func(name string) string { return site.Env[name] }, nil)
	kamajitest.Must(t, err)
	set := providers.New(c, nil)
	r := newRig(site, set.Open)
	r.Logins = set
	r.start(Options{}).see("/login")

	r.send("Are you there?")
	r.see("Choose a provider", "anthropic", "needs no key")
	r.press("Enter")
	r.see("Log in to box")
	r.write("sk-wrong")
	r.press("Enter")
	r.see("401 Unauthorized")
	r.paste(key + "\n")
	r.see(strings.Repeat("•", len(key)))
	r.press("Enter")
	r.see("box accepted the key")
	r.press("Enter")
	r.see("box/big, which is remembered")
	r.press("Enter") // the message is still in the composer
	r.see("I am here.")

	if model, err := providers.New(c, nil).Open(t.Context(), ""); err != nil || model.Info().Name != "box/big" {
		t.Errorf("the next start gives %v", err)
	}
	r.idle(1)
	r.send("/logout")
	r.see("Remove a key", "▶ box")
	r.press("Enter")
	r.see("The key of box is removed")
}
