package shell

import (
	"maps"
	"slices"
)

// place is what is known of the shell's state at one point. The zero place is a
// point that is never reached. Places are values: none is changed once made.
type place struct {
	folders   []string          // where it may be, as $PWD would say
	variables map[string]string // those whose value is certain, or is [anyInteger]
}

// anywhere stands for a working folder that is not known.
const anywhere = ""

// anyInteger stands for a variable's value that is a whole number, but not a known one.
const anyInteger = "\x00"

const maxFolders = 4

func (p place) reached() bool { return len(p.folders) > 0 }

// join returns what is known if the shell may have come by either way.
func (p place) join(other place) place {
	if !p.reached() {
		return other
	}
	if !other.reached() || p.equal(other) {
		return p
	}
	joined := place{folders: slices.Concat(p.folders, other.folders), variables: maps.Clone(p.variables)}
	slices.Sort(joined.folders)
	joined.folders = slices.Compact(joined.folders)
	if len(joined.folders) > maxFolders || joined.folders[0] == anywhere {
		joined.folders = []string{anywhere}
	}
	for name, value := range p.variables {
		switch theirs, known := other.variables[name]; {
		case known && theirs == value:
		case known && valueOf(value).isInteger() && valueOf(theirs).isInteger():
			joined.variables[name] = anyInteger
		default:
			delete(joined.variables, name)
		}
	}
	return joined
}

func (p place) equal(other place) bool {
	return slices.Equal(p.folders, other.folders) && maps.Equal(p.variables, other.variables)
}

func (p place) with(name string, value word) place {
	variables := map[string]string{name: value.text}
	for other, text := range p.variables {
		if other != name {
			variables[other] = text
		}
	}
	if value.integer {
		variables[name] = anyInteger
	} else if !value.known() {
		delete(variables, name)
	}
	return place{folders: p.folders, variables: variables}
}

// valueOf returns what a place holds for a variable, as a word.
func valueOf(held string) word {
	if held == anyInteger {
		return someInteger
	}
	return word{text: held}
}

// spot is a place with one working folder.
type spot struct {
	folder    string
	variables map[string]string
}

func (s spot) place() place { return place{folders: []string{s.folder}, variables: s.variables} }

// spots has one even for a point that is never reached, whose commands are
// judged all the same.
func (p place) spots() []spot {
	if !p.reached() {
		return []spot{{folder: anywhere}}
	}
	spots := make([]spot, len(p.folders))
	for i, folder := range p.folders {
		spots[i] = spot{folder, p.variables}
	}
	return spots
}

// outcome is where a command leaves the shell, if it succeeds and if it fails.
type outcome struct {
	ok, failed place
	prints     *listing // set if its output is nothing but the names of files
}

func stays(at place) outcome { return outcome{ok: at, failed: at} }

func (o outcome) either() place { return o.ok.join(o.failed) }
