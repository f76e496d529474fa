// Package warmup gives a second core the tables that libraries build on first use.
// A start is otherwise one thread's work, and would wait for each in turn.
package warmup

import (
	"crypto/ed25519"
	"encoding/json"
)

// A NATS server makes a key as it starts. This package imports so little that it is
// initialised early, and the curve's table is ready by then.
func init() { go ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

// JSON has encoding/json learn the types of some values, and all the types in them.
func JSON(values ...any) {
	for _, value := range values {
		_, _ = json.Marshal(value) // a type that it refuses will fail where it is used
	}
}
