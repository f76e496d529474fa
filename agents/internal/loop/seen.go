package loop

import (
	"maps"
	"path"
	"strings"
)

// noteOwnChanges keeps the agent's own changes from making its view of a file stale.
// What only changed while its command ran may be the user's, unless the command names it.
func (s *State) noteOwnChanges(call *Call) {
	turn := &s.Turn
	if turn.read == nil {
		turn.read = map[string]string{}
	}
	for file, hash := range call.Result.Seen {
		turn.read[file] = hash
		if len(call.Effects.Writes) > 0 {
			s.Seen[file] = hash
		}
	}
	for _, change := range call.Result.Changes {
		own := !call.Effects.Delegates && (!change.Inferred || strings.Contains(call.Effects.Command, path.Base(change.Path)))
		if own && s.Seen[change.Path] == change.Before.Hash {
			s.Seen[change.Path] = change.After.Hash
			delete(turn.read, change.Path)
		}
	}
}

// noteReads counts a read only once its step is over: an overwrite in the same reply
// was written blind.
func (s *State) noteReads() {
	maps.Copy(s.Seen, s.Turn.read)
	clear(s.Turn.read)
}
