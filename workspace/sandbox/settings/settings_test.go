package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCredentialsGoAndSettingsStay(t *testing.T) {
	for name, c := range map[string]struct{ content, kept string }{
		".npmrc": {
			"\ufeff@auth:registry=https://r.test/\r\n//r.test/:_authToken=SECRET\r\n_auth = SECRET\r\n; " +
				"old: SECRET\r\nhttps-proxy=http://SECRET\r\n", "@auth:registry=https://r.test/",
		},
		".yarnrc.yml": {
			"npmRegistries:\n  \"https://r.test\":\n    npmAuthToken: >\n      SECRET\nnodeLinker: pnp\n", "nodeLinker: pnp",
		},
		".yarnrc": {
			"npmScopes:\n  auth0:\n    npmRegistryServer: https://r.test/SECRETabc123defGHI456/npm/\n  b: {npmAuthToken: SECRET}\n",
			"auth0:\n    npmRegistryServer: https://r.test/npm/",
		},
		".nvm/versions/node/v20/etc/npmrc": {"_authToken=SECRET\nregistry=https://r.test:8443/@a/\n", "https://r.test:8443/@a/"},
		"miniconda3/.condarc":              {"channels: [https://u:a/SECRET@r.test/main]\n", "https://r.test/main"},
		".mise.toml": {
			"[tools]\n1password-cli = '2'\n[env]\nHOOK = 'https://r.test/T0/SECRETabc123defGHI456'\n", "1password-cli",
		},
		".config/pip/pip.conf": {
			"[global]\nextra-index-url =\n  https://SECRET@r.test/simple\n  https://r.test/x?token=SECRET\n", "https://r.test/simple",
		},
		".condarc": {"channels:\n  - https://r.test/t/SECRET-0123/main\n", "https://r.test/main"},
		".cargo/config.toml": {
			"[registries.a]\nindex = 'sparse+https://u:SECRET@r.test/'\ntoken = 'SECRET'\n[env]\nAPI_KEY = {value = 'SECRET'}\n",
			"sparse+https://r.test/",
		},
		".config/uv/uv.toml": {"password = SECRET is not TOML\n", ""},
		".config/go/env":     {"GOPROXY=https://u:SECRET@r.test,direct\nGOAUTH=SECRET\n", "GOPROXY=https://r.test,direct"},
		".m2/settings.xml": {
			"<settings><servers><server><password>SECRET</password></server></servers>" +
				"<url>https://r.test</url><a.token>SECRET</a.token></settings>", "<url>https://r.test</url>",
		},
		".gradle/gradle.properties": {
			"signing.password=a\\\nSECRET\nflags=-Dpassword=SECRET\norg.gradle.caching=true\n", "org.gradle.caching=true",
		},
		".bundle/config": {"---\nBUNDLE_R__TEST: \"u:SECRET\"\nBUNDLE_PATH: vendor\n", "BUNDLE_PATH: vendor"},
		".gitconfig": {
			"[url \"https://SECRET@r.test/\"]\ninsteadOf = r:\n[credential]\nhelper = !echo SECRET\n[user]\nname = A # SECRET\n",
			`name = "A"`,
		},
	} {
		home := t.TempDir()
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		files, _ := Find(map[string]string{"HOME": home, "GIT_CONFIG_NOSYSTEM": "1"})
		if len(files) != 1 || !files[0].Changed {
			t.Fatalf("%s: found %+v", name, files)
		}
		if got := string(files[0].Content); strings.Contains(got, "SECRET") || !strings.Contains(got, c.kept) {
			t.Errorf("%s became:\n%s", name, got)
		}
	}
}
