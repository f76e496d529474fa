package history_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history"
)

var seeds = flag.Int("seeds", 4, "how many random sequences of changes to try")

// mischief makes changes among few names, so that they often meet.
type mischief struct{ *rand.Rand }

func (m mischief) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m mischief) path() string {
	return m.pick("", "", "a/", "b/", "a/b/") + m.pick("a", "b", "a.b", "é ü")
}

// command goes on after each part that fails. Links lead nowhere outside the workspace.
func (m mischief) command() string {
	var parts []string
	for range 1 + m.IntN(6) {
		parts = append(parts, strings.NewReplacer("P", "'"+m.path()+"'", "Q", "'"+m.path()+"'", "N", fmt.Sprint(m.IntN(5))).Replace(m.pick(
			`echo N >> P`, `printf 'x\r\nN' > P`, `printf '\0\377N' > P`, `true > P`, `seq N 5000 > P`, `rm -rf P`, `rm -rf P; echo N > P`,
			`mkdir -p P`, `mkdir -p a/b`, `rm -rf P; mkdir P`, `ln -sfn Q P`, `mv -f P Q`, `cp P Q`,
			`[ -f P ] && chmod `+m.pick("755", "444", "600")+` P`, `[ -d P ] && chmod `+m.pick("700", "555")+` P`,
		)))
	}
	return strings.Join(parts, "; ") + "; true"
}

func (m mischief) replies() (replies []events.ModelReplied) {
	for range 1 + m.IntN(3) {
		if m.IntN(4) == 0 {
			replies = append(replies, write(m.path(), fmt.Sprintln(m.Int())))
		} else {
			replies = append(replies, shell(m.command()))
		}
	}
	return replies
}

func TestAnySequenceOfChangesIsRestoredExactly(t *testing.T) {
	for seed := range uint64(*seeds) {
		recordedAndInferred(t, fmt.Sprint("seed ", seed), "", func(t *testing.T, r *rig) {
			m := mischief{rand.New(rand.NewPCG(seed, 1))}
			r.sh("set +e; " + m.command() + "; " + m.command())
			states, session := []files{r.files()}, ""
			for turn := range 5 {
				// Each turn changes something, and so is one step of undo.
				session = r.turn(session, fmt.Sprint("turn ", turn), append(m.replies(), shell(fmt.Sprint("echo >> turns", turn)))...)
				states = append(states, r.files())
				if m.IntN(3) == 0 {
					r = r.another(nil)
				}
			}
			last := len(states) - 1
			turn := 0
			for _, event := range r.Events(session) {
				if event.Type == "turn.finished" {
					turn++
					if turn%2 == int(seed%2) {
						fork, err := r.History.Fork(r.ctx,
							history.ForkRequest{Session: r.summary(session), At: event.Seq, Dir: filepath.Join(r.Home+"-fork", event.ID)})
						must(t, err)
						states[turn].expect(t, "in a fork", filesIn(t, fork.Workspace))
					}
				}
			}
			for turn := last; turn > 0; turn-- {
				r.undo(session)
				states[turn-1].expect(t, fmt.Sprint("after undoing turn ", turn), r.files())
			}
			equal(t, r.diff(session), "")
			for turn := 1; turn <= last; turn++ {
				r.redo(session)
				states[turn].expect(t, fmt.Sprint("after redoing turn ", turn), r.files())
			}
			_, err := r.History.Undo(r.ctx, history.Request{Session: session, After: 1, TakeInferred: true})
			must(t, err)
			states[0].expect(t, "after undoing it all", r.files())
			r.rederives(session)
		})
	}
}

type crash struct{}

// crashes runs an act, and ends it as a kill would at its n-th write.
func crashes(h *history.History, n int, act func()) (crashed bool) {
	h.OnWrite(func() {
		n--
		if n < 0 {
			panic(crash{})
		}
	})
	defer h.OnWrite(func() {})
	defer func() {
		if fault := recover(); fault != nil {
			if _, crashed = fault.(crash); !crashed {
				panic(fault)
			}
		}
	}()
	act()
	return false
}

func TestAnUndoCutOffAnywhereIsRolledBack(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		m := mischief{rand.New(rand.NewPCG(seed, 2))}
		r := newRig(t, "mkdir -p a/b locked; echo 1 > locked/f; echo 1 > b; set +e; "+m.command())
		before := r.files()
		session := r.turn("", "go", append(m.replies(), shell("echo 2 > locked/g; chmod 555 locked; rm -rf b; mkdir b; touch b/c"))...)
		after, other := r.files(), r.another(nil)
		n := 0
		for ; crashes(r.History, n, func() { r.undo(session) }); n++ {
			r.Put(".kamaji-draft.tmp", "half")
			_, err := other.History.Undo(r.ctx, history.Request{Session: session, DryRun: true})
			must(t, err)
			after.expect(t, fmt.Sprintf("seed %d, crash at write %d", seed, n), r.files())
		}
		before.expect(t, "after the undo", r.files())
		if n < 4 || maps.Equal(before, after) {
			t.Fatalf("seed %d crashed only %d times", seed, n)
		}
	}
}
