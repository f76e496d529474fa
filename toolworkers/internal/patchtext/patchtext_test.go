package patchtext_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
)

const patch = "*** Begin Patch\n*** Add File: a b\n+$x `y`\n*** End Patch"

var sections = []patchtext.Section{{Kind: patchtext.Add, Path: "a b", Content: "$x `y`\n"}}

func TestWrappers(t *testing.T) {
	for _, wrapped := range []string{
		patch, "\n  " + patch + "  \n\n", "<<'EOF'\n" + patch + "\nEOF\n", "```diff\n" + patch + "\n```",
		strings.ReplaceAll(patch, "\n", "\r\n"), strings.Replace(patch, "*** End", "+*** End", 1),
	} {
		if got, err := patchtext.Parse(wrapped); err != nil || !reflect.DeepEqual(got, sections) {
			t.Errorf("%q gave %+v, %v", wrapped, got, err)
		}
	}
}

func TestOnlyACommandThatIsJustAPatchIsOne(t *testing.T) {
	heredoc := "\n" + patch + "\nEOF\n"
	for command, folder := range map[string]string{
		"apply_patch <<EOF" + heredoc: "", "applypatch '" + patch + "'": "", `cd "my dir" && apply_patch << "EOF"` + heredoc: "my dir",
	} {
		text, gotFolder := patchtext.InCommand(command)
		if got, err := patchtext.Parse(text); err != nil || gotFolder != folder || !reflect.DeepEqual(got, sections) {
			t.Errorf("%q gave %+v in %q, %v", command, got, gotFolder, err)
		}
	}
	for _, command := range []string{
		"cat <<EOF" + heredoc, "apply_patch <<EOF" + heredoc + "make",
		"apply_patch <<EOF && make" + heredoc, "make && apply_patch <<EOF" + heredoc,
		"cd $DIR && apply_patch <<EOF" + heredoc, "cd $(pwd) && apply_patch <<EOF" + heredoc,
		"cd <(ls) && apply_patch <<EOF" + heredoc, "apply_patch >log <<EOF" + heredoc,
	} {
		if text, _ := patchtext.InCommand(command); text != "" {
			t.Errorf("%q was taken for a patch", command)
		}
	}
}

func TestApplyPatchAmongOtherCommandsIsUsedAsAProgram(t *testing.T) {
	heredoc := "\n" + patch + "\nEOF\n"
	for command, stray := range map[string]bool{
		"apply_patch <<EOF" + heredoc + "make": true, "make && applypatch <<EOF" + heredoc: true, "cat <<EOF | apply_patch" + heredoc: true,
		"apply_patch < fix.patch; make": true, "bash -lc 'apply_patch <<EOF" + heredoc + "'": true,
		"apply_patch <<EOF\n" + patch + "`\nEOF\nmake": true,
		"apply_patch <<EOF\n-a\nEOF":                   true,
		"apply_patch <<EOF" + heredoc:                  false, "grep apply_patch *.go": false, "./apply_patch fix": false,
		"cat >notes <<EOF\napply_patch" + heredoc: false, "apply_patch() { patch -p1; }; apply_patch <fix": false,
	} {
		if got := patchtext.UsedAsProgram(command); (got != "") != stray {
			t.Errorf("%q gave %q", command, got)
		}
	}
}
