package lsp_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/lsp"
)

// realSite has a real server on its PATH. It is installed in the folder that KAMAJI_TEST_LSP names, unless it is there already.
func realSite(t *testing.T, program string, install ...string) *kt.Site {
	folder := os.Getenv("KAMAJI_TEST_LSP")
	if !filepath.IsAbs(folder) {
		t.Skip("set KAMAJI_TEST_LSP to the absolute path of a folder to install language servers in")
	}
	kt.Must(t, os.MkdirAll(folder, 0o755))
	program = filepath.Join(folder, program)
	if _, err := os.Stat(program); err != nil {
		command := exec.Command(install[0], install[1:]...)
		command.Dir, command.Env = folder, append(os.Environ(), "GOBIN="+filepath.Dir(program))
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	t.Cleanup(lsp.SetEditTimeout(2 * time.Minute))
	site := kt.NewSite(t)
	site.Env["KAMAJI_LSP"], site.Env["PATH"] = "always", filepath.Dir(program)+":"+site.Env["PATH"]
	return site
}

// finds makes a call, and expects one new error for each prefix.
func (a *agent) finds(call events.ModelReplied, prefixes ...string) {
	a.T.Helper()
	began := time.Now()
	result := a.do(call)
	a.T.Logf("%s: %s", time.Since(began), result.Diagnostics)
	kt.Expect(a.T, result, events.StatusOK)
	lines := strings.Split(result.Diagnostics, "\n")[1:]
	if len(lines) != len(prefixes) || len(lines) == 0 && result.Diagnostics != "" {
		a.T.Errorf("got %q, want %q", result.Diagnostics, prefixes)
		return
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, prefixes[i]) {
			a.T.Errorf("got %q, want %q", line, prefixes[i])
		}
	}
}

func (a *agent) looksUp(name, path, symbol, want string) {
	a.T.Helper()
	kt.Expect(a.T, a.do(use(name, "path", path, "symbol", symbol)), events.StatusOK, want)
}

func TestRealGopls(t *testing.T) {
	site := realSite(t, "bin/gopls", "go", "install", "golang.org/x/tools/gopls@v0.23.0")
	site.Put("go.mod", "module shop\n\ngo 1.22\n")
	site.Put("cart/cart.go", "package cart\n\nfunc Total() int { return 1 }\n\nvar old int = \"old\"\n")
	site.Put("main.go", "package main\n\nimport (\n\t\"fmt\"\n\n\t\"shop/cart\"\n)\n\nfunc main() { fmt.Println(cart.Total()) }\n")
	a := newAgent(site)
	a.finds(replace("cart/cart.go", "{ return 1 }", "{\n\treturn missing\n}"), "cart/cart.go:4:9: undefined: missing")
	a.finds(replace("cart/cart.go", "missing", "2"))
	a.looksUp("find_definition", "main.go", "cart.Total", "cart/cart.go:3: func Total() int {")
	a.looksUp("find_definition", "main.go", "Println", "fmt/print.go:")
	a.looksUp("find_references", "cart/cart.go", "Total", "main.go:9: ")
	site.Put("cart/user.go", "package cart\n\nvar _ = byTheUser\n")
	a.finds(replace("cart/cart.go", "Total", "Sum"), "main.go:9:32: undefined: cart.Total")
	a.finds(create("cart/new.go", "package cart\n\nfunc Total() int { return \"\" }\n"), "cart/new.go:3:27: cannot use")
	a.finds(patch("*** Update File: cart/cart.go\n*** Move to: cart/moved.go\n"))
	a.finds(patch("*** Delete File: cart/new.go\n"), "main.go:9:32: undefined: cart.Total")
}

func installFromNPM() []string {
	return strings.Fields("npm install --prefix npm pyright typescript@5 typescript-language-server@4")
}

func TestRealPyright(t *testing.T) {
	site := realSite(t, "npm/node_modules/.bin/pyright-langserver", installFromNPM()...)
	site.Put("cart.py", "def total() -> int:\n    return 1\n\nold: int = 'old'\n")
	site.Put("main.py", "from cart import total\n\nprint(total())\n")
	a := newAgent(site)
	a.finds(replace("cart.py", "return 1", "pass\n    return missing"), `cart.py:3:12: "missing" is not defined`)
	a.finds(replace("cart.py", "missing", "2"))
	a.looksUp("find_definition", "main.py", "total", "cart.py:1: def total() -> int:")
	a.looksUp("find_references", "cart.py", "total", "main.py:3: print(total())")
	a.finds(replace("cart.py", "total()", "total(n)"), "main.py:3:7: Argument missing")
	a.finds(create("tax.py", "rate: int = ''\n"), "tax.py:1:13: ")
	a.finds(replace("main.py", "\n\n", "\nimport tax\n"))
	a.finds(patch("*** Delete File: tax.py\n"), `main.py:2:8: Import "tax" could not be resolved`)
}

func TestRealTypeScript(t *testing.T) {
	site := realSite(t, "npm/node_modules/.bin/typescript-language-server", installFromNPM()...)
	site.Put("tsconfig.json", `{"compilerOptions": {"strict": true, "lib": ["es2020"]}}`)
	site.Put("cart.ts", "export function total(): number { return 1 }\nexport const old: number = 'old'\n")
	site.Put("main.ts", "import { total } from './cart'\ntotal()\n")
	a := newAgent(site)
	a.finds(replace("cart.ts", "{ return 1 }", "{\n  return missing\n}"), "cart.ts:2:10: Cannot find name 'missing'")
	a.finds(replace("cart.ts", "missing", "2"))
	a.looksUp("find_references", "cart.ts", "total", "main.ts:2: total()")
	a.finds(replace("cart.ts", "total()", "total(n: number)"), "main.ts:2:1: Expected 1 arguments")
}
