package permissions

import (
	"slices"
	"sync"
)

// grants holds what was granted to each tree of sessions while it had a question open.
// That question's own request does not include it.
type grants struct {
	mu    sync.Mutex
	trees map[string]*treeGrants
}

type treeGrants struct {
	rules    []string
	more     chan struct{} // closed at the next grant
	watchers int
}

// watch keeps a tree's grants until the function that it returns is called.
func (g *grants) watch(root string) (unwatch func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.trees[root] == nil {
		g.trees[root] = &treeGrants{more: make(chan struct{})}
	}
	tree := g.trees[root]
	tree.watchers++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		tree.watchers--
		if tree.watchers == 0 {
			delete(g.trees, root)
		}
	}
}

// add and of are for a tree that is being watched.
func (g *grants) add(root string, rules []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	tree := g.trees[root]
	close(tree.more)
	tree.rules = append(tree.rules, rules...)
	tree.more = make(chan struct{})
}

func (g *grants) of(root string) (rules []string, more <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clip(g.trees[root].rules), g.trees[root].more
}
