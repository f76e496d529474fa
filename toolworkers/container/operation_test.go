package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNoValueIsTakenForAnOption(t *testing.T) {
	const hostile = "--privileged"
	for want, in := range map[string]input{
		"start -- --privileged":                    {Operation: "start", Container: hostile},
		"stop -t 10 -- --privileged":               {Operation: "stop", Name: hostile},
		"rm -f -- --privileged":                    {Operation: "rm", Container: hostile},
		"logs --tail=100 -- --privileged":          {Operation: "logs", Container: hostile},
		"inspect --type=container -- --privileged": {Operation: "inspect", Container: hostile},
		"exec --detach --env=A=b -- --privileged ls -l": {
			Operation: "exec", Container: hostile, Command: "ls", Args: []string{"-l"}, Env: []string{"A=b"}, Detach: true,
		},
		"create --name=--privileged --network=--privileged --publish=--privileged --volume=--privileged -- --privileged": {
			Operation: "create", Image: hostile, Name: hostile, Network: hostile, Ports: []string{hostile}, Volumes: []string{hostile},
		},
		"run --detach -- busybox": {Operation: "create", Image: "busybox", Detach: true},
	} {
		if op, err := plan("/", in); err != nil || strings.Join(op.args, " ") != want {
			t.Errorf("got %q, %v; want %s", op.args, err, want)
		}
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	for want, in := range map[string]input{
		"needs image":     {Operation: "create"},
		"needs container": {Operation: "stop"},
		"needs command":   {Operation: "exec", Container: "c"},
		"only by create":  {Operation: "start", Container: "c", Ports: []string{"80:80"}},
		"KEY=value":       {Operation: "create", Image: "i", Env: []string{"HOME"}},
		"not expanded":    {Operation: "create", Image: "i", Volumes: []string{"~/x:/x"}},
		"cannot be read":  {Operation: "exec", Container: "c", Command: "echo 'open"},
	} {
		if _, err := plan("/", in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", in, err, want)
		}
	}
}

func TestAMountedPathIsAnEffect(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.Symlink("/absent/elsewhere", filepath.Join(root, "link"))
	}
	if err != nil {
		t.Fatal(err)
	}
	op, err := plan(root, input{Operation: "create", Image: "i", Volumes: []string{".:/a", "./link:/b:z,ro", "named:/c", "/anonymous"}})
	got := fmt.Sprint(op.args[1:5], op.reads, op.writes)
	want := "[--volume=" + root + ":/a --volume=/absent/elsewhere:/b:z,ro --volume=named:/c --volume=/anonymous] [. /absent/elsewhere] [.]"
	if err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestCommandLines(t *testing.T) {
	for _, c := range []struct {
		command    string
		args, want []string
	}{
		{"", []string{"a b"}, []string{"a b"}},
		{`bash -c 'echo $HOME' "" "a *"b`, []string{"$x"}, []string{"bash", "-c", "echo $HOME", "", "a *b", "$x"}},
		{"ls | grep\n", []string{"a b"}, []string{"sh", "-c", `ls | grep "$@"`, "sh", "a b"}},
	} {
		if got, err := commandLine(c.command, c.args); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q, %v; want %q", c.command, got, err, c.want)
		}
	}
	for _, command := range []string{
		"a; b", "a && b", "a > f", "a &", "! a", "A=b a", "echo $A", `echo "$(a)"`, "ls *", `echo a\ b`, "cd ~",
	} {
		if got, err := commandLine(command, nil); err != nil || !slices.Equal(got, []string{"sh", "-c", command}) {
			t.Errorf("%q: got %q, %v; want it given to sh", command, got, err)
		}
	}
}
