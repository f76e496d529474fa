package history_test

import (
	"testing"
)

func TestAMergeLeavesOutOnlyWhatCanBeRebuilt(t *testing.T) {
	r := newRig(t, gitInit+`printf '%s\n' conf.d/ '.env*' '*.so' '*.o' node_modules/ build/ > .gitignore; git add .; git commit -qm one`)
	request, path := r.copyOf(r.Workspace)
	r.sh("cd " + path + `; mkdir conf.d node_modules build
		echo site > conf.d/site; echo env > .env.test; echo library > x.so; touch x.o node_modules/dep build/out`)
	merged := r.merge(request)
	equal(t, pathsOf(merged.Changes), ".env.test conf.d conf.d/site x.so")
	equal(t, r.Get("conf.d/site")+r.Get(".env.test")+r.Get("x.so"), "site\nenv\nlibrary\n")
	for _, name := range []string{"x.o", "node_modules", "build"} {
		equal(t, r.Has(name), false)
	}
}
