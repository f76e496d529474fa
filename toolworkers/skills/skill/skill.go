// Package skill finds and reads skills: folders with a SKILL.md, whose
// instructions an agent loads when it needs them.
package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// MaxFileSize bounds a SKILL.md, and each file that is loaded from beside it.
const MaxFileSize = 256 << 10

const (
	fileName = "SKILL.md"
	// These bound what a clone can make every start read, under each skills folder.
	maxDepth   = 3
	maxFolders = 500
)

// Skill is one SKILL.md.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Unlisted keeps it out of the prompt. It can still be loaded by name.
	Unlisted bool   `json:"unlisted,omitempty"`
	Source   string `json:"source"` // its file, as it was found

	Body   string `json:"-"`
	Folder string `json:"-"` // of its bundled files, with links resolved
	// LinkedOut is set if a symlink in the repository leads Folder out of the skills
	// folders. The files there may then not belong to the skill.
	LinkedOut bool `json:"-"`
}

// Library is where the user's own skills are.
type Library struct {
	Home      string
	ConfigDir string
}

// Set is the skills of one workspace, by name.
type Set struct {
	List     []Skill
	Problems []string // files that were skipped, and why
}

func skillFolders(folder string) []string {
	return []string{filepath.Join(folder, ".claude", "skills"), filepath.Join(folder, ".agents", "skills")}
}

// Load reads the user's skills, then those of each folder from the repository's
// root down to the workspace. A later one replaces an earlier one of its name.
func (l Library) Load(root string) Set {
	s := search{seen: map[string]bool{}, named: map[string]Skill{}}
	if filepath.IsAbs(l.Home) {
		s.searchFolders(skillFolders(l.Home))
	}
	if l.ConfigDir != "" {
		s.searchFolders([]string{filepath.Join(l.ConfigDir, "skills")})
	}
	folders := userfile.FromRoot(root)
	s.repository = folders[0]
	for _, folder := range folders {
		if folder != filepath.Clean(l.Home) {
			s.searchFolders(skillFolders(folder))
		}
	}
	s.List = slices.SortedFunc(maps.Values(s.named), func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return s.Set
}

type search struct {
	Set
	named map[string]Skill
	// seen holds folders and files with links resolved: installers link one
	// skill into every agent's folder.
	seen        map[string]bool
	repository  string // empty while the user's own folders are searched
	siblings    []string
	foldersLeft int
}

func (s *search) searchFolders(folders []string) {
	s.siblings = folders
	for _, folder := range folders {
		s.foldersLeft = maxFolders
		s.walk(folder, 0)
		if s.foldersLeft < 0 {
			s.Problems = append(s.Problems, fmt.Sprintf("%s has more than %d folders, and the rest were skipped", folder, maxFolders))
		}
	}
}

func (s *search) skip(path string, why error) {
	s.Problems = append(s.Problems, userfile.Skipped(path, why))
}

func (s *search) walk(folder string, depth int) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			s.skip(folder, err)
		}
		return
	}
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil || !s.visit(folder, resolved) {
		return
	}
	for _, entry := range entries {
		if depth > 0 && strings.EqualFold(entry.Name(), fileName) {
			s.add(filepath.Join(folder, entry.Name()), filepath.Join(resolved, entry.Name()), entry.Type()&fs.ModeSymlink != 0)
			return
		}
	}
	for _, entry := range entries {
		if depth == maxDepth || entry.Type().IsRegular() || IsSkipped(entry.Name()) {
			continue
		}
		s.foldersLeft--
		if s.foldersLeft >= 0 {
			s.walk(filepath.Join(folder, entry.Name()), depth+1)
		}
	}
}

// IsSkipped reports whether searches for skills and their files skip a name.
func IsSkipped(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

// visit records a path. It reports false if it was seen before, or is a symlink out of the repository.
func (s *search) visit(path, resolved string) bool {
	if s.seen[resolved] {
		return false
	}
	s.seen[resolved] = true
	if s.repository != "" && filepath.IsAbs(workspace.Rel(s.repository, resolved)) {
		s.skip(path, errors.New("it is a link that leads out of the repository; copy the skill in, or put it in ~/.agents/skills"))
		return false
	}
	return true
}

func (s *search) add(source, file string, linked bool) {
	folder := filepath.Dir(file)
	if linked {
		var err error
		if file, err = filepath.EvalSymlinks(file); err != nil {
			s.skip(source, err)
			return
		}
	}
	if !s.visit(source, file) {
		return
	}
	if strings.EqualFold(filepath.Base(file), fileName) {
		folder = filepath.Dir(file)
	} else if s.repository != "" {
		s.skip(source, errors.New("it is a link to a file that is no "+fileName+"; copy that file in"))
		return
	}
	content, err := secrets.ReadForModel(file, MaxFileSize)
	var found Skill
	if err == nil {
		found, err = parse(filepath.Base(filepath.Dir(source)), userfile.Decode(content))
	}
	if err != nil {
		s.skip(source, err)
		return
	}
	found.Source = source
	found.Folder = folder
	holds := func(skills string) bool { return !filepath.IsAbs(workspace.Rel(skills, folder)) }
	found.LinkedOut = s.repository != "" && !slices.ContainsFunc(s.siblings, holds)
	s.named[strings.ToLower(found.Name)] = found
}

// Find returns a skill by its name or its folder's, in any letter case.
func (s Set) Find(name string) (Skill, error) {
	name = strings.TrimLeft(strings.TrimSpace(name), "/$")
	at := slices.IndexFunc(s.List, func(found Skill) bool { return strings.EqualFold(found.Name, name) })
	if at < 0 {
		at = slices.IndexFunc(s.List, func(found Skill) bool { return strings.EqualFold(filepath.Base(filepath.Dir(found.Source)), name) })
	}
	if at >= 0 {
		return s.List[at], nil
	}
	return Skill{}, fmt.Errorf("there is no skill %q. %s", text.OneLine(name, maxName),
		strings.Join(append([]string{s.Describe()}, s.Problems...), "\n"))
}

// maxListing is how many bytes the list of skills may add to a prompt.
const maxListing = 8 << 10

// Listing has a line for each listed skill. To fit, it shortens the longest
// descriptions first, and leaves skills out last. It is empty if there are none.
func (s Set) Listing() string {
	listed := slices.DeleteFunc(slices.Clone(s.List), func(found Skill) bool { return found.Unlisted })
	for length := maxDescription; length >= 24; length = length * 3 / 4 {
		if listing := lines(listed, length); len(listing) <= maxListing {
			return listing
		}
	}
	names := lines(listed, 0)
	if len(names) <= maxListing {
		return names
	}
	const roomForNote = 80
	names = names[:strings.LastIndexByte(names[:maxListing-roomForNote], '\n')+1]
	return fmt.Sprintf("%sand %d more, which %s lists when it is given no name",
		names, len(listed)-strings.Count(names, "\n"), protocol.ToolSkill)
}

// Describe lists every skill in full.
func (s Set) Describe() string {
	if len(s.List) == 0 {
		return "There are no skills. Each is a file .agents/skills/NAME/" + fileName + ", in the workspace or the user's home."
	}
	return "The skills are:\n" + lines(s.List, maxDescription)
}

func lines(skills []Skill, descriptionLength int) string {
	all := make([]string, len(skills))
	for i, found := range skills {
		all[i] = "- " + found.Name
		if descriptionLength > 0 {
			all[i] += ": " + text.OneLine(found.Description, descriptionLength)
		}
	}
	return strings.Join(all, "\n")
}
