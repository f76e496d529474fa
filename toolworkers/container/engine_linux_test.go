package container_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
)

const (
	image = "kamaji-test"
	// containerd makes a folder in /opt, which is hidden too unless the programs are there.
	isolated = `set -e; mount -t tmpfs none /run
		for p in dockerd containerd runc; do command -v $p; done | grep -q ^/opt/ || mount -t tmpfs none /opt || true
		exec dockerd "$@"`
)

// startEngine runs a Docker engine with its own socket, data, /run and network,
// so that it meets no other engine on the machine, and gives it one image.
func startEngine(t *testing.T, site *kt.Site) {
	dir, err := os.MkdirTemp("", "docker") // a test's own folder is too long for a socket
	kt.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	site.Env["DOCKER_HOST"] = "unix://" + dir + "/socket"
	site.Put(dir+"/daemon.json", `{"deprecated-key-path":"`+dir+`/key.json"}`)
	var log bytes.Buffer
	engine := exec.Command("/bin/sh", "-c", isolated, "sh",
		"--host="+site.Env["DOCKER_HOST"], "--data-root="+dir+"/data", "--config-file="+dir+"/daemon.json",
		"--iptables=false", "--bridge=none", "--storage-driver=vfs", "--log-level=error")
	engine.Env, engine.Stdout, engine.Stderr = site.Environ(), &log, &log
	engine.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM}
	kt.Must(t, engine.Start())
	t.Cleanup(func() {
		_ = engine.Process.Signal(syscall.SIGTERM)
		_ = engine.Wait()
		if t.Failed() {
			t.Log(log.String())
		}
	})
	docker := func(stdin []byte, args ...string) error {
		command := exec.Command("docker", args...)
		command.Env, command.Stdin = site.Environ(), bytes.NewReader(stdin)
		return command.Run()
	}
	kt.Eventually(t, "the engine", func() bool { return site.Has(dir+"/socket") && docker(nil, "version") == nil })
	kt.Must(t, docker(busybox(t), "import", "-", image))
}

// busybox returns a root file system as an archive.
func busybox(t *testing.T) []byte {
	path, err := exec.LookPath("busybox")
	kt.Must(t, err)
	program, err := os.ReadFile(path)
	kt.Must(t, err)
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	kt.Must(t, writer.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))}))
	_, err = writer.Write(program)
	kt.Must(t, err)
	for name := range strings.FieldsSeq("sh echo cat seq sleep touch") {
		kt.Must(t, writer.WriteHeader(&tar.Header{Name: filepath.Join("bin", name), Typeflag: tar.TypeSymlink, Linkname: "busybox"}))
	}
	kt.Must(t, writer.Close())
	return archive.Bytes()
}

func TestEveryOperationOnARealEngine(t *testing.T) {
	if os.Getenv("KAMAJI_TEST_DOCKER") == "" {
		t.Skip("set KAMAJI_TEST_DOCKER=1, as root, with docker, dockerd, containerd, runc and a static busybox on PATH")
	}
	site := kt.NewSite(t)
	site.Put("shared/greeting", "from the host\n")
	startEngine(t, site)
	k := site.Start(app.Services{})
	do := func(operation string, in kt.Input) events.ToolFinished {
		in["operation"] = operation
		return k.Tool("container", in)
	}
	box := func() kt.Input { return kt.Input{"container": "box"} }
	inBox := func(command string) kt.Input { return kt.Input{"container": "box", "command": command} }

	created := do("create", kt.Input{
		"image": image, "name": "box", "network": "none", "ports": []string{"8080:80"}, "volumes": []string{"./shared:/shared"},
		"env": []string{"WORD=it's $here"}, "command": "sh -c", "args": []string{"trap exit TERM; seq 150; sleep 600 & wait"},
	})
	kt.Expect(t, created, ok)
	var made struct{ Container string }
	kt.Must(t, json.Unmarshal(created.Metadata, &made))
	if len(made.Container) != 64 {
		t.Fatalf("no id in %s", created.Metadata)
	}
	kt.Expect(t, do("list", kt.Input{}), ok, "CONTAINER ID", "NAMES", "IMAGE", "STATUS", "PORTS", made.Container[:12], "box", "Created")
	kt.Expect(t, do("start", box()), ok, "Started box")
	kt.Expect(t, do("exec", inBox("cat /shared/greeting")), ok, "from the host")
	kt.Expect(t, do("exec", inBox(`echo "$WORD" > /shared/answer`)), ok)
	if got := site.Get("shared/answer"); got != "it's $here\n" {
		t.Errorf("the container wrote %q", got)
	}
	kt.Expect(t, do("exec", inBox("echo so far; exit 3")), failed, "so far", "[exit code 3]")
	kt.Expect(t, do("exec", kt.Input{"container": "box", "command": "sleep 600", "timeout": 1}), failed, "timed out")
	kt.Expect(t, do("exec", kt.Input{"container": "box", "command": "touch /shared/later", "detach": true}),
		ok, "Started the command in box")
	kt.Eventually(t, "the detached command", func() bool { return site.Has("shared/later") })
	if logs := strings.Fields(do("logs", box()).Output); len(logs) != 100 || logs[0] != "51" {
		t.Errorf("the logs are %v", logs)
	}
	inspected := do("inspect", box())
	kt.Expect(t, inspected, ok, `"Running": true`, `"HostPort": "8080"`)
	if !json.Valid([]byte(inspected.Output)) {
		t.Errorf("not JSON: %s", inspected.Output)
	}
	kt.Expect(t, do("stop", box()), ok, "Stopped box")
	kt.Expect(t, do("ls", kt.Input{}), ok, "Exited")
	kt.Expect(t, do("remove", box()), ok, "Removed box")
	kt.Expect(t, do("start", box()), failed, "No such container")
	kt.Expect(t, do("remove", box()), failed, "No such container")
	kt.Expect(t, do("logs", kt.Input{"container": "--help"}), failed, "No such container")

	kt.Expect(t, do("create", kt.Input{"image": image, "name": "box", "network": "none", "command": "sleep 600", "detach": true}), ok)
	kt.Expect(t, do("ps", kt.Input{}), ok, "Up ")
	kt.Expect(t, do("rm", box()), ok)
	kt.Lacks(t, do("list", kt.Input{}), "box")
}
