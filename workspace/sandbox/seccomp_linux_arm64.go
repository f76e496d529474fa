package sandbox

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_AARCH64

var olderCalls = []writingCall{{number: unix.SYS_RENAMEAT, action: renaming, from: operand{1, 2}, to: operand{3, 4}}}
