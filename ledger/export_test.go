package ledger

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/kamaji/kamaji/events"
)

// sample records a tree with a body, and a child in the midst of its parent.
func sample(h *home) (root string, file []byte) {
	root = h.session("pay 100 <é> & \u2028 世界")
	h.child(root, "task")
	h.output(root, "a body\x00\xff")
	h.add(root, root, events.Unknown{Type: "later.type", Raw: []byte(`{"x":1}`)})
	return root, h.export(Tree(root))
}

func eventLines(t testing.TB, h *home) (lines []byte) {
	recorded, err := h.Events(t.Context(), All())
	must(t, err)
	for _, event := range recorded {
		lines = append(event.AppendJSON(lines), '\n')
	}
	return lines
}

func TestAnImportIsTheSameLedgerAndHarmlessTwice(t *testing.T) {
	h, elsewhere := newHome(t), newHome(t)
	root, _ := sample(h)
	h.session(strings.Repeat("larger than a message ", 50_000))
	file := h.export(All())
	if first, second := elsewhere.load(file), elsewhere.load(file); first.Added != 8 || second.Added != 0 || len(first.Roots) != 2 {
		t.Fatalf("imported %+v and then %+v", first, second)
	}
	if !bytes.Equal(eventLines(t, h), eventLines(t, elsewhere)) {
		t.Fatal("the events differ")
	}
	if report := elsewhere.verify(); report.Err() != nil || report.Bodies != 1 || report.Unsigned != nil {
		t.Fatalf("%+v", report)
	}
	if tree, err := elsewhere.Events(t.Context(), Tree(root)); err != nil || len(tree) != 6 {
		t.Fatalf("the tree has %d events, %v", len(tree), err)
	}
}

func TestAnImportAddsOnlyToAHistoryThatItContinues(t *testing.T) {
	h, elsewhere := newHome(t), newHome(t)
	id := h.session("a")
	early := h.export(All())
	h.add(id, id, userMessages("b")...)
	elsewhere.load(early)
	if later, again := elsewhere.load(h.export(All())), elsewhere.load(early); later.Added != 1 || again.Added != 0 {
		t.Fatalf("added %d and %d", later.Added, again.Added)
	}
	elsewhere.add(id, id, userMessages("c there", "d there")...)
	h.session("must not arrive")
	for range 3 { // shorter than the other, as long, and longer
		h.add(id, id, userMessages("here")...)
		_, err := elsewhere.Import(t.Context(), bytes.NewReader(h.export(All())))
		wantError(t, err, "went on differently")
	}
	elsewhere.wantTexts(id, "a", "b", "c there", "d there")
	if report := elsewhere.verify(); report.Err() != nil || report.Sessions != 1 {
		t.Fatalf("%+v", report)
	}
}

func TestAnImportThatWasCutShortIsFinishedByARepeat(t *testing.T) {
	h, elsewhere := newHome(t), newHome(t)
	root := h.session()
	for range 60 {
		h.child(root, "task")
	}
	h.add(root, root, userMessages("end")...)
	file := h.export(All())
	// The import is cut at its first commit.
	ctx, cut := context.WithCancel(t.Context())
	watch := elsewhere.bus.JetStream().Conn()
	_, err := watch.Subscribe(subjectPrefix+">", func(*nats.Msg) { cut() })
	must(t, err)
	_, err = elsewhere.Import(ctx, bytes.NewReader(file))
	wantError(t, err, "repeating it finishes it")
	_, err = elsewhere.Claim(t.Context(), root, root, func(Commit) {})
	wantError(t, err, "import the file again")
	elsewhere.offline(func() {})
	if report := elsewhere.verify(); report.Err() != nil || len(report.Unfinished) == 0 {
		t.Fatalf("%+v", report)
	}
	elsewhere.load(file)
	if !bytes.Equal(eventLines(t, h), eventLines(t, elsewhere)) {
		t.Fatal("the events differ")
	}
	if report := elsewhere.verify(); report.Err() != nil || report.Unfinished != nil || report.Unsigned != nil {
		t.Fatalf("%+v", report)
	}
}

