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
	// drainTimeout is how long an open pipe is still read after the command ends, for a filter that is about to finish.
	drainTimeout = 25 * time.Millisecond
	// maxPipe is the largest capacity of a pipe.
	maxPipe = 1 << 20
)

// streams connects a process to a command's reader and writers.
type streams struct {
	files     [3]*os.File // for the process; a nil input is empty
	reports   *os.File    // for the process too, if its pipelines are watched
	childEnds []*os.File  // our copies of the process's pipe ends, closed once it has started
	input     *os.File
	outputs   []*os.File
	drained   sync.WaitGroup
	pumps     atomic.Int32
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
	for _, file := range s.childEnds {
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
	s.childEnds, s.input = append(s.childEnds, reader), writer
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
	s.childEnds, s.outputs = append(s.childEnds, writer), append(s.outputs, reader)
	s.drained.Add(1)
	s.pumps.Add(1)
	go s.pump(reader, sink, later)
	return writer, nil
}

// pump reads a pipe to EOF, since a background process would otherwise block or die of SIGPIPE.
func (s *streams) pump(pipe *os.File, sink, later io.Writer) {
	buffer := make([]byte, 32<<10)
	stillOpen := errors.Is(copyAll(pipe, sink, buffer), os.ErrDeadlineExceeded)
	if stillOpen {
		_ = pipe.SetReadDeadline(time.Time{})
		_ = copyAll(io.LimitReader(buffered{pipe}, maxPipe), sink, buffer)
		s.drained.Done()
		_ = copyAll(pipe, later, buffer)
	}
	_ = pipe.Close()
	s.pumps.Add(-1)
	if !stillOpen {
		s.drained.Done()
	}
}

// copyAll is [io.CopyBuffer], except that it continues when the sink fails.
func copyAll(source io.Reader, sink io.Writer, buffer []byte) error {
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

// drain returns when all that the ended process wrote has reached its sinks.
func (s *streams) drain() {
	if s.input != nil {
		_ = s.input.Close()
	}
	deadline := time.Now().Add(drainTimeout)
	for _, pipe := range s.outputs {
		_ = pipe.SetReadDeadline(deadline)
	}
	s.drained.Wait()
}

// open reports whether some process still holds an output.
func (s *streams) open() bool { return s.pumps.Load() > 0 }
