package page

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

func TestProse(t *testing.T) {
	for written, want := range map[string]string{
		"a *b* **c** `<d>`\ne":         "<p>a <em>b</em> <strong>c</strong> <code>&lt;d&gt;</code>\ne</p>",
		"# Top\n\n3. x\n4. y":          `<h3>Top</h3><ol start="3"><li>x</li><li>y</li></ol>`,
		"```go\na < b\n```":            "<pre><code>a &lt; b</code></pre>",
		"See:\na | b\n-|-\n`1` | \\||": "<p>See:</p><table><tr><th>a</th><th>b</th></tr><tr><td><code>1</code></td><td>|</td></tr></table>",
		"[here](there) ![alt](source)": "<p>here<small> (there)</small> alt<small> (source)</small></p>",
		"<div>\nx\n</div>":             "<p>&lt;div&gt;\nx\n&lt;/div&gt;</p>",
		"a\r\nb &lt;i&gt;":             "<p>a\nb &lt;i&gt;</p>",
	} {
		if got := prose(written); got != want {
			t.Errorf("%q:\ngot  %s\nwant %s", written, got, want)
		}
	}
}

func FuzzProseWritesOnlyItsOwnTags(f *testing.F) {
	f.Add("<img src=x> [a](javascript:b \"t\") <a:b>\n\n<script>\n\n> 1. `<`\n\n|<b>|\n|-|\n```\"><i>\n<u>")
	own := strings.Fields("p h3 h4 h5 h6 pre code blockquote ol ul li hr em strong small s table tr th td")
	f.Fuzz(func(t *testing.T, written string) {
		for tokens := html.NewTokenizer(strings.NewReader(prose(written))); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			foreign := slices.ContainsFunc(token.Attr, func(a html.Attribute) bool { return a.Key != "start" && a.Key != "align" })
			if token.Type != html.TextToken && (foreign || !slices.Contains(own, token.Data)) {
				t.Errorf("it wrote %s", token)
			}
		}
	})
}

func TestThePagersReachEveryRowBothWays(t *testing.T) {
	follow := func(link string) Place {
		values, _ := url.ParseQuery(link[1:])
		return PlaceOf(values)
	}
	for _, grows := range []bool{true, false} {
		for _, rows := range []int{0, 1, 200, 201, 300, 301, 401, 1234} {
			at := func(link string) window { return follow(link).window(rows, grows) }
			w := at("#page=999")
			if first := at("#"); grows && first != w || !grows && first.From != 0 {
				t.Errorf("%d rows begin at %+v", rows, first)
			}
			for ; w.From > 0; w = at(w.Before) {
				if earlier := at(w.Before); earlier.To < w.From || earlier.From >= w.From {
					t.Fatalf("%d rows: above %+v is %+v", rows, w, earlier)
				}
			}
			for ; w.After > 0; w = at(w.Beyond) {
				if later := at(w.Beyond); later.From > w.To || later.To <= w.To || later.To-later.From > 2*pageLength {
					t.Fatalf("%d rows: below %+v is %+v", rows, w, later)
				}
			}
		}
	}
}

func TestRowsThatWereShownStayWhileAListGrows(t *testing.T) {
	var r Renderer
	shown := func(rows int) []Part {
		return r.followed(Place{}, rows, func(i int) Part { return Part{Key: strconv.Itoa(i)} })
	}
	for _, c := range []struct{ rows, first int }{{250, 100}, {301, 100}, {1100, 100}, {1101, 1000}} {
		if parts := shown(c.rows); parts[1].Key != strconv.Itoa(c.first) || parts[len(parts)-1].Key != strconv.Itoa(c.rows-1) {
			t.Errorf("of %d rows, those from %s to %s are shown", c.rows, parts[1].Key, parts[len(parts)-1].Key)
		}
	}
}

func TestEveryLongListLeadsToItsLastRow(t *testing.T) {
	state := State{Session: new(NewSession(client.Summary{ID: "root"}))}
	var changes client.Review
	for i := range 450 {
		name := fmt.Sprintf("row-%d.", i)
		state.Sessions = append(state.Sessions, client.Summary{ID: name, Title: name})
		state.Asks = append(state.Asks, Ask{Key: name, Question: client.Question{Input: protocol.QuestionInput{Question: name}}})
		state.Board.Tasks = append(state.Board.Tasks, client.Task{Summary: client.Summary{ID: name, State: client.TaskReady}})
		changes.Files = append(changes.Files, client.ReviewFile{FileChange: events.FileChange{Path: name}})
	}
	state.Session.Review.Load(changes)
	for _, at := range []Place{{View: Sessions}, {View: Approvals}, {View: Tasks}, {Session: "root", View: Changes}} {
		state, last := state, Part{}
		if state.Place = at; at.Session == "" {
			state.Session = nil
		}
		for range 3 {
			content := new(Renderer).Screen(state).Regions["content"]
			if last = content[len(content)-1]; last.Key == "later" {
				values, _ := url.ParseQuery(html.UnescapeString(regexp.MustCompile(`href="#([^"]*)`).FindStringSubmatch(last.HTML)[1]))
				state.Place = PlaceOf(values)
			}
		}
		if !strings.Contains(last.HTML, "row-449.") {
			t.Errorf("%s ends with %s", at.View, last.HTML)
		}
	}
}

func TestColoursAndMarksLeaveALinesTextAsItIs(t *testing.T) {
	rows := patch.Parse("@@ -1 +1 @@\n-\treturn \"a<é>\x1b\" // no\n+\treturn \"a<è>\x1b\" // no\n").Rows
	got := part("", rowOf(rows[1]).numbered(nil, "go")).HTML
	want := `<div class="added"><span>` + "\t" + `<span class="keyword">return</span> <span class="string">&#34;a&lt;</span>` +
		`<mark><span class="string">è</span></mark><span class="string">&gt;\x1b&#34;</span> <span class="gloss">// no</span></span></div>`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAFormBecomesTheInputThatItsSchemaAsksFor(t *testing.T) {
	const typed = `{"type":"object","required":["text"],
		"properties":{"text":{"type":"string"},"note":{"type":"string"},"n":{"type":"integer"},
		"on":{"type":"boolean"},"mode":{"enum":["a",2]},"paths":{"type":["null","array"],"items":{"type":"string"}},"any":true}}`
	for _, c := range []struct{ schema, form, want string }{
		{typed, "", `{"text":""}`},
		{typed, "input.text=+1%0A&input.n=+12+&input.on=false&input.mode=2&input.other=1", `{"mode":2,"n":12,"on":false,"text":" 1\n"}`},
		{typed, "input.paths=a+b%0D%0A%0Ac&input.any={\"k\":[1]}", `{"any":{"k":[1]},"paths":["a b","c"],"text":""}`},
		{`{"type":"object"}`, "input={\"free\":1}", `{"free":1}`},
		{`{"type":"object"}`, "input=", `{}`},
	} {
		form, _ := url.ParseQuery(c.form)
		tool := protocol.ToolInfo{ToolSchema: events.ToolSchema{Name: "mcp__s__t", Schema: json.RawMessage(c.schema)}}
		if got, err := Input(tool, form); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.form, got, err, c.want)
		}
	}
}
