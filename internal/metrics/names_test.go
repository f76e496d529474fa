package metrics

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// found returns the first group of every match, of which there must be some.
func found(t *testing.T, pattern, text string) (groups []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	if groups == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func TestAlertsAndTheDashboardNameOnlyMetricsThatExist(t *testing.T) {
	exported := found(t, `(?m)^(\w+)`, scrape(everything(t)))
	for _, path := range []string{"deploy/prometheus/alerts.yml", "deploy/grafana/dashboard.json"} {
		for _, name := range found(t, `\b((?:kamaji|process|go)_\w+)`, read(t, path)) {
			if !slices.Contains(exported, name) {
				t.Errorf("%s names %s, which is not exported", path, name)
			}
		}
	}
}

func TestTheManualListsEveryMetricWithItsType(t *testing.T) {
	exported := found(t, `# TYPE (kamaji_\w+ \w+)`, scrape(everything(t)))
	listed := found(t, "`(kamaji_\\w+` \\| \\w+)", read(t, "docs/metrics.md"))
	for i, row := range listed {
		listed[i] = strings.ToLower(strings.Replace(row, "` |", "", 1))
	}
	slices.Sort(listed)
	if !slices.Equal(listed, exported) {
		t.Errorf("listed   %q\nexported %q", listed, exported)
	}
}

func TestEveryAlertIsListedAndTested(t *testing.T) {
	const alert = `\b(Kamaji[A-Z]\w+)`
	defined := found(t, alert, read(t, "deploy/prometheus/alerts.yml"))
	for _, path := range []string{"docs/metrics.md", "deploy/prometheus/alerts_test.yml"} {
		if named := found(t, alert, read(t, path)); !slices.Equal(named, defined) {
			t.Errorf("%s names %q, want %q", path, named, defined)
		}
	}
}
