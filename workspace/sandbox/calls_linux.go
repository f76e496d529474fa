package sandbox

import "golang.org/x/sys/unix"

// action is what a system call does to the file that it names.
type action int

const (
	opening action = iota
	creating
	removing
	renaming
	truncating
	changingMode
)

// writingCall is a system call that can change a file. Its other fields are the
// places of arguments, counted from 1.
type writingCall struct {
	number uint32
	action action
	from   operand
	to     operand // of a rename
	flags  int     // of an open or a rename
}

// operand names a file by a path, from a folder's descriptor if there is one, or by a descriptor alone.
type operand struct{ descriptor, path int }

// The flags of creat are implied, and those of openat2 are behind a pointer, where a filter cannot test them.
const (
	impliedFlags = -1
	pointedFlags = -2
)

// writingCalls leaves out those that need a descriptor which is open for writing.
var writingCalls = append([]writingCall{
	{number: unix.SYS_OPENAT, action: opening, from: operand{1, 2}, flags: 3},
	{number: unix.SYS_OPENAT2, action: opening, from: operand{1, 2}, flags: pointedFlags},
	{number: unix.SYS_MKDIRAT, action: creating, from: operand{1, 2}},
	{number: unix.SYS_MKNODAT, action: creating, from: operand{1, 2}},
	{number: unix.SYS_SYMLINKAT, action: creating, from: operand{2, 3}},
	{number: unix.SYS_LINKAT, action: creating, from: operand{3, 4}},
	{number: unix.SYS_UNLINKAT, action: removing, from: operand{1, 2}},
	{number: unix.SYS_RENAMEAT2, action: renaming, from: operand{1, 2}, to: operand{3, 4}, flags: 5},
	{number: unix.SYS_TRUNCATE, action: truncating, from: operand{path: 1}},
	{number: unix.SYS_FCHMOD, action: changingMode, from: operand{descriptor: 1}},
	{number: unix.SYS_FCHMODAT, action: changingMode, from: operand{1, 2}},
	{number: unix.SYS_FCHMODAT2, action: changingMode, from: operand{1, 2}},
	// cp sets a mode by way of an access list.
	{number: unix.SYS_SETXATTR, action: changingMode, from: operand{path: 1}},
	{number: unix.SYS_FSETXATTR, action: changingMode, from: operand{descriptor: 1}},
}, olderCalls...)

const writingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
