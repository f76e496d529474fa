package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// chatWith gives the user a provider, box, that has no list of models, and answers each request's body with a delta.
func (u user) chatWith(settings string, answer func(body string) string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Header.Get("Authorization") != "Bearer "+listingKey:
			http.Error(w, "a wrong key", http.StatusUnauthorized)
		case r.Method == http.MethodGet:
			http.NotFound(w, r)
		default:
			fmt.Fprintf(w, `data: {"choices":[{"delta":%s,"finish_reason":"stop"}]}`+"\n\n", answer(string(body)))
		}
	}))
	u.T.Cleanup(server.Close)
	u.Put(filepath.Join(u.Home, "config.toml"), fmt.Sprintf("[providers.box]\nbase-url = %q\nmodel = \"m\"\n%s\n", server.URL, settings))
}

func (u user) logIn(key string) *process {
	p := u.command("login", "box")
	p.Stdin = strings.NewReader(key + "\n")
	must(u.T, p.Start())
	return p
}

func callDelta(tool, arguments string) string {
	return fmt.Sprintf(`{"tool_calls":[{"id":"c","function":{"name":%q,"arguments":%q}}]}`, tool, arguments)
}

func TestAKeyFromLoginOrACommandStaysSecret(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", `key-command = "cat $HOME/token"`} {
		u := newUser(t)
		u.Put(filepath.Join(u.Env["HOME"], "token"), listingKey)
		u.chatWith(settings, func(body string) string {
			if strings.Contains(body, listingKey) {
				t.Errorf("the model was sent the key: %s", body)
			}
			if strings.Contains(body, "[masked:BOX_KEY]") {
				return `{"content":"It is masked."}`
			}
			return callDelta("shell_execute", `{"command":"cat $HOME/token"}`)
		})
		if settings == "" {
			u.expect(u.logIn("sk-wrong-0123456789"), exitFailed, "401", "not kept")
			u.expect(u.logIn(listingKey), 0, "keys.json", "could not be checked")
			u.expect(u.start("tool", "file_read", fmt.Sprintf(`{"path":%q}`, filepath.Join(u.Home, "keys.json")),
				"--profile", "dev", "--allow", "read(/**)"), exitFailed, "may hold secrets")
		}
		u.expect(u.start("run", "--profile", "unrestricted", "--max-steps", "2", "go"), 0, "It is masked.")
		if exported := u.do("export", "last"); strings.Contains(exported, listingKey) {
			t.Errorf("the ledger has the key: %s", exported)
		}
	}
}

func TestLoginTakesNoKeyAsAnArgument(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, args := range [][]string{{"login", "openai", listingKey}, {"login", listingKey}, {"logout", listingKey}, {"login"}} {
		if p := u.expect(u.start(args...), exitUsage, "provider"); strings.Contains(p.err.String(), listingKey) {
			t.Errorf("%q repeats the key: %s", args, p.err.String())
		}
	}
	u.expect(u.start("logout", "openai"), 0, "No key was kept")
}

func TestDoctorLive(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Env["PATH"], u.Env["BOX_KEY"] = t.TempDir(), listingKey
	must(t, os.WriteFile(filepath.Join(u.Env["PATH"], "git"), []byte("#!/bin/sh\necho git version 2.25.1\n"), 0o755))
	answers := func(first, second string) {
		u.chatWith(`key-env = "BOX_KEY"`, func(body string) string {
			return map[bool]string{false: first, true: second}[strings.Contains(body, "lantern")]
		})
	}
	read := callDelta("file_read", `{"path":"word.txt"}`)
	answers(read, `{"content":"Lantern."}`)
	u.expect(u.start("doctor"), 0, "warning  box", "doctor --live", "2.25.1 is too old")
	u.expect(u.start("doctor", "--live"), 0, "ok       live", "ok       box")
	answers(`{"content":"I have no tools."}`, "")
	u.expect(u.start("doctor", "--live"), exitFailed, "called no tool", "text-calls")
	answers(read, read)
	u.expect(u.start("doctor", "--live"), exitFailed, "does not use the result")
	u.Env["BOX_KEY"] = "sk-wrong-0123456789"
	u.expect(u.start("doctor", "--live"), exitFailed, "failed   live", "check the key in BOX_KEY")
}
