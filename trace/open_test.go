package trace_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

func open(t *testing.T, path string) *trace.Trace {
	t.Helper()
	tr, err := trace.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tr.Close() })
	return tr
}

func TestOwnTrace(t *testing.T) {
	o := tracetest.NewOwn(records.Info{Start: 100, End: 900, WallTick: 500, WallNanos: 7e9, Threshold: time.Microsecond}, "a", "b")
	o.Note(100, &records.Muted{List: []records.MutedSpan{{ID: 2, From: 150, To: 900}}})
	o.Tally = records.Tally{Overwritten: 1, Dropped: 2, Erased: 4, Gaps: []records.Span{{From: 200, To: 300}}}
	o.Block(0, 5, 100).Note(100, &records.Anchor{Goroutine: 1 << 40}).Note(105, &records.ExitOnly{ID: 1})
	o.Enter(1, 110).Note(115, &records.EntryOnly{ID: 2}).Event(116, []byte("?from a later release")).Enter(2, 120).TailExit(2, 130).Exit(1, 140).Enter(1, 150)
	log := o.Bytes(t)

	tr := load(t, log)
	expectCalls(t, tr, "1099511627776 a 105-105 self 0 entry lost", "1099511627776 .b 115-115 self 0 exit lost",
		"1099511627776 .b 120-130 self 10 unwound", "1099511627776 a 110-140 self 20 returned", "1099511627776 a 150-900 self 0 open")
	want := trace.Lacks{
		Overwritten: 1, Dropped: 2, Erased: 4, Gaps: o.Tally.Gaps, Threshold: time.Microsecond,
		Muted: []records.MutedSpan{{ID: 2, From: 150, To: 900}},
	}
	if !reflect.DeepEqual(tr.Lacks, want) || tr.Start != 100 || tr.End != 900 {
		t.Errorf("window %d to %d lacks %+v", tr.Start, tr.End, tr.Lacks)
	}
	if at, ok := tr.Time(100); !ok || at.UnixNano() != 7e9-400 {
		t.Errorf("tick 100 is at %v", at)
	}
	for size := records.HeaderSize; size < len(log); size++ {
		if load(t, log[:size]).Lacks.Damaged == 0 {
			t.Errorf("a cut at %d of %d goes unnoticed", size, len(log))
		}
	}
}

// streamParts returns three parts. In goroutine 7, a spans all of them and b the
// first two. In goroutine 8, which is silent in the second, b loses its exit
// between two calls that return.
func streamParts(t testing.TB) [][]byte {
	part := func(n uint32, cause string) *tracetest.Own {
		return tracetest.NewOwn(records.Info{Run: 9, Part: n, Cause: cause, Start: uint64(n) * 100, End: uint64(n+1) * 100, WallNanos: 1e9}, "a", "b", "c")
	}
	a, b, c := records.OpenCall{ID: 1, Start: 110}, records.OpenCall{ID: 2, Start: 120}, records.OpenCall{ID: 3, Start: 130}
	one, two, three := part(1, records.CauseStream), part(2, records.CauseStream), part(3, records.CauseExit)
	one.Goroutine(7).Enter(1, 110).Note(111, &records.Tag{Key: "k", Value: "v"}).Enter(2, 120)
	one.Goroutine(8).Enter(1, 110).Enter(2, 120).Enter(3, 130)
	two.Goroutine(7, a, b).Enter(3, 210).Exit(3, 220).Note(230, &records.Return{Depth: 1, Unwound: true})
	three.Goroutine(7, a).Note(310, &records.Return{})
	three.Goroutine(8, a, c).Note(320, &records.Return{Depth: 1}).Note(330, &records.Return{})
	return [][]byte{one.Bytes(t), two.Bytes(t), three.Bytes(t)}
}

func streamFolder(t *testing.T, parts ...[]byte) string {
	dir := t.TempDir()
	for i, part := range parts {
		tracetest.FileIn(t, dir, fmt.Sprintf("shop.42.%d.xray", 9+i), part) // 10 sorts before 9
	}
	return dir
}

