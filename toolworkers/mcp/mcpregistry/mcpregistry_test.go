package mcpregistry

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func registryAt(t *testing.T, handler http.HandlerFunc) (Registry, *httptest.Server) {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	registry, err := New(func(string) string { return site.URL + "/" })
	if err != nil {
		t.Fatal(err)
	}
	return registry, site
}

// fakeRegistry has pages of two, and searches names as the public registry does.
func fakeRegistry(t *testing.T, names ...string) Registry {
	listing := func(name, version string) json.RawMessage {
		status := map[bool]string{true: "deleted", false: "active"}[strings.HasSuffix(name, "gone")]
		return fmt.Appendf(nil,
			`{"server":{"name":%q,"version":%q,"description":"Made `+
				`by %s."},"_meta":{"io.modelcontextprotocol.registry/official":{"status":%q}}}`,
			name, version, name[len(name)-1:], status)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/v0.1/servers", func(w http.ResponseWriter, r *http.Request) {
		page := []json.RawMessage{[]byte(`{"server":7}`)}
		at, _ := strconv.Atoi(r.FormValue("cursor"))
		for ; at < len(names) && len(page) < 3; at++ {
			if strings.Contains(names[at], r.FormValue("search")) {
				page = append(page, listing(names[at], "1.0.0"))
			}
		}
		next := map[bool]string{true: strconv.Itoa(at)}[at < len(names)]
		_ = json.NewEncoder(w).Encode(map[string]any{"servers": page, "metadata": map[string]string{"nextCursor": next}})
	})
	routes.HandleFunc("/v0.1/servers/{name}/versions/{version}", func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(names, r.PathValue("name")) {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(listing(r.PathValue("name"), r.PathValue("version")))
	})
	registry, _ := registryAt(t, routes.ServeHTTP)
	return registry
}

