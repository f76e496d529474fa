package agents_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
)

type tree = map[string]string

func zipOf(t *testing.T, files tree) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		file, err := archive.Create(name)
		must(t, err)
		fmt.Fprint(file, content)
	}
	must(t, archive.Close())
	return packed.String()
}

func tarballOf(t *testing.T, files tree) string {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for name, content := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		fmt.Fprint(archive, content)
	}
	must(t, archive.Close())
	must(t, compressor.Close())
	return packed.String()
}

// registries are the pages of four registries, each with one package, by host and path.
func registries(t *testing.T) tree {
	const wheel = "greet-1.0-py3-none-any.whl"
	crate := tarballOf(t, tree{
		"greet-1.0.0/Cargo.toml": "[package]\nname = 'greet'\nversion = '1.0.0'\n", "greet-1.0.0/src/lib.rs": "pub const N: u8 = 42;\n",
	})
	return tree{
		"pypi.test/simple/greet/": `<!DOCTYPE html><a href="/` + wheel + `">` + wheel + `</a>`,
		"pypi.test/" + wheel: zipOf(t, tree{
			"greet.py": "N = 42\n", "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
			"greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "greet-1.0.dist-info/RECORD": "",
		}),
		"npm.test/greet": `{"name": "greet", "dist-tags": {"latest": "1.0.0"},
			"versions": {"1.0.0": {"name": "greet", "version": "1.0.0", "dist": {"tarball": "https://npm.test/greet.tgz"}}}}`,
		"npm.test/greet.tgz": tarballOf(t,
			tree{"package/package.json": `{"name": "greet", "version": "1.0.0"}`, "package/index.js": "exports.N = 42"}),

		"go.test/lib.test/greet/@v/list":        "v1.0.0\n",
		"go.test/lib.test/greet/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"go.test/lib.test/greet/@v/v1.0.0.mod":  "module lib.test/greet\n",
		"go.test/lib.test/greet/@v/v1.0.0.zip": zipOf(t, tree{
			"lib.test/greet@v1.0.0/go.mod": "module lib.test/greet\n", "lib.test/greet@v1.0.0/greet.go": "package greet\nconst N = 42\n",
		}),

		"crates.test/config.json": `{"dl": "https://crates.test/dl"}`,
		"crates.test/gr/ee/greet": fmt.Sprintf(
			`{"name":"greet","vers":"1.0.0","deps":[],"cksum":"%x","features":{},"yanked":false}`, sha256.Sum256([]byte(crate))),
		"crates.test/dl/greet/1.0.0/download": crate,
	}
}

// serveRegistries returns a proxy that leads every host to the registries, and their certificate.
func serveRegistries(t *testing.T) (proxy, certificate string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "registries"}, NotAfter: time.Now().Add(time.Hour),
		NotBefore: time.Now().Add(-time.Hour),
		DNSNames:  []string{"pypi.test", "npm.test", "go.test", "crates.test"}, IsCA: true, BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	pages := registries(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, found := pages[r.Host+r.URL.Path]; found {
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	tunnels := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		if near, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer near.Close()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		}
	}))
	t.Cleanup(tunnels.Close)
	return tunnels.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

// The home folder is new, so no cache exists yet, and the registries are named in it as
// a user would name a mirror.
func TestInstallingAPackageInTheSandbox(t *testing.T) {
	if os.Getenv("KAMAJI_TEST_TOOLCHAINS") == "" {
		t.Skip("set KAMAJI_TEST_TOOLCHAINS=1, with python3, npm, go and cargo on the PATH")
	}
	proxy, certificate := serveRegistries(t)
	for _, c := range []struct {
		host, install, test string
		home, project       tree
	}{{
		host: "pypi.test", install: "python3 -m venv .venv && .venv/bin/pip install greet", test: ".venv/bin/python -m unittest",
		home: tree{".config/pip/pip.conf": "[global]\nindex-url = https://pypi.test/simple\ndisable-pip-version-check = true\n"},
		project: tree{
			"test_a.py": "import greet, unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(greet.N, 42)\n",
		},
	}, {
		host: "npm.test", install: "npm install greet", test: "npm test",
		home: tree{".npmrc": "registry=https://npm.test/\n//npm.test/:_authToken=npm_0123456789abcdef\n"},
		project: tree{
			"package.json": `{"scripts": {"test": "node --test"}}`, "a.test.js": "require('assert').equal(require('greet').N, 42)",
		},
	}, {
		host: "go.test", install: "go get lib.test/greet", test: "go test ./...",
		home: tree{".config/go/env": "GOPROXY=https://go.test\nGOSUMDB=off\nGOFLAGS=-modcacherw\n"},
		project: tree{
			"go.mod": "module a\n\ngo 1.22\n",
			"a_test.go": "package a\nimport (\"testing\"; " +
				"\"lib.test/greet\")\nfunc TestN(t *testing.T) { if greet.N != 42 { t.Fail() } }\n",
		},
	}, {
		host: "crates.test", install: "cargo add greet && cargo fetch", test: "cargo test",
		home: tree{
			".cargo/config.toml": "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+https://crates.test/'\n",
		},
		project: tree{"Cargo.toml": "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n",
			"src/lib.rs": "#[test] fn n() { assert_eq!(greet::N, 42) }\n"},
	}} {
		t.Run(c.host, func(t *testing.T) {
			site := kamajitest.NewSite(t)
			site.Flags = map[string][]string{"profile": {"dev"}, "check": {c.test}}
			site.Env["HTTPS_PROXY"], site.Env["RUSTUP_HOME"] = proxy,
				cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
			for _, name := range strings.Fields("SSL_CERT_FILE PIP_CERT npm_config_cafile CARGO_HTTP_CAINFO") {
				site.Env[name] = site.Path("ca.crt")
			}
			site.Put("ca.crt", certificate)
			for name, content := range c.home {
				site.Put(filepath.Join(site.Env["HOME"], name), content)
			}
			for name, content := range c.project {
				site.Put(name, content)
			}
			services := (&recordingModel{script: steps(shell(c.install), say("installed"))}).services()

			// With nobody to ask, it fails and names the rule.
			k := site.Start(services)
			_, recorded := finish(k, k.Request("go"), events.ReasonDone)
			refused := results(recorded, "shell_execute")[0]
			kamajitest.Expect(t, refused, events.StatusError, "net("+c.host+")")
			t.Logf("refused after %d ms", refused.DurationMS)

			services.Attended = true
			k = site.Start(services)
			request := checked(k, "go")
			wait := inBackground(context.Background(), k, request)
			answerNext(k, request.Session, protocol.Answer{Decision: events.AllowSession})
			kamajitest.Eventually(t, "the installation", func() bool {
				return len(results(k.Events(request.Session), "shell_execute")) > 0
			})
			kamajitest.Expect(t, results(k.Events(request.Session), "shell_execute")[0], events.StatusOK)
			recorded = wait(events.ReasonDone)
			equal(t, "the questions", len(kamajitest.Of[events.PermissionRequested](recorded)), 1)
		})
	}
}
