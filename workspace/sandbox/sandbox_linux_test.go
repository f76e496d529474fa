package sandbox_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// The test binary doubles as a client and a server, so that the tests need no
// other program: ROLE=dial|serve BINARY NETWORK ADDRESS.
func TestMain(m *testing.M) {
	var err error
	switch os.Getenv("ROLE") {
	case "":
		os.Exit(m.Run())
	case "dial":
		var conn net.Conn
		if conn, err = net.Dial(os.Args[1], os.Args[2]); err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
	case "unshared":
		_, keyring := unix.KeyctlGetKeyringID(unix.KEY_SPEC_SESSION_KEYRING, true)
		_, vsock := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)
		fmt.Println(keyring, vsock)
	case "serve":
		var listener net.Listener
		if listener, err = net.Listen(os.Args[1], os.Args[2]); err == nil {
			fmt.Println("listening")
			greet(listener)
		}
	}
	if err != nil {
		fmt.Println(err)
	}
	os.Exit(1) // the race detector would linger over a 0
}

func greet(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		fmt.Fprint(conn, "greetings")
		_ = conn.Close()
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a scratch home, state folder and workspace, side by side.
type fixture struct {
	t      testing.TB
	root   string
	runner *process.Runner
	scope  process.Scope
}

func newFixture(t testing.TB, environ ...string) *fixture {
	if support := sandbox.Probe(); !support.Available {
		t.Skip("no sandbox here: " + support.Reason)
	}
	root, err := os.MkdirTemp("", "sandbox") // short enough for a socket's path
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	s := &fixture{t: t, root: root}
	s.put("state/ledger", "secret")
	s.put("home/.ssh/id", "secret")
	s.put("home/.netrc", "secret")
	s.put("outside/note", "public")
	s.put("work/.git/config", "config")
	s.put("work/.git/hooks/sample", "sample")
	s.scope = process.Scope{Workspace: s.path("work"), Session: "one", Confinement: events.Confinement{
		Sandbox: true,
		Unreadable: []string{
			"**/.env", "**/.env.*", "!**/.env.example", "**/*.pem", "private/**", s.path("home/.ssh"),
			s.path("home/.netrc"), s.path("state"),
		},
		Unwritable: []string{
			".git/config", ".git/hooks", ".git/commondir", ".git/modules/**/config", ".kamaji", ".mcp.json",
			"**/*.lock.json", s.path("state"),
		},
	}}
	s.restart(environ...)
	t.Cleanup(func() {
		s.runner.Close()
		_ = exec.Command("chmod", "-R", "u+rwx", root).Run()
		_ = os.RemoveAll(root)
	})
	return s
}

// restart stands for a new Kamaji process.
func (s *fixture) restart(environ ...string) {
	if s.runner != nil {
		s.runner.Close()
	}
	self, err := os.Executable()
	must(s.t, err)
	s.runner = process.Folders{State: s.path("state")}.NewRunner(append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.path("home"), "ROOT=" + s.root, "SELF=" + self, "SELF_FOLDER=" + filepath.Dir(self),
		"HTTP_PROXY=http://127.0.0.1:1", "GIT_CONFIG_NOSYSTEM=1",
	}, environ...))
}

func (s *fixture) path(name string) string { return filepath.Join(s.root, name) }

func (s *fixture) put(name, content string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o644))
}

