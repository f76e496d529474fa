package sandbox

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_X86_64

var olderCalls = []writingCall{
	{number: unix.SYS_OPEN, action: opening, from: operand{path: 1}, flags: 2},
	{number: unix.SYS_CREAT, action: opening, from: operand{path: 1}, flags: impliedFlags},
	{number: unix.SYS_MKDIR, action: creating, from: operand{path: 1}},
	{number: unix.SYS_MKNOD, action: creating, from: operand{path: 1}},
	{number: unix.SYS_SYMLINK, action: creating, from: operand{path: 2}},
	{number: unix.SYS_LINK, action: creating, from: operand{path: 2}},
	{number: unix.SYS_UNLINK, action: removing, from: operand{path: 1}},
	{number: unix.SYS_RMDIR, action: removing, from: operand{path: 1}},
	{number: unix.SYS_RENAME, action: renaming, from: operand{path: 1}, to: operand{path: 2}},
	{number: unix.SYS_RENAMEAT, action: renaming, from: operand{1, 2}, to: operand{3, 4}},
	{number: unix.SYS_CHMOD, action: changingMode, from: operand{path: 1}},
}
