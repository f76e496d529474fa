package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// Errors that callers test for with [errors.Is]. A missing file is [fs.ErrNotExist].
var (
	ErrFolder   = errors.New("is a directory, not a file")
	ErrSpecial  = errors.New("is a FIFO, socket or device, not a regular file")
	ErrLink     = errors.New("leads through a symbolic link that was not there when it was approved; make the call again")
	ErrTooLarge = errors.New("is too large")
)

// pathError describes a failure without naming the system call.
type pathError struct {
	path  string
	cause error
}

func (e pathError) Unwrap() error { return e.cause }

func (e pathError) Error() string {
	var number syscall.Errno
	if !errors.As(e.cause, &number) {
		return fmt.Sprintf("%s %v", e.path, e.cause)
	}
	switch number {
	case syscall.ENOENT:
		return e.path + " does not exist"
	case syscall.ENOTDIR:
		return e.path + ": part of this path is a file, where a directory is needed"
	case syscall.ENOSPC, syscall.EDQUOT:
		return fmt.Sprintf("%s: %v; free some space and try again", e.path, number)
	}
	return fmt.Sprintf("%s: %v", e.path, number)
}

func withPath(path string, cause error) error {
	if cause == nil {
		return nil
	}
	return pathError{path: path, cause: cause}
}

// checkRegular returns why a file of this mode cannot be read or written, or nil.
func checkRegular(mode fs.FileMode) error {
	switch mode.Type() {
	case 0:
		return nil
	case fs.ModeDir:
		return ErrFolder
	case fs.ModeSymlink:
		return ErrLink
	}
	return ErrSpecial
}
