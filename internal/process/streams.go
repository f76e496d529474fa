package process

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// lastWords is how long a pipe that is still open is listened to after the
	// command has ended, for the sake of a filter that is about to finish.
	lastWords = 25 * time.Millisecond
	// maxPipe is the most that a pipe can be made to hold.
	maxPipe = 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// streams connects a process to a command's reader and writers.
type streams struct {
	files   [3]*os.File // for the process; a nil input is empty
	reports *os.File    // for the process too, if its pipelines are watched
	lent    []*os.File  // those of them that are ours to close
	input   *os.File
	outputs []*os.File
	settled sync.WaitGroup
	pumps   atomic.Int32
}

func connect(command Command, watched *pipelines) (s *streams, err error) {
	s = &streams{}
	if s.files[1], err = s.output(command.Stdout, command.Later); err == nil {
		s.files[2] = s.files[1]
		if command.Stderr != nil {
			s.files[2], err = s.output(command.Stderr, command.Later)
		}
	}
	if err == nil && watched != nil {
		s.reports, err = s.output(watched, nil)
	}
	if err == nil && command.Stdin != nil {
		s.files[0], err = s.feed(command.Stdin)
	}
	if err != nil {
		s.release()
	}
	return s, err
}

// release closes our copies of the process's ends, so that the pipes end with it.
func (s *streams) release() {
	for _, file := range s.lent {
		_ = file.Close()
	}
}

func (s *streams) feed(source io.Reader) (*os.File, error) {
	if file, ok := source.(*os.File); ok {
		return file, nil
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.lent, s.input = append(s.lent, reader), writer
	go func() {
		defer writer.Close()
		_, _ = io.Copy(writer, source) // a command need not read its input
	}()
	return reader, nil
}

func (s *streams) output(sink, later io.Writer) (*os.File, error) {
	if file, ok := sink.(*os.File); ok {
		return file, nil
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.lent, s.outputs = append(s.lent, writer), append(s.outputs, reader)
	s.settled.Add(1)
	s.pumps.Add(1)
	go s.pump(reader, sink, later)
	return writer, nil
}

// pump reads a pipe to its very end: what a command left running would otherwise
// block, or die of SIGPIPE.
func (s *streams) pump(pipe *os.File, sink, later io.Writer) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	held := errors.Is(pour(pipe, sink, buffer[:]), os.ErrDeadlineExceeded)
	if held {
		_ = pipe.SetReadDeadline(time.Time{})
		_ = pour(io.LimitReader(buffered{pipe}, maxPipe), sink, buffer[:])
		s.settled.Done()
		_ = pour(pipe, later, buffer[:])
	}
	_ = pipe.Close()
	s.pumps.Add(-1)
	if !held {
		s.settled.Done()
	}
}

// pour is a copy that goes on when the sink fails.
func pour(source io.Reader, sink io.Writer, buffer []byte) error {
	for {
		n, err := source.Read(buffer)
		if n > 0 && sink != nil {
			_, _ = sink.Write(buffer[:n])
		}
		if err != nil {
			return err
		}
	}
}

// buffered reads what a pipe holds, and does not wait for more.
type buffered struct{ pipe *os.File }

func (b buffered) Read(buffer []byte) (n int, err error) {
	raw, err := b.pipe.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// settle returns when all that the ended process wrote has reached its sinks.
func (s *streams) settle() {
	if s.input != nil {
		_ = s.input.Close()
	}
	deadline := time.Now().Add(lastWords)
	for _, pipe := range s.outputs {
		_ = pipe.SetReadDeadline(deadline)
	}
	s.settled.Wait()
}

// open reports whether some process still holds an output.
func (s *streams) open() bool { return s.pumps.Load() > 0 }
