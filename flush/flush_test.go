//go:build linux

package flush_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/verify"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
	"github.com/contrail/contrail/tsc"
)

// A script writes records at invented times into a real ring, whose functions 1 to 4 are a to d.
type script struct {
	*testing.T
	ring    *ring.Ring
	queue   *bufferqueue.Queue
	writers [3]logwriter.FDRLogWriter
	held    [3]bufferqueue.Buffer
}

func newScript(t *testing.T, buffers int) *script {
	o := ring.Options{Geometry: bufferqueue.Geometry{BufferSize: 256, Buffers: buffers}, Stream: true, Names: ring.NewNames(5), Info: records.Info{Program: "script", PID: 9}}
	for _, name := range []string{"a", "b", "c", "d"} {
		o.Names.Add(name, "script.go", 1)
	}
	r, err := ring.Create(t.TempDir(), o)
	if err != nil {
		t.Fatal(err)
	}
	q, err := bufferqueue.New(r.Buffers(), o.Geometry, bufferqueue.Overwrite, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close(); r.Close() })
	r.Begin(tsc.Monotonic, 1e9)
	return &script{T: t, ring: r, queue: q}
}

// play writes steps such as "+a@10" and "-a@20" for a goroutine on a CPU. "?" is
// an unwinding to an unknown depth.
func (s *script) play(cpu int, goroutine uint64, steps string) {
	for step := range strings.FieldsSeq(steps) {
		var name rune
		var at uint64
		if _, err := fmt.Sscanf(step[1:], "%c@%d", &name, &at); err != nil {
			s.Fatal(step, err)
		}
		kind, id := map[byte]records.FunctionKind{'+': records.Entry, '-': records.Exit, '!': records.TailExit}[step[0]], uint32(name-'a'+1)
		if name == '?' {
			id = 0
		}
		w := &s.writers[cpu]
		for at += s.ring.Origin(); !w.WriteFunction(goroutine, kind, id, at, 0); w.Reset(s.held[cpu]) {
			if s.held[cpu] != 0 {
				s.queue.Release(cpu, s.held[cpu], at)
			}
			s.held[cpu] = s.queue.Acquire(cpu)
		}
	}
}

// flushed returns the calls in a ring, which must make a sound log, and its tally.
func flushed(t *testing.T, r *ring.Ring) (string, records.Tally) {
	t.Helper()
	return captured(t, r, history.Request{Ended: true})
}