func TestImportsAtOneTimeTakeTurns(t *testing.T) {
	_, file := sample(newHome(t))
	host := newHome(t)
	var group sync.WaitGroup
	for _, h := range []*home{host, homeAt(t, host.path), homeAt(t, host.path)} {
		group.Go(func() {
			if _, err := h.Import(t.Context(), bytes.NewReader(file)); err != nil {
				t.Error(err)
			}
		})
	}
	must(t, host.verify().Err())
	group.Wait()
	if host.verify().Events != 6 {
		t.Fatalf("%+v", host.verify())
	}
}

func TestAnExportReadsTheSameHoweverItWasSaved(t *testing.T) {
	root, file := sample(newHome(t))
	with := func(end string) string { return strings.ReplaceAll(string(file), "\n", end) }
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with("\r\n"))
	must(t, err)
	for name, saved := range map[string]string{
		"as written": string(file), "Windows": "\ufeff" + with("\r\n"), "CR": with("\r"), "PowerShell": wide,
		"blank lines": "\n \n" + with(" \n\n\t"), "no last line end": strings.TrimSpace(string(file)),
	} {
		export, err := ReadExport(iotest.OneByteReader(strings.NewReader(saved)))
		if err != nil || len(export.Events) != 6 || !slices.Equal(export.Roots, []string{root}) {
			t.Fatalf("%s: %+v, %v", name, export, err)
		}
		if body, err := export.Blob(t.Context(), events.BlobsOf(export.Events[4].Data)[0].Hash); string(body) != "a body\x00\xff" {
			t.Fatalf("%s: the body is %q, %v", name, body, err)
		}
	}
}

func TestDamageToAnExportIsNamedAndNothingIsStored(t *testing.T) {
	root, file := sample(newHome(t))
	elsewhere := newHome(t)
	lines := slices.Collect(bytes.Lines(file)) // start, 2 heads, 4 events, body, 2 events, end
	pick := func(indexes ...int) (picked []byte) {
		for _, i := range indexes {
			picked = append(picked, lines[i]...)
		}
		return picked
	}
	for name, test := range map[string]struct {
		file    []byte
		seq     uint64
		problem string
	}{
		"altered":      {bytes.Replace(file, []byte("pay 100"), []byte("pay 900"), 1), 2, "was altered"},
		"missing":      {pick(0, 1, 2, 3, 5, 6, 7, 8, 9, 10), 2, "is missing"},
		"reordered":    {pick(0, 1, 2, 3, 4, 5, 6, 7, 9, 8, 10), 3, "out of order"},
		"cut off":      {pick(0, 1, 2, 3, 4, 5, 6, 7, 8), 4, "is missing"},
		"no session":   {pick(0, 1, 2, 5, 6, 10), 1, "is missing"},
		"no body":      {pick(0, 1, 2, 3, 4, 5, 6, 8, 9, 10), 3, "body"},
		"altered body": {bytes.Replace(file, []byte(`"base64":"Y`), []byte(`"base64":"Z`), 1), 3, "body"},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := VerifyExport(bytes.NewReader(test.file))
			must(t, err)
			wantDamage(t, report, root, test.seq, test.problem)
			_, err = elsewhere.Import(t.Context(), bytes.NewReader(test.file))
			wantError(t, err, "nothing was imported")
			if report := elsewhere.verify(); report.Sessions > 0 || elsewhere.bodies.Load() != nil {
				t.Fatalf("stored %+v", report)
			}
		})
	}
}

func TestAnyChangeToAnExportFailsVerify(t *testing.T) {
	_, file := sample(newHome(t))
	content := func(file []byte) []string {
		lines := strings.FieldsFunc(string(file), func(r rune) bool { return r == '\n' || r == '\r' })
		for i, line := range lines {
			lines[i] = strings.Trim(line, " \t")
		}
		return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	}
	check := func(t fataler, changed []byte) {
		report, err := VerifyExport(bytes.NewReader(changed))
		if passed, same := err == nil && report.Err() == nil, slices.Equal(content(changed), content(file)); passed != same {
			t.Fatal("passed:", passed, "with the same content:", same, err, report.Err(), "\n"+string(changed))
		}
	}
	for at := range file {
		changed := slices.Clone(file)
		changed[at] ^= 1 << (at % 8)
		check(t, changed)
	}
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Collect(bytes.Lines(slices.Clone(file)))
		for range rapid.IntRange(1, 3).Draw(t, "changes") {
			i, j := rapid.IntRange(0, len(lines)-1).Draw(t, "line"), rapid.IntRange(0, len(lines)-1).Draw(t, "other")
			switch rapid.SampledFrom([]string{"splice", "remove", "repeat", "swap", "cut"}).Draw(t, "how") {
			case "splice":
				from := rapid.IntRange(0, len(lines[i])).Draw(t, "from")
				to := rapid.IntRange(from, len(lines[i])).Draw(t, "to")
				lines[i] = slices.Concat(lines[i][:from], rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "with"), lines[i][to:])
			case "remove":
				lines[i] = nil
			case "repeat":
				lines = slices.Insert(lines, j, lines[i])
			case "swap":
				lines[i], lines[j] = lines[j], lines[i]
			case "cut":
				lines = lines[:i+1]
			}
		}
		check(t, slices.Concat(lines...))
	})
}

