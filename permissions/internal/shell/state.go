package shell

import (
	"maps"
	"slices"
)

// state is what is known of the shell's state at one point. The zero state is a
// point that is never reached. States are immutable.
type state struct {
	folders   []string          // where it may be, as $PWD would say
	variables map[string]string // those whose value is certain, or is [anyInteger]
}

// unknownFolder stands for a working folder that is not known.
const unknownFolder = ""

// anyInteger stands for a variable's value that is a whole number, but not a known one.
const anyInteger = "\x00"

const maxFolders = 4

func (p state) reached() bool { return len(p.folders) > 0 }

// join returns what is known if the shell may have come by either way.
func (p state) join(other state) state {
	if !p.reached() {
		return other
	}
	if !other.reached() || p.equal(other) {
		return p
	}
	joined := state{folders: slices.Concat(p.folders, other.folders), variables: maps.Clone(p.variables)}
	slices.Sort(joined.folders)
	joined.folders = slices.Compact(joined.folders)
	if len(joined.folders) > maxFolders || joined.folders[0] == unknownFolder {
		joined.folders = []string{unknownFolder}
	}
	for name, value := range p.variables {
		theirs, known := other.variables[name]
		switch {
		case known && theirs == value:
		case known && valueOf(value).isInteger() && valueOf(theirs).isInteger():
			joined.variables[name] = anyInteger
		default:
			delete(joined.variables, name)
		}
	}
	return joined
}

func (p state) equal(other state) bool {
	return slices.Equal(p.folders, other.folders) && maps.Equal(p.variables, other.variables)
}

func (p state) with(name string, value word) state {
	variables := map[string]string{}
	maps.Copy(variables, p.variables)
	variables[name] = value.text
	if value.integer {
		variables[name] = anyInteger
	} else if !value.known() {
		delete(variables, name)
	}
	return state{folders: p.folders, variables: variables}
}

func valueOf(held string) word {
	if held == anyInteger {
		return someInteger
	}
	return word{text: held}
}

// dirState is a state with one working folder.
type dirState struct {
	folder    string
	variables map[string]string
}

func (s dirState) state() state { return state{folders: []string{s.folder}, variables: s.variables} }

func (s dirState) withoutVariables() state { return state{folders: []string{s.folder}} }

// dirStates returns one even for a point that is never reached, whose commands are
// still judged.
func (p state) dirStates() []dirState {
	if !p.reached() {
		return []dirState{{folder: unknownFolder}}
	}
	dirStates := make([]dirState, len(p.folders))
	for i, folder := range p.folders {
		dirStates[i] = dirState{folder, p.variables}
	}
	return dirStates
}

// outcome is where a command leaves the shell, if it succeeds and if it fails.
type outcome struct {
	ok, failed state
	prints     *listing // set if its output is nothing but the names of files
}

func outcomeAt(at state) outcome { return outcome{ok: at, failed: at} }

func (o outcome) either() state { return o.ok.join(o.failed) }
