package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
)

// LongestLine bounds one line of a stream.
const LongestLine = 32 << 20

// ErrNotAPI is a success in a form that the API does not have, as from a wrong base URL.
var ErrNotAPI = errors.New("the answer is not in this API's format")

// Events posts a body and hands the data of each server-sent event to read, until that reports the end.
// The data is valid only during the call.
func (s *Server) Events(ctx context.Context, path string, body *Body, read func(data []byte) (end bool, err error)) error {
	response, err := s.Call(ctx, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// The content tells a stream from a web page or plain JSON, because servers label theirs in all sorts of ways.
	stream := bufio.NewReaderSize(response.Body, 16)
	if first, _ := stream.Peek(1); !bytes.ContainsAny(first, "{[<") {
		return readEvents(stream, read)
	}
	if refusal := refusalOf(response, stream); refusal.recognized {
		return refusal
	}
	return ErrNotAPI
}

func readEvents(stream io.Reader, read func(data []byte) (end bool, err error)) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, LongestLine)
	var data []byte
	for lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			data = append(append(data, value...), '\n')
		}
		if len(line) > 0 {
			continue
		}
		if whole := bytes.TrimSpace(data); len(whole) > 0 {
			if end, err := read(whole); end || err != nil {
				return err
			}
		}
		data = data[:0]
	}
	// Some servers end the last event with no blank line.
	if last := bytes.TrimSpace(data); lines.Err() == nil && (json.Valid(last) || string(last) == "[DONE]") {
		if end, err := read(last); end || err != nil {
			return err
		}
	}
	return cmp.Or(lines.Err(), ErrTruncated)
}
