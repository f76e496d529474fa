package main

import (
	"fmt"
	"os"
	"strings"
)

// accept kills an isolated task, its acceptance and the undo of that. After each kill and any next command, the
// workspace has all of the work or none, as the ledger says.
func (r *trial) accept() {
	r.turn("run", "--isolate", "--check", "test -s many/60", "many")
	r.Put("mine", "saved meanwhile\n")
	merged := func() bool {
		state := r.listed("--workspace", ".", "--kind", "task")[0].State
		files, _ := os.ReadDir(r.Path("many"))
		got, want := fmt.Sprint(len(files), r.Has("old"), r.Get("mine")), fmt.Sprint(0, true, "saved meanwhile\n")
		if state == "accepted" {
			want = fmt.Sprint(60, false, "saved meanwhile\n")
		}
		if got != want {
			r.T.Fatalf("the task is %s, and the workspace has %q, want %q", state, got, want)
		}
		if added := strings.Count(r.do("diff", "last"), "new file"); added != 60 {
			r.T.Fatalf("the task is %s, and has %d of its 60 files", state, added)
		}
		return state == "accepted"
	}
	for _, args := range [][]string{{"accept", "last"}, {"undo", "last"}, {"accept", "last", "--no-check"}} {
		for merged() != (args[0] == "accept") {
			if p, killed := r.strike(args...); !killed {
				r.expect(p, 0)
			}
		}
	}
	r.holds("many/60", "60\n")
	r.do("replay", "last", "--check")
}