// captured is flushed for any request.
func captured(t *testing.T, r *ring.Ring, req history.Request) (string, records.Tally) {
	t.Helper()
	f := flush.Snapshot(r)
	defer f.Close()
	log, err := f.Capture(flush.Request{Request: req})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if _, err := log.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	tally, err := verify.Log(out.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return describe(t, out.Bytes()), tally
}

func describe(t *testing.T, log []byte) string {
	tr, err := trace.Load("log", log)
	if err != nil {
		t.Fatal(err)
	}
	var goroutines []string
	for i := range tr.Goroutines {
		goroutines = append(goroutines, fmt.Sprint(tr.Goroutines[i].ID, ": ", describeCalls(&tr.Goroutines[i])))
	}
	return strings.Join(goroutines, " ")
}

// describeCalls lists calls as they end, such as "b?-2 a1-3 c4-?".
func describeCalls(g *trace.Goroutine) string {
	var calls []string
	for c := range g.Calls() {
		switch name := c.Function().Name; {
		case c.State.Complete():
			calls = append(calls, fmt.Sprintf("%s%d-%d", name, c.Start, c.End))
		case c.State == trace.NoEntry:
			calls = append(calls, fmt.Sprintf("%s?-%d", name, c.End))
		default:
			calls = append(calls, fmt.Sprintf("%s%d-?", name, c.Start))
		}
	}
	return strings.Join(calls, " ")
}

func TestRegroupingAndBalancing(t *testing.T) {
	type run struct {
		cpu       int
		goroutine uint64
		steps     string
	}
	for name, c := range map[string]struct {
		runs []run
		want string
	}{
		"a goroutine that migrates": {
			[]run{{0, 7, "+a@10"}, {0, 8, "+d@12 -d@13"}, {1, 7, "+b@20 +c@21"}, {0, 7, "-c@30"}, {2, 7, "-b@40 -a@41"}},
			"7: c21-30 b20-40 a10-41 8: d12-13",
		},
		"a counter that lags": {
			[]run{{0, 7, "+a@100 +b@110"}, {1, 7, "-b@111 +c@60 -c@70 -a@150"}},
			"7: b110-111 c111-111 a100-150",
		},
		"a gap past 32 bits":    {[]run{{0, 7, "+a@1 -a@9000000000"}}, "7: a1-9000000000"},
		"an exit alone":         {[]run{{0, 7, "+a@1 -b@2 -a@3"}}, "7: b?-2 a1-3"},
		"exits that never came": {[]run{{0, 7, "+a@1 +b@2 +c@3 +d@4 -d@5 -a@6 +a@7"}}, "7: b2-? c3-? d4-5 a1-6 a7-?"},
		"an unknown depth":      {[]run{{0, 7, "+a@1 +a@2 !?@3 -a@4"}}, "7: a1-? a2-? a?-4"},
		"ids past 32 bits": {
			[]run{{0, 5, "+a@1"}, {0, 1<<32 + 5, "+b@2 -b@3"}, {0, 1<<32 - 1, "+c@4 -c@5"}, {0, 1 << 32, "+d@6 -d@7"}, {0, 5, "-a@8"}},
			"5: a1-8 4294967295: c4-5 4294967296: d6-7 4294967301: b2-3",
		},
		"nothing": {nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 8)
			for _, r := range c.runs {
				s.play(r.cpu, r.goroutine, r.steps)
			}
			if got, _ := flushed(t, s.ring); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// Goroutine 7 ends with a deep stack, of which a gap takes the lower part.
func TestOneGoroutineDoesNotSpoilTheNext(t *testing.T) {
	s := newScript(t, 8)
	s.play(0, 7, strings.Repeat("+a@1 ", 40)+"-d@2 +b@4")
	s.queue.Drop(1, s.ring.Origin()+3)
	s.play(0, 8, "+b@5 "+strings.Repeat("+c@6 ", 40)+"-b@7")
	if got, _ := flushed(t, s.ring); !strings.HasSuffix(got, "c6-? b5-7") {
		t.Error(got)
	}
}

// An idle CPU keeps an old entry while a busy one overwrites its exit and the
// entry of a later call. The two that are left must not meet.
func staleEntry(t *testing.T) *script {
	s := newScript(t, 3)
	s.play(0, 7, "+a@1")
	s.play(1, 7, "-a@2 +a@3")
	for at := 10; at < 100; at += 2 {
		s.play(1, 8, fmt.Sprintf("+b@%d -b@%d", at, at+1))
	}
	s.play(1, 7, "-a@200")
	return s
}

func TestCutWhereHistoryIsNotWhole(t *testing.T) {
	got, tally := flushed(t, staleEntry(t).ring)
	if !strings.HasPrefix(got, "7: a?-200 8: ") || !strings.HasSuffix(got, "b98-99") || tally.Written != 94 || tally.Overwritten == 0 {
		t.Errorf("%s\n%+v", got, tally)
	}
}

// A snapshot that gives way may not get its turn again before writers have lapped the ring.
func TestPauseNeverCostsTheNewestCalls(t *testing.T) {
	s := newScript(t, 8)
	at := 0
	lap := func() {
		for range 200 {
			at += 2
			s.play(at/2%2, uint64(7+at/2%2), fmt.Sprintf("+a@%d -a@%d", at, at+1))
		}
	}
	lap()
	s.play(0, 7, "+b@1000 -b@1001")
	time.Sleep(100 * time.Millisecond) // the ring now seems to reach back that far
	at = int(s.ring.Clock().Now()-s.ring.Origin()) + 1e9
	if got, _ := captured(t, s.ring, history.Request{Pause: lap}); !strings.Contains(got, "b1000-1001") {
		t.Errorf("the snapshot has only %q", got)
	}
}

var update = flag.Bool("update", false, "store a ring and a log for the current versions, if there are none")

// Rings and logs that a release has stored must open in every later one.
func TestStoredVersionsStillOpen(t *testing.T) {
	if path := fmt.Sprintf("testdata/ring%d.gz", ring.Version); *update {
		store(t, path)
	}
	const want = "7: a?-200 8: b?-67 b68-69 b70-71 b72-73 b74-75 b76-77 b78-79 b80-81 b82-83 b84-85 b86-87 b88-89 b90-91 b92-93 b94-95 b96-97 b98-99"
	for version := 1; version <= ring.Version; version++ {
		r, _, err := openBytes(t, unzip(t, fmt.Sprintf("testdata/ring%d.gz", version)))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := flushed(t, r); got != want {
			t.Errorf("ring version %d: %s", version, got)
		}
	}
	for version := 1; version <= records.NotesVersion; version++ {
		if got := describe(t, unzip(t, fmt.Sprintf("testdata/log%d.gz", version))); got != want {
			t.Errorf("notes version %d: %s", version, got)
		}
	}
}

func store(t *testing.T, ringPath string) {
	s := staleEntry(t)
	log, err := flush.Snapshot(s.ring).Capture(flush.Request{Request: history.Request{Ended: true}})
	data, readErr := os.ReadFile(s.ring.Path)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	for path, source := range map[string]io.WriterTo{ringPath: bytes.NewReader(data), fmt.Sprintf("testdata/log%d.gz", records.NotesVersion): log} {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			continue
		}
		z := gzip.NewWriter(file)
		if _, err := source.WriteTo(z); err != nil || z.Close() != nil || file.Close() != nil {
			t.Fatal("cannot store", path)
		}
	}
}

func unzip(tb testing.TB, path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	z, err := gzip.NewReader(file)
	if err != nil {
		tb.Fatal(err)
	}
	data, err := io.ReadAll(z)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func openBytes(t *testing.T, data []byte) (*ring.Ring, bool, error) {
	path := filepath.Join(t.TempDir(), "ring")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	r, alive, err := ring.Open(path, os.Geteuid(), false)
	if err == nil {
		t.Cleanup(r.Close)
	}
	return r, alive, err
}

func TestNewerRingIsRefusedByName(t *testing.T) {
	data := unzip(t, "testdata/ring1.gz")
	data[8] = ring.Version + 1
	if _, _, err := openBytes(t, data); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Error(err)
	}
}

// A dying process may have scribbled on its ring. Whatever opens must flush to a log that loads.
func FuzzRing(f *testing.F) {
	stored := unzip(f, "testdata/ring1.gz")
	var used []int // most of a ring is zeros that nothing reads
	for at := 0; at < len(stored); at += 8 {
		if !bytes.Equal(stored[at:at+8], make([]byte, 8)) || at < 256 {
			used = append(used, at)
		}
	}
	for i := range used {
		f.Add(uint16(i), uint8(i), []byte{0xff, 0x0b})
	}
	f.Fuzz(func(t *testing.T, word uint16, offset uint8, damage []byte) {
		data := bytes.Clone(stored)
		copy(data[used[int(word)%len(used)]+int(offset%8):], damage)
		r, _, err := openBytes(t, data)
		if err != nil {
			return
		}
		flusher := flush.Resume(r, func(uint64) bool { return true })
		defer flusher.Close()
		log, err := flusher.Capture(flush.Request{Request: history.Request{Ended: true}})
		var out bytes.Buffer
		if err == nil {
			_, err = log.WriteTo(&out)
		}
		if err == nil {
			_, err = trace.Load("log", out.Bytes())
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
