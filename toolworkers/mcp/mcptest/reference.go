package mcptest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Reference returns a program of the protocol's reference packages. It skips the
// test unless KAMAJI_TEST_MCP names a folder for them, where npm installs them once.
func Reference(t testing.TB, program string) string {
	t.Helper()
	folder := os.Getenv("KAMAJI_TEST_MCP")
	if !filepath.IsAbs(folder) {
		t.Skip("set KAMAJI_TEST_MCP to the full path of a folder for npm packages")
	}
	path := filepath.Join(folder, "node_modules", ".bin", program)
	if _, err := os.Stat(path); err != nil {
		install := exec.Command("npm", "install", "--prefix", folder, "--ignore-scripts", "@modelcontextprotocol/server-everything@2026.8.31",
			"@modelcontextprotocol/server-filesystem@2026.8.31", "@modelcontextprotocol/conformance@0.1.16")
		if output, err := install.CombinedOutput(); err != nil {
			t.Fatalf("npm install: %v\n%s", err, output)
		}
	}
	return path
}

// OnLoopback returns a variable that keeps Node's servers off the network, which
// the reference ones have no setting for.
func OnLoopback(t testing.TB) string {
	const script = `const { Server } = require("net"), bind = Server.prototype._listen2;
if (!bind) throw new Error("this Node cannot be held to loopback");
Server.prototype._listen2 = function (address, port, family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};`
	path := filepath.Join(t.TempDir(), "loopback.cjs")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	return `NODE_OPTIONS=--require "` + path + `"`
}
