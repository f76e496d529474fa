package page

import "testing"

func TestProseRendersGitHubMarkdown(t *testing.T) {
	for written, want := range map[string]string{
		"a|b\n:-:|-:\n<i>|2": `<table><tr><th align="center">a</th><th align="right">b</th></tr>` +
			`<tr><td align="center">&lt;i&gt;</td><td align="right">2</td></tr></table>`,
		"- [x] done\n- [ ] open":      "<ul><li>☑ done</li><li>☐ open</li></ul>",
		"~~old~~ HEAD~2..HEAD~1":      "<p><s>old</s> HEAD~2..HEAD~1</p>",
		"https://a.test <http://b.c>": "<p>https://a.test http://b.c</p>",
	} {
		if got := prose(written); got != want {
			t.Errorf("%q:\ngot  %s\nwant %s", written, got, want)
		}
	}
}
