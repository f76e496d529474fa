package snapshot

import (
	"cmp"

	"github.com/kamaji/kamaji/events"
)

// Difference is what changed between two snapshots, a folder before what it holds.
type Difference struct {
	Changes []events.FileChange
	LeftOut []events.LeftOut
}

// Compare looks only into folders whose hashes differ.
func Compare(before, after *Tree) Difference {
	var d Difference
	if before.root.hash != after.root.hash {
		d.folders("", before.root.entries, after.root.entries)
	}
	return d
}

func (d *Difference) folders(prefix string, before, after []Entry) {
	for len(before) > 0 || len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].name < after[0].name:
			d.entries(prefix+before[0].name, &before[0], nil)
			before = before[1:]
		case len(before) == 0 || after[0].name < before[0].name:
			d.entries(prefix+after[0].name, nil, &after[0])
			after = after[1:]
		default:
			if before[0].hash != after[0].hash || before[0].stamp != after[0].stamp {
				d.entries(prefix+before[0].name, &before[0], &after[0])
			}
			before, after = before[1:], after[1:]
		}
	}
}

func (d *Difference) entries(path string, before, after *Entry) {
	var inside [2][]Entry
	for i, side := range [...]*Entry{before, after} {
		switch {
		case side == nil:
		case side.hasContent():
			inside[i] = side.entries
		case before != nil && after != nil && before.stamp == after.stamp:
			return // only the ignore rules changed
		case side.Omitted == Repository && after == nil:
			d.LeftOut = append(d.LeftOut, events.LeftOut{Path: path, Reason: "a git repository, which was removed"})
			return
		default:
			d.LeftOut = append(d.LeftOut, events.LeftOut{Path: path, Reason: side.Omitted.String()})
			return
		}
	}
	if before.State() != after.State() {
		ignored := cmp.Or(after, before).Omitted == Ignored
		d.Changes = append(d.Changes, events.FileChange{Path: path, Before: before.State(), After: after.State(), Ignored: ignored})
	}
	d.folders(path+"/", inside[0], inside[1])
}
