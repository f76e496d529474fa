package snapshot

import "context"

// ScanCopy is the first scan of a folder that was just copied, times included, from a workspace
// of which original is a snapshot. It reads no file whose size, mode and time are as they are there.
func (s *Scanner) ScanCopy(ctx context.Context, original *Tree) (*Tree, error) {
	s.last, s.epoch, s.git, s.entries = original, s.Store.epoch, s.gitStamps(), 0
	s.copied = true
	defer func() { s.copied = false }()
	return s.Scan(ctx, Focus{})
}

// isCopyOf reports whether a file has what a copy keeps of another's stamp.
func (now stamp) isCopyOf(old stamp) bool {
	return now.kind == file && now.mode == old.mode && now.size == old.size && now.modified == old.modified
}