func TestStreamJoinsCalls(t *testing.T) {
	parts := streamParts(t)
	tr := open(t, streamFolder(t, append(parts, parts[1])...))
	expectCalls(t, tr, "7 ..c 210-220 self 10 returned", "7 .b 120-230 self 100 unwound", "7 a 110-310 self 90 returned",
		"8 ..c 130-320 self 190 returned", "8 .b 120-320 self 0 exit lost", "8 a 110-330 self 30 returned")
	if !reflect.DeepEqual(tr.Lacks, trace.Lacks{}) || tr.Start != 100 || tr.End != 400 || len(tr.Files) != 3 || tr.Others != 0 {
		t.Errorf("%v, from %d to %d, lacks %+v", tr.Files, tr.Start, tr.End, tr.Lacks)
	}
	for c := range tr.Goroutine(7).Calls() {
		if c.Depth == 0 && !slices.Equal(c.Tags(), []trace.Tag{{Key: "k", Value: "v"}}) {
			t.Errorf("tags are %v", c.Tags())
		}
	}
}

func TestStreamWithMissingParts(t *testing.T) {
	parts := streamParts(t)
	alone := load(t, parts[1])
	expectCalls(t, alone, "7 ..c 210-220 self 10 returned", "7 .b 120-230 self 0 partial", "7 a 110-300 self 0 open")
	if alone.Lacks.MissingParts != 1 || !alone.Lacks.Unfinished {
		t.Errorf("the second part lacks %+v", alone.Lacks)
	}
	want := []string{
		"7 .b 120-120 self 0 exit lost", "7 a 110-310 self 0 partial",
		"8 ..c 130-320 self 0 partial", "8 .b 120-320 self 0 exit lost", "8 a 110-330 self 0 partial",
	}
	holed := open(t, streamFolder(t, parts[0], parts[2]))
	if expectCalls(t, holed, want...); holed.Lacks.MissingParts != 1 || !slices.Equal(holed.Lacks.Unread, []records.Span{{From: 200, To: 300}}) {
		t.Errorf("without the second part it lacks %+v", holed.Lacks)
	}
	cut := parts[1][:bytes.LastIndex(parts[1], []byte("main.go"))+len("main.go")]
	expectCalls(t, open(t, streamFolder(t, parts[0], cut, parts[2])), want...)
}

func TestFolderMeansItsNewestTrace(t *testing.T) {
	dir := streamFolder(t, streamParts(t)...)
	snapshot := func(name string, wall uint64) string {
		return tracetest.FileIn(t, dir, name, tracetest.NewOwn(records.Info{Run: 9, WallNanos: wall}).Bytes(t))
	}
	newest := snapshot("a.xray", 3e9)
	snapshot("b.xray", 2e9)
	snapshot("c.xray.tmp", 4e9)
	tracetest.FileIn(t, dir, "empty.xray", nil)
	if tr := open(t, dir); !slices.Equal(tr.Files, []string{newest}) || tr.Others != 3 {
		t.Errorf("chose %v among %d others", tr.Files, tr.Others)
	}
	if _, err := trace.OpenParts(newest, filepath.Join(dir, "shop.42.9.xray")); err == nil {
		t.Error("a snapshot is joined to a stream")
	}
	if _, err := trace.Open(t.TempDir()); !strings.Contains(fmt.Sprint(err), "holds no trace") {
		t.Errorf("an empty folder gives %v", err)
	}
}

type endless struct{}

func (endless) Read(b []byte) (int, error) { return len(b), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := trace.Read("zeros", endless{}); !errors.Is(err, records.ErrForeign) {
		t.Errorf("got %v", err)
	}
}

