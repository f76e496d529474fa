package gitmove

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/gitrepo"
)

// The files and folders that hold a repository's state, apart from its objects.
var (
	ownFiles    = []string{"HEAD", "index", headLog, "ORIG_HEAD", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD"}
	commonFiles = []string{"config", "packed-refs", stashLog}
	refFolders  = []string{"refs", "reftable"}
)

// maxRefs bounds the refs that have a file of their own, since each costs time at every step.
const maxRefs = 2000

// StateNames lists those files and folders, as a repository with one working tree has them.
func StateNames() []string { return slices.Concat(ownFiles, commonFiles, refFolders) }

// StateFiles returns the path of each file that may hold some of a repository's state, by
// its name in a repository with one working tree. It returns none if there are too many.
func StateFiles(r gitrepo.Repository) map[string]string {
	if r.Own == "" {
		return nil
	}
	files := map[string]string{}
	for _, folder := range refFolders {
		_ = filepath.WalkDir(filepath.Join(r.Common, folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && !strings.HasSuffix(path, ".lock") {
				files[path[len(r.Common)+1:]] = path
			}
			if len(files) > maxRefs {
				return fs.SkipAll
			}
			return nil
		})
	}
	if len(files) > maxRefs {
		return nil
	}
	for _, name := range ownFiles {
		files[name] = filepath.Join(r.Own, name)
	}
	for _, name := range commonFiles {
		files[name] = filepath.Join(r.Common, name)
	}
	return files
}
