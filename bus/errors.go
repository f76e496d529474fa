package bus

import (
	"errors"
	"fmt"
)

var (
	// ErrCancelled is the cause on a handler's context when its caller cancelled.
	ErrCancelled = errors.New("the caller cancelled")
	// ErrAbandoned is a cause with which a caller stops waiting, and does not mean
	// to end the work: what runs in another process goes on. A handler gets it too.
	ErrAbandoned = errors.New("the run was abandoned")
	// ErrGone reports that no process answers at an address.
	ErrGone = Error{Kind: "gone", Text: "no process answers"}
)

// Error is an error that keeps its identity across the bus, however it is wrapped.
// [errors.Is] compares only the kinds.
type Error struct{ Kind, Text string }

func (e Error) Error() string { return e.Text }

// Is reports whether target is of the same kind.
func (e Error) Is(target error) bool {
	other, ok := target.(Error)
	return ok && other.Kind == e.Kind
}

// Gone formats an error that is [ErrGone].
func Gone(format string, values ...any) error {
	return Error{Kind: ErrGone.Kind, Text: fmt.Sprintf(format, values...)}
}

// InvalidError is a refusal of what was asked, as opposed to a failure to do
// it. It keeps its type across the bus.
type InvalidError struct{ Err error }

func (e InvalidError) Error() string { return e.Err.Error() }
func (e InvalidError) Unwrap() error { return e.Err }

// Invalid formats an [InvalidError].
func Invalid(format string, values ...any) error {
	return InvalidError{Err: fmt.Errorf(format, values...)}
}

const (
	kindInvalid = "invalid"
	kindOther   = "other"
)

func kindOf(err error) string {
	if known, ok := errors.AsType[Error](err); ok {
		return known.Kind
	}
	if errors.As(err, &InvalidError{}) {
		return kindInvalid
	}
	return kindOther
}

func decodeError(kind, text string) error {
	switch kind {
	case kindInvalid:
		return InvalidError{Err: errors.New(text)}
	case kindOther:
		return errors.New(text)
	}
	return Error{Kind: kind, Text: text}
}
