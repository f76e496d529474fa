// Package events defines what Kamaji records, and how each record is encoded
// and chained to the one before it.
//
// Within a format version, types and fields are only ever added. A reader keeps
// an event of a type that it does not know, as [Unknown].
package events

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Version is the format that this build writes, and the newest that it reads.
const Version = 1

// Type names a kind of event, such as "tool.finished".
type Type string

// Payload is the typed content of an event. Payloads are values, not pointers.
type Payload interface {
	EventType() Type
}

// Event is one record of a session. Make one with [Seal] or [Parse]; it must not
// be changed afterwards.
type Event struct {
	V       int
	ID      string
	Session string
	Seq     uint64 // counts from 1 in each session, with no gaps
	Time    time.Time
	Agent   string
	Type    Type
	Data    Payload
	Hash    string // SHA-256 of the previous event's hash and this event's other fields

	// raw is Data as first encoded. The hash covers it, so fields that this build does not know are
	// neither dropped nor mistaken for damage.
	raw []byte
}

// Header holds the fields of an event that its writer chooses.
type Header struct {
	ID      string    `json:"id"`
	Session string    `json:"session"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Agent   string    `json:"agent"`
}

// ErrNewerFormat reports an event that a later release wrote.
var ErrNewerFormat = errors.New("it was written by a newer Kamaji; upgrade to read it")

// Seal makes the event that follows the one whose hash is previous, which is
// empty for a session's first.
func Seal(header Header, data Payload, previous string) (Event, error) {
	raw, err := Encode(data)
	if err != nil {
		return Event{}, err
	}
	event := header.event(Version, data.EventType())
	event.Data, event.raw = data, raw
	event.Hash = event.HashAfter(previous)
	return event, nil
}

func (h Header) event(version int, kind Type) Event {
	return Event{V: version, ID: h.ID, Session: h.Session, Seq: h.Seq, Time: h.Time.UTC(), Agent: h.Agent, Type: kind}
}

// HashAfter returns the hash that the event has if it is intact and follows the
// event whose hash is previous.
func (e Event) HashAfter(previous string) string {
	digest := sha256.New()
	digest.Write(e.appendHeader(append(make([]byte, 0, 320), previous...)))
	digest.Write(e.raw)
	return hex.EncodeToString(digest.Sum(nil))
}

// RawData returns Data as it was recorded. The caller must not change it.
func (e Event) RawData() json.RawMessage { return e.raw }

func (e Event) appendHeader(line []byte) []byte {
	line = strconv.AppendInt(append(line, `{"v":`...), int64(e.V), 10)
	line = appendString(append(line, `,"id":`...), e.ID)
	line = appendString(append(line, `,"session":`...), e.Session)
	line = strconv.AppendUint(append(line, `,"seq":`...), e.Seq, 10)
	line = e.Time.AppendFormat(append(line, `,"time":"`...), time.RFC3339Nano)
	line = appendString(append(line, `","agent":`...), e.Agent)
	line = appendString(append(line, `,"type":`...), string(e.Type))
	return append(line, `,"data":`...)
}

func appendString(line []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(line, quoted...)
}

// AppendJSON appends the event as one line of JSON, with no line end.
func (e Event) AppendJSON(line []byte) []byte {
	line = append(e.appendHeader(line), e.raw...)
	return append(append(append(line, `,"hash":"`...), e.Hash...), `"}`...)
}

// MarshalJSON implements [json.Marshaler]. [json.Marshal] goes on to escape <, >
// and &, which changes what the hash covers: prefer [Event.AppendJSON].
func (e Event) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (e *Event) UnmarshalJSON(line []byte) (err error) {
	*e, err = Parse(line)
	return err
}

type envelope struct {
	Header
	V    int             `json:"v"`
	Type Type            `json:"type"`
	Data json.RawMessage `json:"data"`
	Hash string          `json:"hash"`
}

// Parse reads one event. It does not check the hash: see [Event.HashAfter].
func Parse(line []byte) (Event, error) {
	var outer envelope
	if err := json.Unmarshal(line, &outer); err != nil {
		return Event{}, fmt.Errorf("not an event: %w", err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, outer.Data); err != nil {
		return Event{}, errors.New("not an event: it has no data")
	}
	switch {
	case outer.V > Version:
		return Event{}, fmt.Errorf("event format %d: %w", outer.V, ErrNewerFormat)
	case outer.V < 1 || outer.Type == "" || outer.Session == "":
		return Event{}, errors.New("not an event: it needs v, session and type")
	}
	data, err := Decode(outer.Type, compact.Bytes())
	if err != nil {
		return Event{}, err
	}
	event := outer.event(outer.V, outer.Type)
	event.Data, event.raw = data, compact.Bytes()
	event.Hash = outer.Hash
	return event, nil
}
