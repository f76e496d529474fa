package history

// OnWrite has a function called before each change to a workspace.
func (h *History) OnWrite(hook func()) { h.onWrite = hook }

// Settled reports whether every write of a workspace's commands has been seen to end.
func (h *History) Settled(workspace, session string) bool {
	r := h.site(workspace).recorder(session)
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.pending) == 0
}