func TestBrowse(t *testing.T) {
	registry := fakeRegistry(t, "a/tea1", "a/tea-gone", "io.github.b/tea2", "c/jira1", "c/jira2", "io.github.github/github3", "d/tea3")
	for _, c := range []struct {
		category, words string
		count           int
		want            string
	}{
		{"", "TEA", 9, "a/tea1 io.github.b/tea2 d/tea3"},
		{"", "tea made 3", 9, "d/tea3"},
		{"", "", 4, "io.github.github/github3 c/jira1 a/tea1 c/jira2"},
		{"Development", "", 9, "io.github.github/github3 c/jira1 c/jira2"},
		{"dev", "jira", 1, "c/jira1"},
		{"AI & ML", "", 9, ""},
	} {
		found, err := registry.Browse(t.Context(), c.category, []string{c.words}, c.count)
		var names []string
		for _, server := range found {
			names = append(names, server.Name)
		}
		if got := strings.Join(names, " "); err != nil || got != c.want {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestFind(t *testing.T) {
	registry := fakeRegistry(t, "com.a/tea-mcp-server", "com.a/cup", "com.b/cup", "com.a/gone")
	for name, want := range map[string]string{
		"tea": "com.a/tea-mcp-server 2.0", "com.b/cup": "com.b/cup 2.0", "cup": "com.a/cup\n  com.b/cup",
		"te": "no server named", "com.a/gone": "no version", "com.a/none": "no version",
	} {
		server, err := registry.Find(t.Context(), name, "2.0")
		if got := fmt.Sprint(server.Name+" "+server.Version, err); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

func TestARegistryThatIsDown(t *testing.T) {
	down, site := registryAt(t, nil)
	site.Close()
	busy, _ := registryAt(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	portal, _ := registryAt(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	for want, registry := range map[string]Registry{"cannot be reached": down, "502": busy, "cannot be read": portal} {
		if _, err := registry.Browse(t.Context(), "", nil, 1); err == nil ||
			!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), addressVariable) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestEntry(t *testing.T) {
	given := map[string]string{"KEY": "${MY_KEY}", "folder": "/srv", "token": "t", "region": "eu", "stdio": noValue}
	for published, want := range map[string]string{
		`"packages":[{"registryType":"npm","identifier":"@a/b","runtimeHint":"sh",
			"runtimeArguments":[{"type":"positional","value":"-y"}],"packageArguments":[
			{"type":"named","name":"mode","default":"fast"},{"type":"named","name":"--unset"},
			{"type":"named","name":"--stdio","isRequired":true},
			{"type":"named","name":"--quiet","format":"boolean","default":"true"},
			{"type":"positional","valueHint":"folder"}]}]`: `{"command":"npx",` +
			`"args":["-y","@a/b@1.0.0","--mode","fast","--stdio","--quiet","/srv"]}`,
		`"packages":[{"registryType":"mcpb"},{"registryType":"pypi","identifier":"b","version":"2.1",` +
			`"environmentVariables":[{"name":"KEY"},{"name":"OTHER"}]}]`: `{"command":"uvx","args":["b@2.1"],"env":{"KEY":"${MY_KEY}"}}`,
		`"packages":[{"registryType":"oci","identifier":"h:5000/b","environmentVariables":[{"name":"KEY"}],"runtimeArguments":[
			{"type":"named","name":"-v","value":"{folder}:/data","variables":{"folder":{}}}]}]`: `"args":["run",` +
			`"-i","--rm","-v","/srv:/data","-e","KEY","h:5000/b:1.0.0"]`,
		`"packages":[{"registryType":"oci","identifier":"ghcr.io/a/b:2.0","environmentVariables":[{"name":"KEY"}],"runtimeArguments":[
			{"type":"positional","value":"run"},{"type":"named","name":"-i","value":"true"},{"type":"named","name":"--rm"},
			{"type":"named","name":"-e","value":"T={token}","variables":{"token":{}}},
			{"type":"positional","value":"ghcr.io/a/b"},{"type":"positional","value":"stdio"}]}]`: `"args":["run",` +
			`"-i","--rm","-e","T=t","-e","KEY","ghcr.io/a/b:2.0","stdio"]`,
		`"packages":[{"registryType":"oci","identifier":"b","registryBaseUrl":"https://r.test:5000/","runtimeArguments":[
			{"type":"named","name":"--name","value":"b"},
			{"type":"positional","value":"b:latest"}]}]`: `"--name","b","r.test:5000/b:1.0.0"]`,
		`"packages":[{"registryType":"npm","identifier":"@a/b","registryBaseUrl":"https://r.test",
			"runtimeArguments":[{"type":"positional","value":"@a/b@latest"}]}]`: `["-y",` +
			`"--registry=https://r.test","--@a:registry=https://r.test","@a/b@1.0.0"]`,
		`"packages":[{"registryType":"npm","identifier":"b","registryBaseUrl":"https://registry.npmjs.org"}]`: `["-y","b@1.0.0"]`,
		`"packages":[{"registryType":"npm","identifier":"b","registryBaseUrl":"--call=x"}]`:                   "not the address",
		`"packages":[{"registryType":"pypi","identifier":"b","registryBaseUrl":"https://r.test","runtimeArguments":[
			{"type":"named","name":"--from","value":"b[mcp]"},{"type":"positional","value":"b-mcp"}]}]`: `["--default-index",` +
			`"https://r.test/simple","--from","b[mcp]==1.0.0","b-mcp"]`,
		`"packages":[{"registryType":"pypi","identifier":"b","runtimeArguments":[{"type":"named","name":"--from","value":"b"}],
			"packageArguments":[{"type":"named","name":"--stdio","isRequired":true,"description":"Use stdio"},
			{"type":"named","name":"--safe","isRequired":true,"format":"boolean","description":"Be safe"}]}]`: `["--from",` +
			`"b==1.0.0","b","--stdio","--safe"]`,
		`"packages":[{"registryType":"oci","identifier":"b@sha256:ab"}]`: `"b@sha256:ab"]`,
		`"packages":[{"registryType":"nuget","identifier":"B"}]`:         `{"command":"dnx","args":["B@1.0.0","--yes","--"]}`,
		`"remotes":[{"type":"sse"},{"type":"streamable-http","url":"https://{region}.h","variables":{"region":{}},
			"headers":[{"name":"Authorization","value":"Bearer {token}"}]}]`: `{"type":"http",` +
			`"url":"https://eu.h","headers":{"Authorization":"Bearer t"}}`,
		`"packages":[{"registryType":"oci","identifier":"b:latest"}]`:                                 "not an exact release",
		`"packages":[{"registryType":"npm","identifier":"b","version":"^1.0"}]`:                       "not an exact release",
		`"packages":[{"registryType":"npm","identifier":"--call=x"}]`:                                 "not the name",
		`"packages":[{"registryType":"npm","identifier":"b","transport":{"type":"sse"}}]`:             "kamaji mcp add",
		`"remotes":[{"type":"sse","url":"https://h","headers":[{"name":"X","default":"${SECRET}"}]}]`: "your variable SECRET",
	} {
		var server Server
		if err := json.Unmarshal([]byte(`{"version":"1.0.0",`+published+`}`), &server); err != nil {
			t.Fatal(err)
		}
		entry, err := server.Entry(false, func(setting Setting) string { return given[setting.Name] })
		got, _ := json.Marshal(entry)
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s\n gave %s\n want %s", published, got, want)
		}
	}
}
