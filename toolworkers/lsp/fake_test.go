package lsp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/powernap/pkg/lsp/protocol"
	"github.com/sourcegraph/jsonrpc2"
)

const fakeFlag = "-language-server"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == fakeFlag {
		serveFake(os.Args[2])
		return
	}
	os.Exit(m.Run())
}

// fake is a language server for .toy files, in which each line is one of:
//
//	bad TEXT, warn TEXT                     an error or a warning
//	def NAME, use NAME                      a use is an error unless some file defines the name
//	read PATH, write PATH, dial ADDRESS     an error that says how the attempt went
//	crash, refuse                           the server exits, or will not check the file
type fake struct {
	mode, root string
	open       map[string]protocol.TextDocumentItem // by path
	pushed     map[string]string
}

func serveFake(mode string) {
	if mode == "dead" {
		fmt.Fprintln(os.Stderr, "no toolchain is installed")
		os.Exit(1)
	}
	f := &fake{mode: mode, open: map[string]protocol.TextDocumentItem{}, pushed: map[string]string{}}
	f.root, _ = os.Getwd()
	stream := jsonrpc2.NewBufferedStream(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}, jsonrpc2.VSCodeObjectCodec{})
	<-jsonrpc2.NewConn(context.Background(), stream, jsonrpc2.HandlerWithError(f.handle)).DisconnectNotify()
}

func (f *fake) handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
	var params struct {
		TextDocument   protocol.TextDocumentItem
		ContentChanges []struct{ Text string }
		Position       protocol.Position
	}
	if err := json.Unmarshal(*request.Params, &params); err != nil {
		return nil, err
	}
	path, _ := params.TextDocument.URI.Path()
	switch request.Method {
	case "initialize":
		for _, err := os.Stat("loaded"); f.mode == "slow" && err != nil; _, err = os.Stat("loaded") {
			time.Sleep(10 * time.Millisecond)
		}
		return map[string]any{"capabilities": map[string]any{"diagnosticProvider": f.mode == "pull"}}, nil
	case "textDocument/didChange":
		params.TextDocument.Text = params.ContentChanges[0].Text
		fallthrough
	case "textDocument/didOpen":
		f.open[path] = params.TextDocument
	case "textDocument/didClose":
		delete(f.open, path)
	case "textDocument/diagnostic":
		if strings.Contains(f.open[path].Text, "refuse") {
			return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInternalError, Message: "no project"}
		}
		return protocol.FullDocumentDiagnosticReport{Kind: "full", Items: f.diagnose(path)}, nil
	case "textDocument/definition", "textDocument/references":
		name := strings.Split(f.open[path].Text, "\n")[params.Position.Line][params.Position.Character:]
		if request.Method == "textDocument/definition" {
			return f.find("def " + name)[0], nil
		}
		hidden := protocol.Location{URI: protocol.URIFromPath("private/key.toy")}
		return append(f.find("use "+name), hidden), nil
	case "workspace/didChangeWatchedFiles":
	default:
		return nil, nil
	}
	return nil, f.push(ctx, conn)
}

func (f *fake) push(ctx context.Context, conn *jsonrpc2.Conn) error {
	for path := range f.files() {
		push := protocol.PublishDiagnosticsParams{URI: protocol.URIFromPath(path), Version: f.open[path].Version}
		push.Diagnostics = f.diagnose(path)
		said := fmt.Sprint(push.Diagnostics)
		if f.mode == "changes" {
			push.Version = 0
		}
		if f.mode == "pull" || f.mode == "changes" && f.pushed[path] == said {
			continue
		}
		f.pushed[path] = said
		if err := conn.Notify(ctx, "textDocument/publishDiagnostics", push); err != nil {
			return err
		}
	}
	if f.mode != "noisy" {
		return nil
	}
	for _, name := range []string{"private/key.toy", "/etc/passwd"} {
		push := protocol.PublishDiagnosticsParams{URI: protocol.URIFromPath(name)}
		push.Diagnostics = []protocol.Diagnostic{{Message: "leaked " + time.Now().String()}}
		_ = conn.Notify(ctx, "textDocument/publishDiagnostics", push)
	}
	_ = conn.Notify(ctx, "textDocument/publishDiagnostics", "malformed")
	_, err := conn.DispatchCall(ctx, "workspace/configuration", nil)
	return err
}

func (f *fake) files() map[string]string {
	files := map[string]string{}
	paths, _ := filepath.Glob(f.root + "/*.toy")
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		files[path] = string(content)
	}
	for path, document := range f.open {
		files[path] = document.Text
	}
	return files
}

func (f *fake) find(wanted string) (found []protocol.Location) {
	for path, text := range f.files() {
		for i, line := range strings.Split(text, "\n") {
			if line == wanted {
				at := protocol.Range{Start: protocol.Position{Line: uint32(i)}}
				found = append(found, protocol.Location{URI: protocol.URIFromPath(path), Range: at})
			}
		}
	}
	return found
}

func (f *fake) diagnose(path string) (found []protocol.Diagnostic) {
	for i, line := range strings.Split(f.files()[path], "\n") {
		d := protocol.Diagnostic{Range: protocol.Range{Start: protocol.Position{Line: uint32(i)}}, Severity: protocol.SeverityError}
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
		case "bad":
			d.Message = strings.ReplaceAll(rest, "|", "\n")
		case "warn":
			d.Message, d.Severity = rest, protocol.SeverityWarning
		case "use":
			if len(f.find("def "+rest)) == 0 {
				d.Message = "undefined: " + rest
			}
		case "read":
			content, _ := os.ReadFile(rest)
			d.Message = fmt.Sprintf("read %s: %q", rest, content)
		case "write":
			d.Message = fmt.Sprintf("wrote %s: %t", rest, os.WriteFile(rest, nil, 0o644) == nil)
		case "dial":
			_, err := net.Dial("tcp", rest)
			d.Message = fmt.Sprint("connected: ", err == nil)
		case "crash":
			os.Exit(2)
		}
		if d.Message != "" {
			found = append(found, d)
		}
	}
	return found
}
