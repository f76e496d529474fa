package bus

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestAnAttemptThatMetAReconnectIsRepeatedWithoutNoticeOfTheDisconnect(t *testing.T) {
	b, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	attempts := 0
	err = b.Do(t.Context(), func(context.Context) error {
		attempts++
		if attempts == 1 {
			return nats.ErrReconnectBufExceeded
		}
		return nil
	})
	if err != nil || attempts != 2 {
		t.Errorf("%d attempts, and the error %v", attempts, err)
	}
}
