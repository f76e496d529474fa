package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/secrets"
)

type diffInput struct {
	Path   string `json:"path,omitempty"`
	Staged bool   `json:"staged,omitempty"`
	Base   string `json:"base,omitempty" jsonschema:"commit to compare with"`
}

type diffSummary struct {
	Files int `json:"files"`
}

func (t tools) diff() *tool.Tool {
	return tool.Define(tool.Definition[diffInput]{
		Name: "git_diff", Family: family, Kind: tool.Read,
		Description: "Show unstaged changes to tracked files, or staged ones.",
		Synonyms:    paths.Synonyms("path", "staged cached", "base ref commit target"),
		FromText:    func(text string) (diffInput, error) { return diffInput{Path: strings.TrimSpace(text)}, nil },
		Subject:     func(in diffInput) string { return in.Path },
		Effects: func(call *tool.Call, in diffInput) (events.Effects, error) {
			path, err := resolveEntry(call, cmp.Or(in.Path, "."))
			return events.Effects{Reads: []string{path}}, err
		},
		Run: t.runDiff,
	})
}

// resolveEntry resolves a path as git does, for which a symlink is a file of its
// own. It refuses one outside the workspace.
func resolveEntry(call *tool.Call, path string) (string, error) {
	resolved, err := paths.ResolveEntry(call, path)
	if err != nil {
		return "", err
	}
	if filepath.IsAbs(resolved) {
		return "", fmt.Errorf("%s is outside the workspace; run git through the shell for that", paths.Show(path))
	}
	return resolved, nil
}

func (t tools) runDiff(ctx context.Context, call *tool.Call, in diffInput) (tool.Result, error) {
	r, err := t.readFiles(ctx, call.Workspace)
	if err != nil {
		return tool.Result{}, err
	}
	args := []string{
		"diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative", "--src-prefix=a/", "--dst-prefix=b/",
		"--ignore-submodules=dirty", "--submodule=short", "-O/dev/null",
	}
	emptyMessage := "No unstaged changes"
	if in.Staged {
		args = append(args, "--cached")
		emptyMessage = "No staged changes"
	}
	if in.Base != "" {
		// Only a commit will do: against a tree or a blob, files would go by other names.
		commit, err := r.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", in.Base+"^{commit}")
		commit = strings.TrimSpace(commit)
		if err != nil || strings.Trim(commit, "0123456789abcdef") != "" {
			return tool.Result{}, fmt.Errorf("%q names no commit; give one branch, tag or hash, such as HEAD~1", in.Base)
		}
		args = append(args, commit)
		emptyMessage = "No changes from " + in.Base
	}
	path := call.Approved.Reads[0]
	patch, err := r.run(ctx, slices.Concat(args, []string{"--"}, pathspecs(path))...)
	if errors.Is(err, program.ErrTooMuch) {
		err = fmt.Errorf("%w; give a path to see a part of it", err)
	}
	switch {
	case err != nil:
		return tool.Result{}, err
	case patch == "" && path != ".":
		return tool.Result{Output: emptyMessage + " in " + paths.Show(path), Metadata: diffSummary{}}, nil
	case patch == "":
		return tool.Result{Output: emptyMessage, Metadata: diffSummary{}}, nil
	}
	files, hidden := splitPatch(patch), unreadable(call)
	all := len(files)
	files = slices.DeleteFunc(files, func(file string) bool {
		paths := pathsIn(file, r.prefix)
		// A file that holds only settings now may have held a token.
		hadToken := slices.ContainsFunc(paths, secrets.IsSettingsFile) && secrets.HoldsCredential(file)
		return len(paths) == 0 || slices.ContainsFunc(paths, hidden) || hadToken
	})
	for i, file := range files {
		// Git treats a PDF with no NUL as text.
		head, _, hasHunks := strings.Cut(file, "\n@@")
		if hasHunks && strings.EqualFold(filepath.Ext(pathsIn(file, r.prefix)[0]), ".pdf") {
			files[i] = head + "\nThe PDF differs; " + textfile.PDFAdvice + "\n"
		}
	}
	shown := strings.Join(files, "")
	result := tool.Result{Output: text.Clean(shown), Metadata: diffSummary{Files: len(files)}}
	noteEncoding(&result, shown)
	noteLeftOut(&result, all-len(files))
	return result, nil
}

const (
	plainHeader    = "diff --git "
	combinedHeader = "diff --cc "
	unmergedHeader = "* Unmerged path "
)

// splitPatch cuts a patch into its files. A line of content cannot pass for a
// header, since it starts with a space or a sign.
func splitPatch(patch string) []string {
	var files []string
	start, at := 0, 0
	for line := range strings.Lines(patch) {
		if at > 0 && (strings.HasPrefix(line, "diff --") || strings.HasPrefix(line, unmergedHeader)) {
			files = append(files, patch[start:at])
			start = at
		}
		at += len(line)
	}
	return append(files, patch[start:])
}

// pathsIn returns the paths that one file's patch is about, and none if it cannot tell.
func pathsIn(patch, prefix string) []string {
	head, _, _ := strings.Cut(patch, "\n@@")
	lines := strings.Split(head, "\n")
	if path, ok := strings.CutPrefix(lines[0], unmergedHeader); ok {
		return []string{path}
	}
	if path, ok := strings.CutPrefix(lines[0], combinedHeader); ok {
		// Whether --relative holds for a combined diff depends on git's version.
		return []string{unquote(path), strings.TrimPrefix(unquote(path), prefix)}
	}
	var paths []string
	for _, line := range lines[1:] {
		for _, lead := range []string{"rename from ", "rename to ", "copy from ", "copy to "} {
			if path, ok := strings.CutPrefix(line, lead); ok {
				paths = append(paths, unquote(path))
			}
		}
	}
	// Otherwise the header has one path twice, whatever spaces are in it.
	if both, ok := strings.CutPrefix(lines[0], plainHeader); ok && len(paths) == 0 {
		if path, ok := strings.CutPrefix(unquote(both[:len(both)/2]), "a/"); ok {
			return []string{path}
		}
	}
	return paths
}

// unquote reads a path as git prints it: as it is, or as a C string. Its bytes
// need not be UTF-8.
func unquote(printed string) string {
	rest, quoted := strings.CutPrefix(printed, `"`)
	if !quoted {
		return printed
	}
	var path []byte
	for rest = strings.TrimSuffix(rest, `"`); rest != ""; {
		escaped, _, tail, err := strconv.UnquoteChar(rest, '"')
		if err != nil || rest[0] != '\\' {
			escaped, tail = rune(rest[0]), rest[1:]
		}
		path = append(path, byte(escaped))
		rest = tail
	}
	return string(path)
}
