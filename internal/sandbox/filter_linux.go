package sandbox

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The fields of a system call, as a seccomp filter is given them.
const (
	callNumber       = 0
	callArchitecture = 4
	firstArgument    = 16 // its lower half
)

// closedCalls lead to what no namespace divides: the user's keyrings, and, through
// io_uring, any call that this filter refuses. Programs do without them on old kernels.
var closedCalls = []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP}

// filterCalls holds for every thread of this process, and all that they start. It also closes
// AF_VSOCK, which reaches a virtual machine's host from any network namespace.
func filterCalls() error {
	native, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil
	}
	const firstX32Call = 1 << 30
	refuse := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	program := []bpf.Instruction{
		// Another architecture has other numbers for the same calls.
		bpf.LoadAbsolute{Off: callArchitecture, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: native, SkipTrue: 1}, refuse(unix.ENOSYS),
		bpf.LoadAbsolute{Off: callNumber, Size: 4}, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstX32Call, SkipTrue: 1}, refuse(unix.ENOSYS),
	}
	for _, call := range closedCalls {
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: call, SkipFalse: 1}, refuse(unix.ENOSYS))
	}
	program = append(program,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.SYS_SOCKET, SkipFalse: 3},
		bpf.LoadAbsolute{Off: firstArgument, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.AF_VSOCK, SkipFalse: 1}, refuse(unix.EAFNOSUPPORT),
		bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW},
	)
	raw, err := bpf.Assemble(program)
	if err != nil {
		return err
	}
	filter := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	const flags = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW // the second spares older kernels a slow mode
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
