package bus

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrCancelled is the cause on a handler's context when its caller cancelled.
	ErrCancelled = errors.New("the caller cancelled")
	// ErrAbandoned is the cancellation cause of a caller that stops waiting but wants work in another
	// process to continue. A handler gets it too.
	ErrAbandoned = errors.New("the run was abandoned")
	// ErrGone reports that no process answers at an address.
	ErrGone = Error{Kind: "gone", Text: "no process answers"}
)

// Error keeps its identity across the bus, even when wrapped. [errors.Is] compares only Kind.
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

// InvalidError rejects a request as wrong, as opposed to failing to carry it out. It keeps its type
// across the bus.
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

// KindOf names an error's type, for [DecodeError] in another process.
func KindOf(err error) string {
	known, isKnown := errors.AsType[Error](err)
	switch invalid := errors.As(err, &InvalidError{}); {
	case isKnown && invalid:
		return kindInvalid + " " + known.Kind
	case isKnown:
		return known.Kind
	case invalid:
		return kindInvalid
	}
	return kindOther
}

// DecodeError rebuilds an error from its kind and its text.
func DecodeError(kind, text string) error {
	if inner, ok := strings.CutPrefix(kind, kindInvalid+" "); ok {
		return InvalidError{Err: Error{Kind: inner, Text: text}}
	}
	switch kind {
	case kindInvalid:
		return InvalidError{Err: errors.New(text)}
	case kindOther:
		return errors.New(text)
	}
	return Error{Kind: kind, Text: text}
}
