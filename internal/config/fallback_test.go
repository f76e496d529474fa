package config

import (
	"slices"
	"strings"
	"testing"
)

func TestFallbackIsReplacedByEachLayerAndAnUntrustedOneCanOnlyEmptyIt(t *testing.T) {
	s := newSite(t)
	expect := func(flags []string, want ...string) {
		t.Helper()
		if got := s.load(map[string][]string{"fallback": flags}).TurnSettings().Fallback; !slices.Equal(got, want) {
			t.Errorf("with the flags %q it is %q, want %q", flags, got, want)
		}
	}
	expect(nil)
	s.put(s.UserFile(), "fallback = [' user/a ']")
	expect(nil, "user/a")
	expect([]string{"flag/a, flag/b", "flag/c"}, "flag/a", "flag/b", "flag/c")
	expect([]string{""})
	s.put(s.WorkspaceFile(), "fallback = []")
	expect(nil)
	s.put(s.WorkspaceFile(), "fallback = ['workspace/a']")
	expect(nil, "user/a")
	must(t, s.Trust().Accept(s.OwnFiles()))
	expect(nil, "workspace/a")
	if _, err := Load(s.Workspace, s.Getenv, map[string][]string{"fallback": {strings.Repeat("m,", maxFallbacks+1)}}); err == nil {
		t.Error("too many were accepted")
	}
}
