package wire

import (
	"reflect"
	"sync"
)

// Opening keeps the fields that came before the history in a model's last request,
// as they were encoded. They hold the tools' schemas, and seldom change.
type Opening struct {
	mu      sync.Mutex
	head    any
	encoded []byte
}

// encode keeps head, which the caller must leave as it is.
func (o *Opening) encode(head any) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !reflect.DeepEqual(o.head, head) {
		encoded, err := Elements(head)
		if err != nil {
			return nil, err
		}
		o.head, o.encoded = head, encoded
	}
	return o.encoded, nil
}
