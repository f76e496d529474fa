package lsp

import (
	"context"
	"time"

	"github.com/charmbracelet/x/powernap/pkg/lsp/protocol"
)

// document is a file that is open in a server, which then uses this text in place of the disk's.
type document struct {
	text string
	used time.Time
}

// show opens a file with a text, or changes it to that.
func (c *connection) show(ctx context.Context, path, text string) error {
	open := c.documents[path]
	if open != nil && open.text == text {
		return nil
	}
	return c.send(ctx, path, text)
}

// send is show, even if the server has that text. The server then checks the file again.
func (c *connection) send(ctx context.Context, path, text string) error {
	uri := c.uri(path)
	c.version++
	c.update(func() { c.awaited[uri] = c.version })
	open := c.documents[path]
	if open == nil {
		c.documents[path] = &document{text: text, used: time.Now()}
		return c.rpc.Notify(ctx, "textDocument/didOpen", protocol.DidOpenTextDocumentParams{TextDocument: protocol.TextDocumentItem{
			URI: uri, LanguageID: protocol.LanguageKind(languageID(path)), Version: c.version, Text: text,
		}})
	}
	open.text = text
	return c.rpc.Notify(ctx, "textDocument/didChange", protocol.DidChangeTextDocumentParams{
		TextDocument:   protocol.VersionedTextDocumentIdentifier{Version: c.version, TextDocumentIdentifier: c.identify(path)},
		ContentChanges: []protocol.TextDocumentContentChangeEvent{{Value: protocol.TextDocumentContentChangeWholeDocument{Text: text}}},
	})
}

func (c *connection) identify(path string) protocol.TextDocumentIdentifier {
	return protocol.TextDocumentIdentifier{URI: c.uri(path)}
}

func (c *connection) save(ctx context.Context, path string) error {
	if !c.saves {
		return nil
	}
	return c.rpc.Notify(ctx, "textDocument/didSave", protocol.DidSaveTextDocumentParams{TextDocument: c.identify(path)})
}

func (c *connection) hide(ctx context.Context, path string) error {
	delete(c.documents, path)
	c.update(func() { delete(c.awaited, c.uri(path)) })
	return c.rpc.Notify(ctx, "textDocument/didClose", protocol.DidCloseTextDocumentParams{TextDocument: c.identify(path)})
}

// announce tells the server of files that have changed on disk.
func (c *connection) announce(ctx context.Context, changes map[string]protocol.FileChangeType) error {
	var params protocol.DidChangeWatchedFilesParams
	for path, change := range changes {
		params.Changes = append(params.Changes, protocol.FileEvent{URI: c.uri(path), Type: change})
	}
	if len(changes) == 0 {
		return nil
	}
	return c.rpc.Notify(ctx, "workspace/didChangeWatchedFiles", params)
}
