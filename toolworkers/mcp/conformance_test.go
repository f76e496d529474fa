package mcp_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/mcp"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

// knownFailures has the scenarios that docs/tested.md explains.
var knownFailures = []string{
	"auth/2025-03-26-oauth-metadata-backcompat", "auth/client-credentials-jwt", "auth/cross-app-access-complete-flow",
}

func TestConformance(t *testing.T) {
	suite := mcptest.Reference(t, "conformance")
	listing, err := exec.Command(suite, "list", "--client").Output()
	kt.Must(t, err)
	self, err := os.Executable()
	kt.Must(t, err)
	scenarios := strings.Split(string(listing), "\n  - ")[1:]
	if len(scenarios) == 0 {
		t.Fatalf("there is no scenario in %s", listing)
	}
	for _, line := range scenarios {
		scenario := strings.Fields(line)[0]
		t.Run(scenario, func(t *testing.T) {
			run := exec.Command(suite, "client", "--scenario", scenario, "--command", self+" -test.run=TestAsTheConformanceSuitesClient")
			run.Dir, run.Env = t.TempDir(), append(os.Environ(), mcptest.OnLoopback(t))
			output, err := run.CombinedOutput()
			switch known := slices.Contains(knownFailures, scenario); {
			case err != nil && known:
				t.Skip("it fails, as docs/tested.md says")
			case err != nil:
				t.Errorf("%v\n%s", err, output)
			case known:
				t.Error("it passes now; take it out of knownFailures and docs/tested.md")
			}
		})
	}
}

// TestAsTheConformanceSuitesClient does what a user would: it calls each tool, and logs in when told to. The suite judges the requests.
func TestAsTheConformanceSuitesClient(t *testing.T) {
	scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO")
	if scenario == "" {
		t.Skip("TestConformance has the suite run this")
	}
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) // most scenarios have none
	entry := mcpconfig.Entry{URL: flag.Arg(0), OAuth: mcpconfig.OAuth{ClientID: given.ID, ClientSecret: given.Secret}}
	switch scenario {
	case "auth/basic-cimd":
		entry.OAuth.ClientMetadataURL = "https://conformance-test.local/client-metadata.json" // the suite never fetches it
	case "auth/client-credentials-basic":
		entry.OAuth.Grant = mcpconfig.ClientCredentials
	}
	k := siteWith(t, entries{"s": entry}).Start(app.Services{Attended: true})
	const maxLogins = 2
	for attempt := 0; ; attempt++ {
		output := callEachTool(k)
		t.Log(output)
		if attempt == maxLogins || !strings.Contains(output, "kamaji mcp login s") {
			return
		}
		_, err := logins(k).Login(t.Context(), "s", mcp.LoginOptions{Open: browse})
		t.Log("login:", err)
	}
}

func callEachTool(k *kt.Kamaji) (output string) {
	if _, err := k.CheckServer(k.T.Context(), "s"); err != nil {
		return err.Error()
	}
	tools, err := k.Tools(k.T.Context(), client.ToolQuery{})
	kt.Must(k.T, err)
	for _, tool := range tools {
		if tool.Name == "mcp__s__add_numbers" {
			output += k.Tool(tool.Name, `{"a":5,"b":3}`).Output
		} else if strings.HasPrefix(tool.Name, "mcp__s__") {
			result, _ := callAnswering(k, tool.Name, func(question client.Question) string {
				if strings.Contains(question.Input.Question, "Type `-`") {
					return "-"
				}
				return "yes"
			})
			output += result.Output
		}
	}
	return output
}
