package providers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/models/internal/wire"
)

func TestTraitsAreCachedForADay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "models.json")
	first := traitsCache{path: path}
	first.put("hosted", wire.Traits{Window: 7}, true)
	first.put("local", wire.Traits{Window: 8}, false)
	stored, err := os.ReadFile(path)
	if err != nil || strings.Contains(string(stored), "local") {
		t.Fatalf("stored %s: %v", stored, err)
	}
	for _, test := range []struct {
		content      string
		found, fresh bool
	}{
		{string(stored), true, true},
		{strings.Replace(string(stored), `"time":"2`, `"time":"1`, 1), true, false},
		{strings.Replace(string(stored), `"version":1`, `"version":2`, 1), false, false},
		{string(stored[:20]), false, false},
	} {
		if err := os.WriteFile(path, []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		traits, fresh := (&traitsCache{path: path}).get("hosted", true)
		if found := traits != nil && traits.Window == 7; found != test.found || fresh != test.fresh {
			t.Errorf("%s gave %+v, fresh: %v", test.content, traits, fresh)
		}
	}
}
