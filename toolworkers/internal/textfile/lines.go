package textfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

const maxBuffer = 256 << 10

// Lines reads a file a line at a time, in memory that depends on neither the
// file's size nor a line's. Lines are converted to UTF-8 if the file has a BOM or its
// encoding is named, and are otherwise as they are stored.
type Lines struct {
	// Encoding is what [Sniff] says, or the one that was named.
	Encoding Encoding
	// Number is how many lines have been read or skipped.
	Number int

	reader *bufio.Reader
	line   []byte
	err    error
}

// contextReader ends a long scan when its call is cancelled.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (i contextReader) Read(buffer []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.Reader.Read(buffer)
}

// NewLines reads source, which has about size bytes. named may be empty.
func NewLines(ctx context.Context, source io.Reader, size int64, named Encoding) *Lines {
	buffer := int(min(size+1, maxBuffer))
	l := &Lines{reader: bufio.NewReaderSize(contextReader{ctx, source}, buffer)}
	head, err := l.reader.Peek(min(buffer, sniffLength))
	l.recordError(err)
	l.Encoding = Sniff(head).resolve(named)
	_, _ = l.reader.Discard(len(l.Encoding.BOM())) // it was just peeked at
	if codec := l.Encoding.codec(); codec != nil {
		l.reader = bufio.NewReaderSize(codec.NewDecoder().Reader(l.reader), buffer)
	}
	return l
}

func (l *Lines) recordError(err error) {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		l.err = err
	}
}

// Err returns what ended the lines before the end of the file.
func (l *Lines) Err() error { return l.err }

// More reports whether another line follows.
func (l *Lines) More() bool {
	_, err := l.reader.Peek(1)
	l.recordError(err)
	return err == nil && l.err == nil
}

// Next returns up to limit bytes of the next line, without its end, and whether
// that is all of it. The bytes are good until the next call.
func (l *Lines) Next(limit int) (line []byte, whole bool) {
	l.line = l.line[:0]
	for {
		piece, err := l.reader.ReadSlice('\n')
		l.line = append(l.line, piece[:min(len(piece), limit+len("\r\n.")-len(l.line))]...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			l.recordError(err)
			break
		}
	}
	l.Number++
	line = bytes.TrimSuffix(bytes.TrimSuffix(l.line, []byte("\n")), []byte("\r"))
	return line[:min(len(line), limit)], len(line) <= limit
}

// Rest returns all that is left, line ends included.
func (l *Lines) Rest() (string, error) {
	rest, err := io.ReadAll(l.reader)
	return string(rest), err
}

// Skip discards count lines, or as many as there are.
func (l *Lines) Skip(count int) {
	unfinished := false
	for count > 0 && l.More() {
		chunk, _ := l.reader.Peek(l.reader.Buffered())
		ends, length := bytes.Count(chunk, []byte("\n")), len(chunk)
		if ends >= count {
			ends, length = count, 0
			for range count {
				length += bytes.IndexByte(chunk[length:], '\n') + 1
			}
		}
		l.Number += ends
		count -= ends
		unfinished = chunk[length-1] != '\n'
		_, _ = l.reader.Discard(length) // it is in the buffer
	}
	if unfinished {
		l.Number++
	}
}
