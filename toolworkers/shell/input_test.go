package shell

import "testing"

func TestOpenedEditor(t *testing.T) {
	for script, want := range map[string]string{
		"vi f":                        "vi",
		`cd src && vim +12 "$file"`:   "vim",
		"/usr/bin/nano":               "/usr/bin/nano",
		"vim -es -c wq f":             "",
		"vim +'%s/a/b/' +wq f":        "",
		"vi f <<END\n:wq\nEND":        "",
		"echo :wq | vi f":             "",
		"emacs --batch -l x.el":       "",
		"which vim; echo vi; A=vi":    "",
		"cat >notes <<END\nvi f\nEND": "",
		"vi (":                        "",
	} {
		if got := openedEditor(script); got != want {
			t.Errorf("%q: got %q", script, got)
		}
	}
}
