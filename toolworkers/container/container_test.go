package container_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
)

const (
	ok     = events.StatusOK
	failed = events.StatusError
	denied = events.StatusDenied
)

// mocked returns a site whose docker is a script.
func mocked(t *testing.T, script string) *kt.Site {
	site, bin := kt.NewSite(t), t.TempDir()
	site.Env["PATH"] = bin + ":" + site.Env["PATH"]
	site.Env["DOCKER_HOST"] = "unix://" + filepath.Join(bin, "none")
	kt.Must(t, os.WriteFile(filepath.Join(bin, "docker"), []byte("#!/bin/sh\n"+script), 0o755))
	return site
}

func TestWithoutAnEngine(t *testing.T) {
	k := mocked(t, "echo Cannot connect >&2; exit 1").Start(app.Services{})
	kt.Expect(t, k.Tool("container", kt.Input{"operation": "ps"}), failed, "Docker is not running", "Cannot connect", "DOCKER_HOST")
}

func TestWithoutTheClient(t *testing.T) {
	site := mocked(t, "")
	site.Env["PATH"] = t.TempDir()
	kt.Expect(t, site.Start(app.Services{}).Tool("container", kt.Input{"operation": "list"}), failed, "docker is not installed")
}

func TestAFailureIsNotBlamedOnAnEngineThatRuns(t *testing.T) {
	k := mocked(t, `case $1 in version) ;; exec) exec sleep 600 ;; *) echo No such container >&2; exit 1 ;; esac`).Start(app.Services{})
	result := k.Tool("container", kt.Input{"operation": "start", "container": "c"})
	kt.Expect(t, result, failed, "No such container", "[exit code 1]")
	kt.Lacks(t, result, "not running", "Started")
	kt.Expect(t, k.Tool("container", kt.Input{"operation": "exec", "container": "c", "command": "x", "timeout": 0.05}),
		failed, "timed out", "may still be running")
	kt.Expect(t, k.Tool("container", kt.Input{"operation": "build"}), failed, "inspect")
}

func TestRulesHoldForTheCommandAndItsMounts(t *testing.T) {
	site := mocked(t, "echo ran")
	mounting := func(volume string) kt.Input {
		return kt.Input{"operation": "create", "image": "i", "volumes": []string{volume}}
	}
	site.Flags = map[string][]string{"profile": {"dev"}}
	kt.Expect(t, site.Start(app.Services{}).Tool("container", mounting("./data:/data")), denied)
	site.Flags["allow"], site.Flags["deny"] = []string{"shell(docker)"}, []string{"shell(docker rm)", "write(src/**)"}
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("container", kt.Input{"operation": "list"}), ok, "ran")
	kt.Expect(t, k.Tool("container", kt.Input{"operation": "remove", "container": "c"}), denied)
	for volume, status := range map[string]events.Status{
		"./data:/data": ok, "./src:/src:ro": ok, "./src:/src": denied, "../user:/user:ro": denied,
	} {
		kt.Expect(t, k.Tool("container", mounting(volume)), status)
	}
}
