package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kamaji/kamaji/events"
)

const (
	// maxExportLine holds the largest body, in base64.
	maxExportLine = maxBlob / 2 * 3
	// Some other file could have a fault on every line.
	maxFaults = 10
)

var errNotExport = errors.New("it is not a Kamaji export, or its first line is damaged; `kamaji export ID` writes one")

// Export is the content of an intact export.
type Export struct {
	Events []events.Event // in the order in which they were recorded
	Roots  []string       // the top-level sessions
	bodies map[string][]byte
}

// ReadExport checks an export and returns all that it holds, in memory.
func ReadExport(from io.Reader) (*Export, error) {
	export := &Export{bodies: map[string][]byte{}}
	check, err := readExport(from, exportVisitor{
		event: func(event events.Event) error {
			if start, ok := event.Data.(events.SessionStarted); ok && start.Parent == "" {
				export.Roots = append(export.Roots, event.Session)
			}
			export.Events = append(export.Events, event)
			return nil
		},
		body: func(body exportBody) error {
			export.bodies[body.Hash] = body.Content
			return nil
		},
	})
	if err == nil {
		err = check.damageError()
	}
	if err != nil {
		return nil, err
	}
	return export, nil
}

// Blob is [Ledger.Blob] for an export.
func (e *Export) Blob(_ context.Context, hash string) ([]byte, error) {
	body, held := e.bodies[hash]
	if !held {
		return nil, fmt.Errorf("body %s: %w", hash, ErrNoBlob)
	}
	return body, nil
}

// VerifyExport checks an export in bounded memory. Its error is for a file that
// could not be read as one at all.
func VerifyExport(from io.Reader) (Report, error) {
	check, err := readExport(from, exportVisitor{})
	if err != nil {
		return Report{}, err
	}
	return check.report, nil
}

// exportVisitor gets each intact item as it is read, before the whole file has been checked. Either
// function may be nil.
type exportVisitor struct {
	event func(events.Event) error
	body  func(exportBody) error
}

// exportCheck is one reading of an export.
type exportCheck struct {
	visitor exportVisitor
	number  int // of the line
	started bool
	ended   bool
	digest  hash.Hash
	seen    *chainChecker
	roots   map[string]string
	held    map[string]bool // by body: false if the export says that it was lost
	losses  map[string]DamageError
	report  Report
}

// readExport takes a file as editors and shells save it: with a byte-order mark,
// in UTF-16, with any line ends, and with blank lines.
func readExport(from io.Reader, visitor exportVisitor) (*exportCheck, error) {
	c := &exportCheck{
		visitor: visitor, digest: sha256.New(), seen: newChainChecker(),
		roots: map[string]string{}, held: map[string]bool{}, losses: map[string]DamageError{},
	}
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxExportLine)
	lines.Split(anyLineEnd())
	for lines.Scan() {
		c.number++
		if line := bytes.Trim(lines.Bytes(), " \t"); len(line) > 0 {
			if err := c.take(line); err != nil {
				return nil, err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d MiB, which no line of an export is", c.number+1, maxExportLine>>20)
	case err != nil:
		return nil, err
	case !c.started:
		return nil, errNotExport
	case !c.ended:
		fault := fmt.Sprintf("the export is cut off after line %d: its signed last line is missing", c.number)
		c.report.Faults = append(c.report.Faults, fault)
	}
	c.seen.end()
	c.report.tally(c.seen, c.losses, len(c.held))
	return c, nil
}

// anyLineEnd splits at LF, CRLF or CR. It remembers how far it has looked, or a
// long line would be searched again after every read.
func anyLineEnd() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		for _, c := range []byte("\n\r") {
			if at := bytes.IndexByte(data[searched:end], c); at >= 0 {
				end = searched + at
			}
		}
		if len(data) == 0 || !atEOF && (end == len(data) || string(data[end:]) == "\r") {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			return end + 2, data[:end], nil
		}
		return min(end+1, len(data)), data[:end], nil
	}
}

// damageError returns an error unless the file is intact. Bodies lost before it was written do not
// count.
func (c *exportCheck) damageError() error {
	return Report{Damage: sortedDamage(c.seen.damaged), Faults: c.report.Faults}.Err()
}

func (c *exportCheck) fault(problem string) {
	if len(c.report.Faults) < maxFaults {
		c.report.Faults = append(c.report.Faults, fmt.Sprintf("line %d %s", c.number, problem))
	}
}