// signAnew gives any lines a valid end, as anyone can with a key of their own.
func (h *home) signAnew(lines []byte) []byte {
	var file bytes.Buffer
	out := exporter{out: bufio.NewWriter(&file), digest: sha256.New()}
	for line := range bytes.Lines(lines) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && !bytes.HasPrefix(line, []byte(`{"kind":"end"`)) {
			_ = out.line(slices.Clone(line))
		}
	}
	end := exportEnd{Kind: kindEnd, Digest: hex.EncodeToString(out.digest.Sum(nil))}
	end.signature = h.sign(end.statement())
	out.record(end)
	_ = out.out.Flush()
	return file.Bytes()
}

func TestWhatIsNotAnExportIsRefusedByName(t *testing.T) {
	h, id := newHome(t), uuid.NewString()
	_, file := sample(h)
	starting := func(session string, data events.Payload) []byte {
		event, err := events.Seal(events.Header{Session: session, Seq: 1}, data, "")
		must(t, err)
		head := fmt.Sprintf(`{"kind":"head","session":%q,"seq":1,"hash":%q}`, session, event.Hash)
		return h.signAnew(event.AppendJSON([]byte(`{"kind":"export","v":1}` + "\n" + head + "\n")))
	}
	for _, test := range []struct {
		file []byte
		want string
	}{
		{nil, "not a Kamaji export"},
		{eventLines(t, h), "not a Kamaji export"},
		{bytes.Replace(file, []byte(`"export","v":1`), []byte(`"export","v":2`), 1), "newer Kamaji"},
		{bytes.ReplaceAll(file, []byte(`":`), []byte(`": `)), "reformatted"},
		{slices.Concat(file, file), "a file of its own"},
		{starting("../key", started), "neither an event"},
		{starting(id, events.SessionStarted{Root: ">"}), "does not start a session"},
		{starting(id, events.UserMessage{}), "does not start a session"},
	} {
		_, err := h.Import(t.Context(), bytes.NewReader(test.file))
		wantError(t, err, test.want)
	}
	_, err := VerifyExport(iotest.ErrReader(io.ErrClosedPipe))
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Fatal(err)
	}
}

func TestALaterReleasesRecordsAndAnotherKeyAreAccepted(t *testing.T) {
	h, other := newHome(t), newHome(t)
	_, file := sample(h)
	report, err := VerifyExport(bytes.NewReader(other.signAnew(append(file, `{"kind":"later","x":1}`...))))
	must(t, errors.Join(err, report.Err()))
	if own, _ := h.Fingerprint(); report.Signer == own || report.Signer == "" {
		t.Fatalf("the signer is %q", report.Signer)
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestALineWithNoEndIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some hundred MB")
	}
	_, err := VerifyExport(endless{})
	wantError(t, err, "line 1 is longer than")
}

// FuzzImport signs each input anew, so that it gets past the signature.
func FuzzImport(f *testing.F) {
	_, file := sample(newHome(f))
	f.Add(file)
	f.Add(file[:len(file)/2])
	f.Add([]byte(`{"kind":"export","v":1}` + "\n" + `{"kind":"body","hash":"*","lost":true}`))
	h := newHome(f)
	f.Fuzz(func(t *testing.T, lines []byte) {
		h.t = t
		for _, file := range [][]byte{lines, h.signAnew(lines)} {
			before := h.verify()
			done, err := h.Import(t.Context(), bytes.NewReader(file))
			after := h.verify()
			if after.Events != before.Events+done.Added || len(after.Damage) > len(before.Damage)+len(done.Damage) {
				t.Fatalf("an import that gave %+v, %v took the ledger from %+v to %+v", done, err, before, after)
			}
		}
	})
}
