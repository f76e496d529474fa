package reuse

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestJobsNeverWaitForOneAnotherAndFewGoroutinesStay(t *testing.T) {
	const count = 50 * maxIdle
	before := runtime.NumGoroutine()
	for range 3 {
		var begun, ended sync.WaitGroup
		begun.Add(count)
		ended.Add(count)
		for range count {
			Go(func() {
				begun.Done()
				begun.Wait()
				ended.Done()
			})
		}
		ended.Wait()
	}
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > before+maxIdle; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines stay", runtime.NumGoroutine()-before)
		}
	}
}
