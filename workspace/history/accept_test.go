package history_test

import (
	"fmt"
	"testing"

	"github.com/kamaji/kamaji/workspace/history"
)

func TestAnAcceptCutOffAnywhereIsRolledBack(t *testing.T) {
	r := newRig(t, "echo 1 > a; echo 1 > gone; echo 1 > swap")
	before, other := r.files(), r.another(nil)
	r.script("go", shell("echo 2 > a; rm gone swap; mkdir swap; echo 2 > swap/in; ln -s a link"))
	request := r.Request("go")
	request.Isolate = true
	r.Do(request)
	accept := func() {
		_, err := r.History.Accept(r.ctx, history.AcceptRequest{Session: request.Session})
		must(t, err)
	}
	n := 0
	for ; crashes(r.History, n, accept); n++ {
		must(t, other.RollBackCutOff(r.ctx))
		before.expect(t, fmt.Sprint("after a crash at write ", n), r.files())
	}
	equal(t, fmt.Sprint(n, r.Get("a"), r.Get("swap/in"), r.Has("gone")), fmt.Sprint(6, "2\n", "2\n", false))
}

func TestATurnNeverSeesHalfOfAnAccept(t *testing.T) {
	r := newRig(t, "echo old > a; echo old > b")
	before, other := r.files(), r.another(nil)
	r.script("go", shell("echo new > a; echo new > b"))
	request := r.Request("go")
	request.Isolate = true
	r.Do(request)
	crashes(r.History, 1, func() { _, _ = r.History.Accept(r.ctx, history.AcceptRequest{Session: request.Session}) })
	equal(t, r.Get("a")+r.Get("b"), "new\nold\n")
	other.Do(other.Request("only a question"))
	before.expect(t, "after a turn that wrote nothing", r.files())
}
