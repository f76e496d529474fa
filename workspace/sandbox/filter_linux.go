package sandbox

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// What a seccomp filter is given of a system call.
var (
	loadNumber       = bpf.LoadAbsolute{Off: 0, Size: 4}
	loadArchitecture = bpf.LoadAbsolute{Off: 4, Size: 4}
)

// loadArgument loads the lower half of one, counted from 1.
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

// closedCalls lead to what no namespace divides: the user's keyrings, and, through
// io_uring, all that a filter would refuse or report. Programs do without them on old kernels.
var closedCalls = []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP}

// closeCalls holds for every thread of this process, and all that they start. It also closes
// AF_VSOCK, which reaches a virtual machine's host from any network namespace.
func closeCalls() error {
	if architecture == 0 {
		return nil
	}
	const firstX32Call = 1 << 30
	program := []bpf.Instruction{
		// Another architecture has other numbers for the same calls.
		loadArchitecture, bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture, SkipTrue: 1}, refuse(unix.ENOSYS),
		loadNumber, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstX32Call, SkipTrue: 1}, refuse(unix.ENOSYS),
	}
	for _, call := range closedCalls {
		program = append(program, when(call, refuse(unix.ENOSYS))...)
	}
	program = append(program, when(unix.SYS_SOCKET, append([]bpf.Instruction{loadArgument(1)}, when(unix.AF_VSOCK, refuse(unix.EAFNOSUPPORT))...)...)...)
	_, err := install(append(program, proceed), unix.SECCOMP_FILTER_FLAG_TSYNC)
	return err
}

// reportWrites has the calling thread, and all that it forks, stop before each write
// until the listener that it returns lets them go on.
func reportWrites() (listener int, err error) {
	if architecture == 0 {
		return 0, errors.ErrUnsupported
	}
	program := []bpf.Instruction{loadNumber}
	for _, call := range writingCalls {
		then := []bpf.Instruction{notify}
		if call.action == opening && call.flags > 0 {
			then = []bpf.Instruction{loadArgument(call.flags), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: writingFlags, SkipFalse: 1}, notify, proceed}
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
