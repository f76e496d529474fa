package oauth

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
)

// NeededError completes "the server ..." for one that waits for a login.
type NeededError string

func (e NeededError) Error() string { return string(e) }

func (a *Account) needed(reason string) NeededError {
	return NeededError(fmt.Sprintf("%s run `kamaji mcp login %s`", reason, rule.Line(a.server.Name)))
}

const reasonNoLogin = `needs a login (HTTP 401); put a token in its "headers", or`

// refusal is a server's latest demand for a login. It is kept in a file for `mcp status` and `mcp login`, and holds no secret.
type refusal struct {
	Reason     string   `json:"reason"`
	Challenges []string `json:"challenges,omitempty"` // the WWW-Authenticate headers
	Lacks      []string `json:"lacks,omitempty"`      // the scopes that a valid token did not have
}

func refusalIn(response *http.Response, hadToken bool) (r refusal, found bool) {
	r = refusal{Reason: reasonNoLogin, Challenges: response.Header.Values("WWW-Authenticate")}
	if hadToken {
		r.Reason = "no longer accepts its login (HTTP 401);"
	}
	if response.StatusCode != http.StatusForbidden {
		return r, response.StatusCode == http.StatusUnauthorized
	}
	challenges, _ := oauthex.ParseWWWAuthenticate(r.Challenges) // an unreadable one asks for no scope
	for _, challenge := range challenges {
		if challenge.Params["error"] == "insufficient_scope" {
			r.Lacks = append(r.Lacks, strings.Fields(challenge.Params["scope"])...)
		}
	}
	r.Reason = fmt.Sprintf("needs a login with the scope %q (HTTP 403);", text.OneLine(strings.Join(r.Lacks, " "), 200))
	return r, len(r.Lacks) > 0
}

func (a *Account) lastRefusal() (r refusal) {
	content, _ := os.ReadFile(a.path(".json"))
	_ = json.Unmarshal(content, &r) // without it, a login asks the server afresh
	return r
}

// note keeps the scopes that earlier refusals asked for, until a login has them.
func (a *Account) note(r refusal) {
	r.Lacks = union(a.lastRefusal().Lacks, r.Lacks)
	if content, err := json.Marshal(r); err == nil {
		_ = atomicfile.WriteCache(a.path(".json"), content) // the error that the caller gets says the same
	}
}

// accepted forgets a refusal of a token that works after all.
func (a *Account) accepted() {
	if last := a.lastRefusal(); last.Reason != "" && len(last.Lacks) == 0 {
		_ = os.Remove(a.path(".json"))
	}
}

// Problem says why the server waits for a login, or is empty. It asks no server and no keyring.
func (a *Account) Problem() string {
	if last := a.lastRefusal(); last.Reason != "" {
		return "it " + a.needed(last.Reason).Error()
	}
	return ""
}

// Probe is [Account.Send] with no token, which records how the server asks for one.
func (a *Account) Probe(request *http.Request, optional bool) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil || optional {
		return response, err
	}
	refused, isRefusal := refusalIn(response, false)
	if !isRefusal {
		return response, nil
	}
	_ = response.Body.Close()
	a.note(refused)
	return nil, a.needed(refused.Reason)
}

func union(lists ...[]string) (all []string) {
	for _, item := range slices.Concat(lists...) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}