func (c *exportCheck) take(line []byte) (err error) {
	switch {
	case !c.started:
		err = c.start(line)
	case c.ended:
		c.fault("comes after the end of the export; keep each export in a file of its own")
	case !bytes.HasPrefix(line, []byte(kindPrefix)):
		err = c.event(line)
	case bytes.HasPrefix(line, []byte(kindPrefix+`"`+kindHead+`"`)):
		c.head(line)
	case bytes.HasPrefix(line, []byte(kindPrefix+`"`+kindBody+`"`)):
		err = c.body(line)
	case bytes.HasPrefix(line, []byte(kindPrefix+`"`+kindEnd+`"`)):
		c.end(line)
	}
	c.digest.Write(line)
	c.digest.Write([]byte("\n"))
	return err
}

func (c *exportCheck) start(line []byte) error {
	var start exportStart
	if json.Unmarshal(line, &start) != nil || start.Kind != kindExport || start.V < 1 {
		return errNotExport
	}
	if start.V > exportVersion {
		return fmt.Errorf("export format %d: %w", start.V, events.ErrNewerFormat)
	}
	if !bytes.HasPrefix(line, []byte(kindPrefix+`"`)) {
		return errors.New("a JSON tool has reformatted it, and its hashes cover its exact text; use the file as `kamaji export` wrote it")
	}
	c.started = true
	return nil
}

func (c *exportCheck) head(line []byte) {
	var h exportHead
	if json.Unmarshal(line, &h) != nil || !isSessionID(h.Session) || h.Seq == 0 {
		c.fault("is a damaged head")
		return
	}
	c.seen.expected[h.Session] = h.mark
}

func (c *exportCheck) body(line []byte) error {
	var body exportBody
	if json.Unmarshal(line, &body) != nil || len(body.Content) > maxBlob || !body.Lost && events.ContentHash(body.Content) != body.Hash {
		c.fault("is a body that was altered")
		return nil
	}
	c.held[body.Hash] = !body.Lost
	if body.Lost || c.visitor.body == nil {
		return nil
	}
	return c.visitor.body(body)
}

func (c *exportCheck) event(line []byte) error {
	event, err := events.Parse(line)
	if errors.Is(err, events.ErrNewerFormat) {
		return fmt.Errorf("line %d: %w", c.number, err)
	}
	if err != nil || !isSessionID(event.Session) {
		c.fault("is neither an event nor a record")
		return nil
	}
	if problem := c.problemWith(event); problem != "" {
		c.seen.fail(event.Session, problem)
	}
	if !c.seen.extend(event) {
		return nil
	}
	c.report.Events++
	if c.visitor.event == nil {
		return nil
	}
	return c.visitor.event(event)
}

// problemWith tells what is wrong with a session's next event, apart from its hash.
func (c *exportCheck) problemWith(event events.Event) string {
	if event.Seq != c.seen.reached[event.Session].Seq+1 {
		return ""
	}
	if event.Seq > c.seen.expected[event.Session].Seq {
		return "is beyond what the export's heads list"
	}
	if event.Seq == 1 {
		start, ok := event.Data.(events.SessionStarted)
		root := cmp.Or(start.Root, event.Session)
		if !ok || !isSessionID(root) {
			return "does not start a session"
		}
		c.roots[event.Session] = root
	}
	for _, blob := range events.BlobsOf(event.Data) {
		held, listed := c.held[blob.Hash]
		if !listed {
			return fmt.Sprintf("or its body (%.12s) was altered, or that body is missing", blob.Hash)
		}
		if !held {
			noteLoss(c.losses, event, blob.Hash)
		}
	}
	return ""
}

func (c *exportCheck) end(line []byte) {
	c.ended = true
	var end exportEnd
	_ = json.Unmarshal(line, &end) // a failure shows in the comparison below
	canonical, _ := json.Marshal(end)
	switch {
	case !bytes.Equal(canonical, line) || !end.verifies(end.statement()):
		c.fault("holds a signature that was altered")
	case end.Digest != hex.EncodeToString(c.digest.Sum(nil)):
		c.fault("signs other content than precedes it: something was changed, added, moved or removed")
	default:
		c.report.Signer = fingerprint(end.Key)
	}
}
