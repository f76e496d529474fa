package web

import (
	"net/http"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/web/internal/page"
)

// commands sends the list that completes a /name in the message box.
func (s *Server) commands(w http.ResponseWriter, r *http.Request) {
	list, err := s.options.Client.SlashCommands(r.Context())
	if err != nil {
		http.Error(w, text.Clean(err.Error()), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if err := page.Commands(w, list); err != nil {
		s.options.Log.Warn("the commands were not sent", "error", err)
	}
}
