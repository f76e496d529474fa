package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	// maxListed ends a list whose pages never do.
	maxListed      = 5000
	maxDescription = 4 << 10
)

// Catalog is what a server offers. It leaves out the server's hints on what a tool
// does, such as that it only reads: they are no ground for allowing it.
type Catalog struct {
	Digest      string `json:"digest"` // of all the rest
	Version     string `json:"version"`
	Description string `json:"description"`
	Tools       []Tool `json:"tools"`
	Resources   bool   `json:"resources"`
}

// Tool is a tool under the server's own name for it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

func (s *Server) list(ctx context.Context, l *link) error {
	session := l.session
	catalog, err := within(ctx, func() (*Catalog, error) { return s.readCatalog(ctx, session) })
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(catalog)
	catalog.Digest = events.ContentHash(encoded)
	l.catalog.Store(catalog)
	return err
}

func (s *Server) readCatalog(ctx context.Context, session *sdk.ClientSession) (*Catalog, error) {
	clean := func(said string) string { return text.Clean(s.masks.Mask(said)) }
	hello := session.InitializeResult()
	info, offers := cmp.Or(hello.ServerInfo, &sdk.Implementation{}), cmp.Or(hello.Capabilities, &sdk.ServerCapabilities{})
	catalog := &Catalog{
		Version: text.OneLine(clean(info.Version), 40), Description: text.OneLine(clean(cmp.Or(info.Description, info.Title)), 200),
		Resources: offers.Resources != nil,
	}
	for listed, err := range session.Tools(ctx, nil) {
		switch {
		case refused(err) && offers.Tools == nil:
			return catalog, nil
		case err != nil:
			return nil, err
		case len(catalog.Tools) == maxListed:
			return nil, fmt.Errorf("it lists more than %d tools", maxListed)
		case listed == nil || listed.Name == "":
			continue
		}
		schema, _ := json.Marshal(listed.InputSchema) // it came as JSON
		schema = []byte(s.masks.Mask(string(schema)))
		if !json.Valid(schema) {
			schema = []byte("{}")
		}
		description := text.Clip(clean(cmp.Or(listed.Description, listed.Title)), maxDescription)
		catalog.Tools = append(catalog.Tools, Tool{Name: listed.Name, Description: description, Schema: schema})
	}
	return catalog, nil
}

// refresh lists the tools again if the server has said that they changed.
func (s *Server) refresh(ctx context.Context, l *link) *Catalog {
	l.listing.Lock()
	defer l.listing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, s.timing.answer)
	defer cancel()
	if l.stale.Swap(false) {
		if s.list(ctx, l) != nil {
			l.stale.Store(true) // the old list serves until then
		}
		s.update(l, func(status *Status) { status.Describe(l.catalog.Load()) })
	}
	return l.catalog.Load()
}
