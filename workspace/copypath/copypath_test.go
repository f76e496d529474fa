package copypath_test

import (
	"slices"
	"testing"

	"github.com/kamaji/kamaji/workspace/copypath"
)

const top = "/state/copies/key/0b0e4c52-9a0e-4b52-8f55-2f6f6e1d7a11/tree/shop"

func TestOf(t *testing.T) {
	for _, c := range []struct {
		workspace, origin string
		want              copypath.Mapping
	}{
		{top, "/src/shop", copypath.Mapping{Original: "/src/shop", Copy: top}},
		{top + "/apps/tree/one", "/src/shop/apps/tree/one", copypath.Mapping{Original: "/src/shop", Copy: top}},
		{top + "/apps", "/src/other", copypath.Mapping{}},
		{top, "", copypath.Mapping{}},
		{top, "/", copypath.Mapping{}},
		{"/src/tree/shop", "/src/shop", copypath.Mapping{}},
	} {
		if got := copypath.Of(c.workspace, c.origin); got != c.want {
			t.Errorf("Of(%q, %q) = %v, want %v", c.workspace, c.origin, got, c.want)
		}
	}
}

func TestACopyInsideItsOriginalIsNotMounted(t *testing.T) {
	m := copypath.Of(top, "/state")
	if m.MountsOn("linux") || m.InCopy(top+"/f") != top+"/f" || m.InCopy("/state/f") != top+"/f" {
		t.Errorf("%v is mounted, or maps a path twice", m)
	}
}

func TestReplace(t *testing.T) {
	for text, want := range map[string]string{
		"#!/app/.venv/bin/python":       "#!/c/.venv/bin/python",
		"-I/app/include file:///app":    "-I/c/include file:///c",
		`"a\n/app" in /app.`:            `"a\n/c" in /c.`,
		"/apple /app.py /src/app ./app": "/apple /app.py /src/app ./app",
	} {
		if got := copypath.Replace(text, "/app", "/c"); got != want {
			t.Errorf("Replace(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestEnviron(t *testing.T) {
	m := copypath.Of(top, "/src/shop")
	got := m.Environ([]string{"PATH=/src/shop/.venv/bin:/bin", "HOME=/src", "PYTHONPATH=/src/shop/lib", "OTHER=/src/shopping"})
	if want := []string{"PATH=" + top + "/.venv/bin:/bin", "PYTHONPATH=" + m.Python() + ":" + top + "/lib"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