// expectFile checks a file from outside. A missing file holds "".
func (s *fixture) expectFile(name, want string) {
	s.t.Helper()
	if got, _ := os.ReadFile(s.path(name)); string(got) != want {
		s.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (s *fixture) run(script string) (string, process.Exit) {
	s.t.Helper()
	var out bytes.Buffer
	exit, err := s.runner.Run(s.t.Context(), process.Command{Script: script, Stdout: &out, Scope: s.scope, Timeout: 5 * time.Minute})
	must(s.t, err)
	return out.String(), exit
}

func (s *fixture) works(script, want string) {
	s.t.Helper()
	if got, exit := s.run(script); exit.Code != 0 || got != want || len(exit.Quarantined) > 0 {
		s.t.Errorf("%s: got %q and %+v, want %q", script, got, exit, want)
	}
}

func (s *fixture) fails(scripts ...string) {
	s.t.Helper()
	for _, script := range scripts {
		if got, exit := s.run(script); exit.Code == 0 || exit.Code == 127 || strings.Contains(got, "secret") {
			s.t.Errorf("%s: got %q and code %d", script, got, exit.Code)
		}
	}
}

func (s *fixture) connects(network, address string) bool {
	got, _ := s.run(fmt.Sprintf(`ROLE=dial "$SELF" %s %s`, network, address))
	return got == "greetings"
}

func TestWritesStayInTheWorkspace(t *testing.T) {
	s := newFixture(t)
	s.works("mkdir -p a/b && echo in >a/b/f && mv a/b/f a/f && ln a/f g && cat g ../outside/note", "in\npublic")
	s.expectFile("work/g", "in\n")
	must(t, os.Symlink("../outside", s.path("work/door")))
	s.fails("echo x >../outside/note", "echo x >door/note", "touch ../outside/new", "rm ../outside/note", "chmod 600 ../outside/note",
		"touch ../outside/note", "ln ../outside/note linked", "mv ../work ../moved", "touch ~/.profile", "touch /dev/new")
	s.expectFile("outside/note", "public")
}

func TestSecretsAreHidden(t *testing.T) {
	s := newFixture(t)
	for _, name := range []string{".env", "a/b/.env.local", "tls/server.pem", "private/x/key", "odd \xff\n[*]/.env", "real-env"} {
		s.put("work/"+name, "secret")
	}
	s.put("work/.env.example", "example")
	s.put("work/node_modules/x/roots.pem", "roots")
	must(t, os.Symlink("../real-env", s.path("work/a/.env")))
	must(t, os.Symlink("/dev/null", s.path("work/tls/.env")))
	s.fails("cat .env", "cat a/b/.env.local", "cat tls/server.pem", "cat private/x/key", "ls private", "cat odd*/.env",
		"cat a/.env", "cat real-env",
		"chmod 644 .env", "mv .env e", "ln .env e", "echo x >.env", "rm a/.env", "mv a node_modules/a",
		"cat ../state/ledger", "cat ~/.ssh/id", "cat ~/.netrc", "touch ../state/new")
	s.works("cat .env.example node_modules/x/roots.pem; ls -A ../state; echo >/dev/null", "exampleroots")
	s.works(`grep -rs secret "$ROOT" || :`, "")
}

func TestSecretsThatAppearLaterAreHidden(t *testing.T) {
	s := newFixture(t)
	s.put("work/deep/er/readme", "")
	time.Sleep(100 * time.Millisecond) // until the folders' listings can be kept
	s.works(":", "")
	s.put("work/deep/er/.env", "secret")
	s.fails("cat deep/er/.env")
}

func TestAClosedFolderCannotHideASecretFromTheSearch(t *testing.T) {
	s := newFixture(t)
	s.put("work/sub/.env", "secret")
	t.Cleanup(func() { _, _ = os.Chmod(s.path("work/sub"), 0o755), os.Chmod(s.path("work/.git"), 0o755) })
	s.works("chmod 0 sub .git", "")
	s.fails("chmod 755 sub; cat sub/.env", "chmod 755 .git; echo x >.git/config")
}

func TestProtectedPathsAreReadOnly(t *testing.T) {
	s := newFixture(t)
	s.put("work/.git/modules/a/b/config", "config")
	s.put("work/lib/x.lock.json", "lock")
	s.put("work/conf/mcp.json", "servers")
	must(t, os.Symlink("conf/mcp.json", s.path("work/.mcp.json")))
	s.fails("echo x >.git/config", "echo x >c && mv c .git/config", "rm .git/config", "chmod 666 .git/config",
		"touch .git/hooks/pre-commit",
		"mv .git/hooks .git/old", "mv .git old", "echo x >.git/modules/a/b/config", "echo x >lib/x.lock.json",
		"echo x >conf/mcp.json", "rm .mcp.json", "mv conf old")
	s.works("cat .git/config && touch .git/index.lock && mv .git/index.lock .git/index", "config")
	// ln fails between mounts, as a rename does, where mv would copy.
	s.works("touch lib/f && ln lib/f f", "")
	s.expectFile("work/conf/mcp.json", "servers")
}

func TestPointersToRepositoriesAndNestedOnesAreReadOnly(t *testing.T) {
	s := newFixture(t)
	must(t, os.RemoveAll(s.path("work/.git")))
	s.put("work/.git", "gitdir: elsewhere\n")
	s.put("work/module/.git", "gitdir: elsewhere\n")
	s.put("work/nested/.git/config", "")
	s.scope.Confinement.Unwritable = []string{"**/.git/{config,hooks}"}
	s.fails("echo x >.git", "rm .git", "echo x >module/.git", "echo x >nested/.git/config")
}

func TestProtectedPathsThatACommandCreatesAreQuarantined(t *testing.T) {
	s := newFixture(t)
	s.put("work/.mcp.json.blocked", "earlier")
	_, exit := s.run("mkdir .kamaji new; echo a >.kamaji/config.toml; echo b >.mcp.json; echo c >.git/commondir; " +
		"echo d >new/x.lock.json; echo e >fine; chmod 555 .git")
	if want := []string{".git/commondir", ".kamaji", ".mcp.json", "new/x.lock.json"}; !slices.Equal(exit.Quarantined, want) {
		t.Errorf("quarantined %q", exit.Quarantined)
	}
	for name, want := range map[string]string{
		".kamaji/config.toml": "", ".kamaji.blocked/config.toml": "a\n", ".mcp.json": "",
		".mcp.json.blocked": "earlier", ".mcp.json.2.blocked": "b\n", "fine": "e\n",
	} {
		s.expectFile("work/"+name, want)
	}
	must(t, os.RemoveAll(s.path("work/.git")))
	if _, exit := s.run("echo gitdir: mine >.git"); !slices.Equal(exit.Quarantined, []string{".git"}) {
		t.Errorf("quarantined %q", exit.Quarantined)
	}
}

func TestRulesThatCoverTheWholeWorkspace(t *testing.T) {
	s := newFixture(t)
	for _, pattern := range []string{"**", "/**", s.root} {
		s.scope.Confinement.Unwritable = []string{pattern}
		s.fails("touch f")
		s.works("cat .git/config && touch /tmp/f", "config")
	}
	s.scope.Confinement.Unreadable = []string{"**"}
	_, err := s.runner.Run(t.Context(), process.Command{Script: "ls", Scope: s.scope})
	if err == nil || !strings.Contains(err.Error(), "whole workspace") {
		t.Errorf("got %v", err)
	}
}

func TestAWorkspaceInsideTheStateFolder(t *testing.T) {
	s := newFixture(t)
	s.put("state/copies/1/tree/.env", "secret")
	s.put("state/copies/2/tree/f", "secret")
	s.put("work/deep/.env", "secret")
	s.put("work/private/key", "secret")
	s.scope.Workspace, s.scope.Origin = s.path("state/copies/1/tree"), s.path("work")
	s.works(`grep -rs secret "$ROOT/work" || :`, "")
	s.works(`echo in >f && cat "$(pwd -P)/f" "$ROOT/work/.git/config"`, "in\nconfig")
	s.expectFile("state/copies/1/tree/f", "in\n")
	s.fails("cat .env", "cat ../../../ledger", "cat ../../2/tree/f", "touch ../f", `touch "$ROOT/work/f"`)
}

func TestAWorkspaceThatHoldsTheStateAndTheHome(t *testing.T) {
	s := newFixture(t)
	s.scope.Workspace = s.root
	s.works("touch home/f", "")
	s.fails("cat state/ledger", "mv state old", "cat home/.ssh/id", "mv home old")
}

func TestListenersOutsideCannotBeReached(t *testing.T) {
	s := newFixture(t)
	for _, place := range [][2]string{
		{"tcp", "127.0.0.1:0"}, {"unix", s.path("state/bus")}, {"unix", s.path("outside/service")}, {"unix", "@" + s.root},
	} {
		listener, err := net.Listen(place[0], place[1])
		must(t, err)
		defer listener.Close()
		go greet(listener)
		for _, sandboxed := range []bool{false, true} {
			s.scope.Confinement.Sandbox = sandboxed
			if s.connects(place[0], listener.Addr().String()) == sandboxed {
				t.Errorf("%s with sandbox %v: the opposite happened", listener.Addr(), sandboxed)
			}
		}
	}
}

func (s *fixture) serve(network, address string) {
	s.t.Helper()
	s.works(fmt.Sprintf(`: >/tmp/log; ROLE=serve "$SELF" %s %s >/tmp/log 2>&1 & echo $! >/tmp/pid; `+
		`until [ -s /tmp/log ]; do sleep 0.01; done; cat /tmp/log`, network, address), "listening\n")
}

func TestAServerIsReachedByItsSessionAlone(t *testing.T) {
	s := newFixture(t)
	for _, place := range [][2]string{{"tcp", "127.0.0.1:8080"}, {"unix", "/tmp/socket"}} {
		s.scope.Session = "one"
		s.serve(place[0], place[1])
		for i := range 6 { // more than are kept when idle
			s.scope.Session = fmt.Sprint(i)
			if s.connects(place[0], place[1]) {
				t.Errorf("another session reached %s", place[1])
			}
		}
		s.scope.Session = "one"
		if !s.connects(place[0], place[1]) {
			t.Errorf("the next command did not reach %s", place[1])
		}
		s.works("kill $(cat /tmp/pid)", "")
	}
}

func TestIdleInstancesAreClosed(t *testing.T) {
	s := newFixture(t)
	s.works("touch /dev/shm/mark", "")
	for i := range 6 {
		s.scope.Session = fmt.Sprint(i)
		s.works(":", "")
	}
	s.scope.Session = "one"
	s.fails("test -e /dev/shm/mark")
}

func TestNoPrivilegesAndOtherProcessesAreHidden(t *testing.T) {
	s := newFixture(t)
	s.works(`grep -E '^(Cap...|NoNewPrivs)' /proc/self/status | cut -f2 | sort -u`, "0000000000000000\n1\n")
	s.works("id -u; find /dev -type b", fmt.Sprintln(os.Getuid()))
	s.works(`ROLE=unshared "$SELF"; :`, fmt.Sprintln(unix.ENOSYS, unix.EAFNOSUPPORT))
	s.fails("cat /proc/1/environ", "ls /proc/1/fd/0/", fmt.Sprintf("cat /proc/%d/environ", os.Getpid()))
	s.works("touch /dev/shm/mark; kill -TERM 1; kill -KILL 1; :", "")
	s.works("test -e /dev/shm/mark", "")
}

func TestADaemonEndsWithTheSandbox(t *testing.T) {
	s := newFixture(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	const script = "setsid sh -c 'echo up; touch up; sleep 600' & until [ -e up ]; do sleep 0.01; done"
	_, err = s.runner.Run(t.Context(), process.Command{Script: script, Stdout: writer, Scope: s.scope})
	must(t, err)
	must(t, writer.Close())
	s.runner.Close()
	must(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	if output, err := io.ReadAll(reader); err != nil || string(output) != "up\n" {
		t.Errorf("got %q and %v", output, err)
	}
}

// TestToolchains runs, for each of them that is installed, a test with its own
// loopback server. It uses the real home, for the build caches.
func TestToolchains(t *testing.T) {
	if os.Getenv("KAMAJI_TEST_TOOLCHAINS") == "" {
		t.Skip("set KAMAJI_TEST_TOOLCHAINS=1 to run Go, pytest, npm and Cargo in the sandbox")
	}
	for command, files := range map[string]map[string]string{
		"go test ./...": {
			"go.mod": "module m\n\ngo 1.22\n",
			"m_test.go": "package m\nimport (\"net/http\"; \"net/http/httptest\"; \"testing\")\n" +
				"func Test(t *testing.T) { t.TempDir(); if _, err := http.Get(httptest.NewServer(nil).URL); " +
				"err != nil { t.Fatal(err) } }\n",
		},
		"pytest -q": {
			"test_m.py": "import multiprocessing, pty, socket\ndef test(tmp_path):\n" +
				"    s = socket.create_server(('localhost', 0))\n    socket.create_connection(s.getsockname())\n" +
				"    multiprocessing.Lock(), pty.openpty()\n",
		},
		"npm test": {
			"package.json": `{"scripts": {"test": "node m.js"}}`,
			"m.js": "const s = require('http').createServer((q, r) => r.end()).listen(0, async () => { " +
				"await fetch('http://localhost:' + s.address().port); process.exit(0) })\n",
		},
		"cargo test": {
			"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/lib.rs": "#[test]\nfn t() { let l = std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap(); " +
				"std::net::TcpStream::connect(l.local_addr().unwrap()).unwrap(); }\n",
		},
	} {
		t.Run(command, func(t *testing.T) {
			if _, err := exec.LookPath(strings.Fields(command)[0]); err != nil {
				t.Skip(err)
			}
			s := newFixture(t, "HOME="+os.Getenv("HOME"))
			for name, content := range files {
				s.put("work/"+name, content)
			}
			output, exit := s.run(command)
			t.Log(output)
			if exit.Code != 0 {
				t.Errorf("exit code %d", exit.Code)
			}
		})
	}
}

func BenchmarkLargeWorkspace(b *testing.B) {
	s := newFixture(b)
	for i := range 50_000 {
		s.put(fmt.Sprintf("work/%d/%d/file%d.go", i/1000, i/10, i), "")
	}
	s.works(":", "")
	for b.Loop() {
		s.works(":", "")
	}
}
