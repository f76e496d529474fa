package view

import (
	"fmt"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

const gradientAgent = "moe"

// SpinnerStep is how long a spinner shows each of its frames.
const SpinnerStep = 100 * time.Millisecond

// Name is a persona's name as it signs its replies.
func Name(agent string) styled.Line {
	if agent == "" {
		return nil
	}
	initial, size := utf8.DecodeRuneInString(agent)
	name := styled.Of(styled.Accent|styled.Bold, string(unicode.ToUpper(initial))+agent[size:])
	if agent == gradientAgent {
		return styled.Gradient(name)
	}
	return name
}

// Spinner returns the frame for a moment.
func Spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[now.UnixMilli()/SpinnerStep.Milliseconds()%int64(len(frames))])
}

// Tokens formats a count in a few characters.
func Tokens(n int) string {
	switch {
	case n < 1000:
		return strconv.Itoa(n)
	case n < 99_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	case n < 999_500:
		return fmt.Sprintf("%.0fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}
