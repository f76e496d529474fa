package providers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

const chatML = `PARAMETER stop <|im_end|>
PARAMETER num_thread 1
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""`

// liveTask is solved if its turn is done, with check as its --check or with word in its answer.
type liveTask struct {
	name, prompt, check, word string
	files                     map[string]string
}

// shipped returns a file from the folder that a command prints, such as a standard library's.
func shipped(t *testing.T, name string, folder ...string) string {
	printed, err := exec.Command(folder[0], folder[1:]...).Output()
	must(t, err)
	content, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(printed)), name))
	must(t, err)
	return string(content)
}

func planted(t *testing.T, source, right, wrong string) string {
	if !strings.Contains(source, right) {
		t.Fatalf("this version of the library lacks %q", right)
	}
	return strings.Replace(source, right, wrong, 1)
}

func liveTasks(t *testing.T) []liveTask {
	fromGo := func(name string) string { return shipped(t, "src/"+name, "go", "env", "GOROOT") }
	fromPython := func(name string) string {
		return shipped(t, name, "python3", "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))")
	}
	type files = map[string]string
	return []liveTask{{
		name: "create", prompt: "Make a file called todo.md with the line: buy milk",
		check: "grep -qi 'buy milk' todo.md",
	}, {
		name: "read", prompt: "What port does the server use, according to server.yml?", word: "7413",
		files: files{"server.yml": "name: shop\nworkers: 12\nport: 7413\n"},
	}, {
		name: "search", prompt: "Which file mentions the word flamingo?", word: "zoo.txt",
		files: files{"farm.txt": "cow\nhen\n", "zoo.txt": "lion\nflamingo\n", "sea.txt": "crab\n"},
	}, {
		name: "copy", prompt: "Copy data.csv to backup.csv.",
		check: "cmp data.csv backup.csv && grep -q pear data.csv",
		files: files{"data.csv": "id,name\n1,pear\n2,plum\n"},
	}, {
		name: "version", prompt: "Set the version in package.json to 2.1.0.",
		check: `python3 -c "import json; assert json.load(open('package.json')) == {'name': 'shop', 'version': '2.1.0'}"`,
		files: files{"package.json": "{\n  \"name\": \"shop\",\n  \"version\": \"2.0.4\"\n}\n"},
	}, {
		name: "typo", prompt: "Fix the spelling mistake in README.md.",
		check: "grep -q 'You will receive an email' README.md && grep -q '^# Shop' README.md",
		files: files{"README.md": "# Shop\n\nYou will recieve an email after each order.\n"}, //nolint:misspell // the task is to fix it
	}, {
		name: "bug", prompt: "last in util.py raises an IndexError. Fix it.",
		check: `python3 -c "from util import *; assert last([1, 2, 3]) == 3 and first([1, 2]) == 1"`,
		files: files{"util.py": "def first(items):\n    return items[0]\n\n\ndef last(items):\n    return items[len(items)]\n"},
	}, {
		name: "add", prompt: "Add a function double(x) to calc.py that returns twice x.",
		check: `python3 -c "from calc import *; assert double(4) == 8 and half(4) == 2"`,
		files: files{"calc.py": "def half(x):\n    return x / 2\n"},
	}, {
		name: "Go library", prompt: "Prev in ring.go returns the wrong element. Fix it.",
		check: "go test ./...",
		files: files{
			"go.mod": "module ring\n\ngo 1.22\n", "ring_test.go": fromGo("container/ring/ring_test.go"),
			"ring.go": planted(t, fromGo("container/ring/ring.go"), "return r.prev", "return r.next"),
		},
	}, {
		name: "Python library", prompt: "isalpha in chars.py is false for every letter. Fix it.",
		check: `python3 -c "import chars, curses.ascii as right; ` +
			`assert all(getattr(chars, f)(c) == getattr(right, f)(c) for f in dir(right) if f[:2] == 'is' for c in range(128))"`,
		files: files{"chars.py": planted(t, fromPython("curses/ascii.py"), "isupper(c) or islower(c)", "isupper(c) and islower(c)")},
	}}
}

// TestLiveTasks gives a real small model ten tasks, with nothing but what Kamaji shows
// every such model: see docs/models.md.
func TestLiveTasks(t *testing.T) {
	weights := liveWeights(t)
	url, create := startOllama(t)
	create("small", "FROM "+weights+"\n"+chatML, "-q", "q8_0")
	tried, solved := 0, 0
	for _, task := range liveTasks(t) {
		t.Run(task.name, func(t *testing.T) {
			site := kamajitest.NewSite(t)
			site.Flags = map[string][]string{"profile": {"dev"}, "check": {task.check}}
			for name, content := range task.files {
				site.Put(name, content)
			}
			k := startOn(site, url, "ollama", "small", "")
			request := k.RunTurn(k.NewSession())
			request.Message.Text = task.prompt
			outcome := k.Do(request)
			for _, reply := range kamajitest.Of[events.ModelReplied](k.Events(request.Session)) {
				t.Logf("%.400s %.400q", summary(reply.Calls), reply.Text)
			}
			right := outcome.Reason == events.ReasonDone && strings.Contains(outcome.Answer, task.word)
			t.Logf("solved: %t (%s, %d steps)", right, outcome.Reason, outcome.Spend.Steps)
			tried++
			if right {
				solved++
			}
		})
	}
	t.Logf("solved %d of %d", solved, tried)
	if solved*2 < tried {
		t.Error("that is fewer than half")
	}
}
