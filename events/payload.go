package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Unknown is the payload of an event whose type this build does not know.
type Unknown struct {
	Type Type
	Raw  json.RawMessage
}

// EventType implements [Payload].
func (u Unknown) EventType() Type { return u.Type }

// MarshalJSON implements [json.Marshaler].
func (u Unknown) MarshalJSON() ([]byte, error) { return u.Raw, nil }

var decoders = map[Type]func([]byte) (Payload, error){}

// register makes Decode know a payload. Each file registers its own.
func register[P Payload]() {
	var zero P
	decoders[zero.EventType()] = func(raw []byte) (Payload, error) {
		var data P
		err := json.Unmarshal(raw, &data)
		return data, err
	}
}

// Types lists the types of event that this build knows, sorted.
func Types() []Type { return slices.Sorted(maps.Keys(decoders)) }

// Encode returns a payload as it is stored in an event's data.
func Encode(data Payload) ([]byte, error) {
	var raw bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(data); err != nil {
		return nil, fmt.Errorf("encode %s: %w", data.EventType(), err)
	}
	return bytes.TrimSuffix(raw.Bytes(), []byte("\n")), nil
}

// Decode is the inverse of [Encode].
func Decode(kind Type, raw []byte) (Payload, error) {
	decode, known := decoders[kind]
	if !known {
		if !json.Valid(raw) {
			return nil, fmt.Errorf("decode %s: its data is not JSON", kind)
		}
		return Unknown{Type: kind, Raw: raw}, nil
	}
	data, err := decode(raw)
	if err != nil {
		return nil, fmt.Errorf("decode %s: %w", kind, err)
	}
	return data, nil
}