func TestCorpus(t *testing.T) {
	counts := make([]int, 8)
	for _, c := range slices.Concat(completeCalls(open(t, testenv.Corpus(t, "clang/threads.xray")))...) {
		counts[c.Func]++
	}
	if want := []int{0, 242, 12, 12, 4, 4, 4, 4}; !slices.Equal(counts, want) {
		t.Errorf("calls by id are %v, want %v", counts, want)
	}
	basic, err := os.ReadFile(testenv.Corpus(t, "clang/basic.xray"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := completeCalls(load(t, tracetest.BigEndian(t, basic, false))), completeCalls(load(t, basic)); !reflect.DeepEqual(got, want) || len(want) != 2 {
		t.Errorf("big-endian basic mode gives %v, want %v", got, want)
	}
}

const yamlTrace = `---
header:
  version: 1
  type: 0
  cycle-frequency: 1000
records:
  - { type: 0, func-id: 1, function: 'f(int, char)', cpu: 1, thread: 7, kind: function-enter, tsc: 100, data: '' }
  # a comment
  - {func-id:  2, function: '2', args: [ 5 ], thread: 7, kind: "function-enter-arg", tsc: 0x6e}
  - func-id: 2
    thread: 7
    kind: function-exit
    tsc: '120'
  - { type: 0, func-id: 1, cpu: 1, thread: 7, kind: function-exit, tsc: 130 }
...
`

func TestYAML(t *testing.T) {
	for _, text := range []string{
		yamlTrace, "\ufeff" + strings.ReplaceAll(yamlTrace, "\n", "\r\n"), strings.Replace(yamlTrace, "records:", "records: # all of them", 1),
	} {
		expectCalls(t, load(t, []byte(text)), "7 .#2 110-120 self 10 returned", "7 f(int, char) 100-130 self 20 returned")
	}
	for problem, text := range map[string]string{
		"line 14: bad record: did not find expected": yamlTrace[:len(yamlTrace)-8],
		"line 14: the record needs a func-id":        strings.Replace(yamlTrace, "func-id: 1, cpu", "func_id: 1, cpu", 1),
		"line 14: bad record: cannot unmarshal":      strings.Replace(yamlTrace, "130", "soon", 1),
	} {
		tr := load(t, []byte(text))
		expectCalls(t, tr, "7 .#2 110-120 self 10 returned", "7 f(int, char) 100-120 self 0 open")
		if got := fmt.Sprint(tr.Lacks.Damage); !strings.Contains(got, problem) {
			t.Errorf("damage is %s, want %q", got, problem)
		}
	}
}

func TestYAMLThatWouldBeMisread(t *testing.T) {
	for problem, text := range map[string]string{
		"needs a list of records": strings.Replace(yamlTrace, "records:", "record:", 1),
		"more than one":           yamlTrace + strings.Replace(yamlTrace, "1000", "5", 1),
	} {
		if _, err := trace.Load("log", []byte(text)); !errors.Is(err, records.ErrForeign) || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %q", err, problem)
		}
	}
}

// Ids and times mean something else in each snapshot.
func TestOnlyTheFirstOfJoinedFilesIsRead(t *testing.T) {
	one, two := tracetest.NewOwn(records.Info{Start: 1, End: 99}, "a"), tracetest.NewOwn(records.Info{Start: 1, End: 99}, "b")
	one.Goroutine(1).Enter(1, 10).Exit(1, 20)
	two.Goroutine(1).Enter(1, 30).Exit(1, 50)
	tr := load(t, slices.Concat(one.Bytes(t), two.Bytes(t)))
	if expectCalls(t, tr, "1 a 10-20 self 10 returned"); !strings.Contains(fmt.Sprint(tr.Lacks.Damage), "another log begins") {
		t.Errorf("damage is %v", tr.Lacks.Damage)
	}
}

// FuzzLoad checks that whatever loads can be walked, with entries and exits that nest.
func FuzzLoad(f *testing.F) {
	b := new(records.Builder).Block(1, 7, 100).Enter(1, 110, 4).TypedEvent(112, 1, []byte("t")).Block(1, 7, 115).Event(116, []byte("e")).TailExit(1, 120)
	log := tracetest.Log(f, tracetest.Foreign(3), b)
	parts := streamParts(f)
	joined := slices.Concat(parts[0], parts[1][records.HeaderSize:], parts[2][records.HeaderSize:])
	basic := append(records.Header{Version: 3}.Append(nil), append([]byte{0, 0, 1, 3, 1}, make([]byte, 27)...)...)
	for _, seed := range append(parts, joined, log, tracetest.BigEndian(f, log, true), basic, []byte(yamlTrace)) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tr, err := trace.Load("fuzz", data)
		if err != nil {
			return
		}
		for _, g := range tr.Goroutines {
			depth := 0
			var last *trace.Checkpoint
			v := trace.Visitor{
				Enter: func(*trace.Call) { depth++ },
				Exit: func(c *trace.Call) bool {
					if depth--; c.Depth != depth || c.Self > c.Ticks() {
						t.Fatalf("at depth %d: %+v with %v", depth, truth(c), c.Tags())
					}
					if last == nil {
						last = c.Checkpoint()
					}
					return true
				},
			}
			if g.Walk(v); last != nil {
				last.Walk(v)
			}
			if depth != 0 {
				t.Fatalf("%d calls never end", depth)
			}
		}
		if a, b := allRecords(tr, trace.Filter{}, trace.ByTime), allRecords(tr, trace.Filter{}, trace.AsStored); len(a) != len(b) {
			t.Fatalf("%d records by time, %d as stored", len(a), len(b))
		}
	})
}
