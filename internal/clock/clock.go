// Package clock has waits that a context can end.
package clock

import (
	"context"
	"time"
)

// Sleep waits for a duration, and returns ctx's error if that has ended by then.
func Sleep(ctx context.Context, duration time.Duration) error {
	if duration > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(duration):
		}
	}
	return ctx.Err()
}
