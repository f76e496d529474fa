package sandbox

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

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

// writingCall is a system call that can change a file. from, to and flags are argument positions, counted from 1.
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

// The fields of seccomp_data.
var (
	loadNumber       = bpf.LoadAbsolute{Off: 0, Size: 4}
	loadArchitecture = bpf.LoadAbsolute{Off: 4, Size: 4}
)

// loadArgument loads the low 32 bits of an argument, counted from 1.
func loadArgument(place int) bpf.Instruction {
	return bpf.LoadAbsolute{Off: uint32(8 + 8*place), Size: 4}
}

var (
	proceed = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	notify  = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
)

func refuse(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// when runs some instructions if what was loaded has a value.
func when(value uint32, then ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(then))}}, then...)
}

// blockedCalls reach what no namespace isolates: the user's keyrings and, through io_uring, every operation that a
// filter would refuse or report. Programs cope without them, as on old kernels.
var blockedCalls = []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP}

// blockCalls applies to every thread of this process and all their children. It also blocks AF_VSOCK, which reaches a
// virtual machine's host from any network namespace.
func blockCalls() error {
	if architecture == 0 {
		return nil
	}
	const firstX32Call = 1 << 30
	program := []bpf.Instruction{
		// Another architecture has other numbers for the same calls.
		loadArchitecture, bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture, SkipTrue: 1}, refuse(unix.ENOSYS),
		loadNumber, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstX32Call, SkipTrue: 1}, refuse(unix.ENOSYS),
	}
	for _, call := range blockedCalls {
		program = append(program, when(call, refuse(unix.ENOSYS))...)
	}
	refuseVsock := append([]bpf.Instruction{loadArgument(1)}, when(unix.AF_VSOCK, refuse(unix.EAFNOSUPPORT))...)
	program = append(program, when(unix.SYS_SOCKET, refuseVsock...)...)
	_, err := install(append(program, proceed), unix.SECCOMP_FILTER_FLAG_TSYNC)
	return err
}

// reportWrites makes the calling thread and its children stop before each write, until the returned listener answers.
func reportWrites() (listener int, err error) {
	if architecture == 0 {
		return 0, errors.ErrUnsupported
	}
	program := []bpf.Instruction{loadNumber}
	for _, call := range writingCalls {
		then := []bpf.Instruction{notify}
		if call.action == opening && call.flags > 0 {
			ifWriting := bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: writingFlags, SkipFalse: 1}
			then = []bpf.Instruction{loadArgument(call.flags), ifWriting, notify, proceed}
		}
		program = append(program, when(call.number, then...)...)
	}
	program = append(program, proceed)
	// Before Linux 5.19, a signal can interrupt a call that waits.
	listener, err = install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		return install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	return listener, err
}

func install(program []bpf.Instruction, flags uintptr) (int, error) {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return 0, err
	}
	filter := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW // or older kernels slow the process down
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return int(result), nil
}
