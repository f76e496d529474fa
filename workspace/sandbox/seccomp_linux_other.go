//go:build linux && !amd64 && !arm64

package sandbox

// No system call is filtered or recorded here.
const architecture = 0

var olderCalls []writingCall
