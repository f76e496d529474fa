package history

import (
	"context"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/internal/protocol"
)

// TempCopy makes a copy of a folder as a child's is made, for work whose changes are
// not wanted. If a crash prevents remove, the copy goes once the session is idle.
func (h *History) TempCopy(ctx context.Context, folder, session string) (path string, remove func(), err error) {
	request := protocol.CopyRequest{CallRef: protocol.CallRef{Session: session}, Workspace: folder, Child: uuid.NewString()}
	copied, err := h.Copy(ctx, request)
	if err != nil {
		return "", nil, err
	}
	_, dir := h.locate(copied.Path)
	return copied.Path, func() { _ = h.removeCopy(dir) }, nil
}
