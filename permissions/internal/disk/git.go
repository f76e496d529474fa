package disk

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/workspace/gitconfig"
)

// Git runs git in a folder, and returns its output.
type Git func(folder string, args ...string) (string, error)

var ErrSlow = errors.New("its history is too long to check for protected files; name fewer commits, as with -n")

const gitTimeout = 10 * time.Second

// RunGit returns a Git for use before any approval. It must run nothing that the
// repository's configuration names, so no command here looks into the working tree,
// whose files git passes through filters.
func RunGit(ctx context.Context) Git {
	return func(folder string, args ...string) (string, error) {
		ctx, stop := context.WithTimeout(ctx, gitTimeout)
		defer stop()
		safe := []string{"-C", folder, "-c", "core.fsmonitor=", "-c", "log.showSignature=false", "-c", "safe.bareRepository=explicit"}
		command := exec.CommandContext(ctx, "git", append(safe, args...)...)
		command.Env = slices.Concat(os.Environ(), gitconfig.NoFetch(), []string{"GIT_OPTIONAL_LOCKS=0"})
		output, err := command.Output()
		if ctx.Err() != nil {
			err = ErrSlow
		}
		return string(output), err
	}
}

// GitFile is a file of which git has some content.
type GitFile struct {
	Path    string   // as effects name it
	Objects []string // the names of that content
	// Assumed is set for an entry of the index that git takes for unchanged without looking.
	Assumed bool
}

// Repository returns the root of the working tree that a resolved folder is in. It is
// absolute, and empty if there is none.
func (v View) Repository(folder string) string {
	for folder = v.Abs(folder); !v.Exists(path.Join(folder, ".git")); folder = path.Dir(folder) {
		if folder == "/" {
			return ""
		}
	}
	return folder
}

// Rel names an absolute path as effects do.
func (v View) Rel(file string) string {
	if file == v.Workspace {
		return "."
	}
	return strings.TrimPrefix(file, strings.TrimSuffix(v.Workspace, "/")+"/")
}

// Indexed lists the entries of git's index that pathspecs select, and nothing where git cannot.
func (v View) Indexed(folder string, pathspecs ...string) (files []GitFile) {
	root := v.Repository(folder)
	if root == "" {
		return nil
	}
	listed, _ := v.Git(v.Abs(folder), append([]string{"ls-files", "-z", "-v", "--stage", "--full-name", "--"}, pathspecs...)...)
	for entry := range strings.SplitSeq(listed, "\x00") {
		facts, file, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(facts); len(fields) == 4 {
			assumed := fields[0] != "H" && fields[0] != "M"
			files = append(files, GitFile{Path: v.Rel(path.Join(root, file)), Objects: fields[2:3], Assumed: assumed})
		}
	}
	return files
}

// Differing lists the files in the diffs that a subcommand such as log would print.
// Its arguments must not make it compare the working tree.
func (v View) Differing(folder string, subcommand []string, args ...string) (files []GitFile, _ error) {
	root := v.Repository(folder)
	if root == "" {
		return nil, nil
	}
	format := strings.Fields("--raw -z --no-abbrev --no-renames --no-relative --no-textconv --no-ext-diff --no-color --format=")
	listed, err := v.Git(v.Abs(folder), slices.Concat(subcommand, format, args)...)
	places := map[string]int{}
	for records := strings.Split(listed, "\x00"); len(records) > 1; records = records[1:] {
		if !strings.HasPrefix(strings.TrimSpace(records[0]), ":") {
			continue
		}
		// A record is modes, objects and a status, and then a path or, for a rename, two.
		facts := strings.Fields(records[0])
		names := 1
		if status := facts[len(facts)-1]; len(facts) == 5 && (status[0] == 'R' || status[0] == 'C') {
			names = min(2, len(records)-1)
		}
		for range names {
			records = records[1:]
			if _, known := places[records[0]]; !known {
				places[records[0]] = len(files)
				files = append(files, GitFile{Path: v.Rel(path.Join(root, records[0]))})
			}
			file := &files[places[records[0]]]
			for _, object := range facts[len(facts)/2 : len(facts)-1] {
				if strings.Trim(object, "0") != "" {
					file.Objects = append(file.Objects, object)
				}
			}
		}
	}
	return files, err
}

// IsCommit reports whether a revision leads to a commit, and not to a file or a folder.
func (v View) IsCommit(folder, revision string) bool {
	_, err := v.Git(v.Abs(folder), "rev-parse", "--verify", "--quiet", "--end-of-options", cmp.Or(revision, "HEAD")+"^{commit}")
	return err == nil
}

func (v View) Object(folder, name string) (string, error) {
	return v.Git(v.Abs(folder), "cat-file", "blob", name)
}

const maxRead = 1 << 20

func (v View) ReadSmall(file string) ([]byte, error) {
	info, err := fs.Lstat(v.Root, v.inRoot(file))
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxRead {
		return nil, fs.ErrInvalid
	}
	return fs.ReadFile(v.Root, v.inRoot(file))
}

// Unchanged reports whether a file holds just what git's index has of it. It compares the
// content, because a command can put any name in the index.
func (v View) Unchanged(file GitFile) bool {
	content, err := v.ReadSmall(file.Path)
	if target, notLink := fs.ReadLink(v.Root, v.inRoot(file.Path)); notLink == nil {
		content, err = []byte(target), nil
	}
	blob := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
	name := file.Objects[0]
	return err == nil && (name == fmt.Sprintf("%x", sha1.Sum(blob)) || name == fmt.Sprintf("%x", sha256.Sum256(blob)))
}
