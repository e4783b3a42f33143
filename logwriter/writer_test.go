//go:build linux && (amd64 || arm64)

package logwriter

import (
	"bytes"
	"cmp"
	"iter"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

func newQueue(t *testing.T, size, buffers int) *bufferqueue.Queue {
	t.Helper()
	g := bufferqueue.Geometry{BufferSize: size, Buffers: buffers}
	mem, err := raw.Map(g.Size())
	if err != nil {
		t.Fatal(err)
	}
	q, err := bufferqueue.New(mem, g, bufferqueue.Drain, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close(); raw.Unmap(mem) })
	return q
}

func newWriter(t *testing.T) (*FDRLogWriter, *bufferqueue.Queue) {
	q, w := newQueue(t, 256, 2), new(FDRLogWriter)
	w.Reset(q.Acquire(0))
	return w, q
}

func published(b bufferqueue.Buffer) []byte {
	start, _ := b.Bounds()
	return raw.Bytes(start, int(uintptr(b.Fill().Extent)-start))
}

func join(parts ...interface{ Append([]byte) []byte }) (b []byte) {
	for _, p := range parts {
		b = p.Append(b)
	}
	return b
}

func TestSwitchesWrapsAndBackwardSteps(t *testing.T) {
	w, _ := newWriter(t)
	const big = 1<<40 + 7
	w.WriteFunction(big, records.Entry, 1, 1000, 0)
	w.WriteFunction(big, records.EntryArg, 2, 1000+maxDelta, 99)
	w.WriteFunction(big, records.TailExit, 2, 1<<33, 0)
	w.WriteFunction(big, records.Exit, 1, 1<<33-1, 0)
	w.WriteFunction(8, records.Entry, records.MaxFuncID, 1<<33+5, 0)
	want := join(
		packSwitch(big, 1000), records.FunctionWord(records.Entry, 1, 0),
		records.FunctionWord(records.EntryArg, 2, maxDelta), records.CallArg{Value: 99},
		records.TSCWrap{TSC: 1 << 33}, records.FunctionWord(records.TailExit, 2, 0),
		records.TSCWrap{TSC: 1<<33 - 1}, records.FunctionWord(records.Exit, 1, 0),
		packSwitch(8, 1<<33+5), records.FunctionWord(records.Entry, records.MaxFuncID, 0),
	)
	if got := published(w.buffer); !bytes.Equal(got, want) {
		t.Errorf("got\n%x\nwant\n%x", got, want)
	}
	if goroutine, at := UnpackSwitch(packSwitch(big, 5)); goroutine != big || at != 5 {
		t.Errorf("goroutine %d at %d", goroutine, at)
	}
}

func TestMetadataAndEventsReadBackWithTheDecoder(t *testing.T) {
	w, _ := newWriter(t)
	w.WriteMetadata(records.PackBufferExtents(64+16+8), records.PackNewBuffer(3), records.PackWallclock(4, 5), records.PackPID(6))
	w.WriteMetadata(records.PackNewCPUID(7, 8))
	w.goroutine = 3
	w.WriteEvent(3, 9, records.NoteTag, "id", "four")
	d, err := records.NewDecoder(append(records.ContrailHeader(1, true, true).Append(nil), published(w.buffer)...))
	if err != nil {
		t.Fatal(err)
	}
	var last records.Record
	for r, err := range d.All() {
		if last = r; err != nil {
			t.Fatal(err)
		}
	}
	if want := (records.CustomEvent{TSC: 9, Data: records.AppendNote(nil, &records.Tag{Key: "id", Value: "four"})}); !reflect.DeepEqual(last, want) {
		t.Errorf("got %v, want %v", last, want)
	}
}

func TestAllOrNothing(t *testing.T) {
	if new(FDRLogWriter).WriteFunction(1, records.Entry, 1, 1, 0) {
		t.Error("it wrote without a buffer")
	}
	w, q := newWriter(t)
	for range 28 { // with the switch record, that leaves 16 bytes
		w.WriteFunction(1, records.Entry, 1, 1, 0)
	}
	pid := records.PackPID(1)
	if w.WriteFunction(2, records.Entry, 1, 1, 0) || w.WriteFunction(1, records.EntryArg, 1, 1, 0) ||
		w.WriteMetadata(pid, pid) || w.WriteEvent(1, 1, records.NoteEvent, "", "") || len(published(w.buffer)) != 240 {
		t.Errorf("it wrote what does not fit: %d bytes", len(published(w.buffer)))
	}
	if !w.WriteFunction(1, records.Exit, 1, 1, 0) {
		t.Error("it refused what fits")
	}
	if q.Finalize(); w.WriteFunction(1, records.Exit, 1, 1, 0) {
		t.Error("it wrote after finalization")
	}
}

func TestErasingStopsAtWhatIsKept(t *testing.T) {
	w, _ := newWriter(t)
	w.WriteFunction(1, records.Entry, 1, 100, 0)
	w.WriteFunction(1, records.Entry, 2, 130, 0)
	if w.RetractEntry(1, 1) || w.RetractEntry(2, 2) || !w.RetractEntry(1, 2) || len(published(w.buffer)) != 24 {
		t.Fatal("only the goroutine's last entry may be retracted")
	}
	w.EraseEntry()
	w.WriteFunction(1, records.EntryArg, 3, 150, uint64(records.FunctionWord(records.Entry, 3, 0))<<56)
	if w.RetractEntry(1, 3) || w.RetractEntry(1, 0) {
		t.Error("it took an argument for an entry")
	}
	if got, want := published(w.buffer)[16:32], join(records.FunctionWord(records.Entry, 1, 0), records.FunctionWord(records.EntryArg, 3, 50)); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

// record runs a seeded program of calls in goroutines that take turns on one P,
// through the assembly probes, and returns the buffers and how many calls were erased.
func record(t *testing.T, clock tsc.Clock, threshold uint64) (buffers [][]records.Word, erased []uint64) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	q := newQueue(t, 512, 2000)
	s, err := Start(Config{Queue: q, Clock: clock, Threshold: threshold, Functions: 10})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var call func(depth int, yield func(int) bool)
	call = func(depth int, yield func(int) bool) {
		id := 1 + random.Uint32N(9)
		Record(records.Entry, id)
		for range random.IntN(depth + 1) {
			call(depth-1, yield)
		}
		if random.IntN(8) == 0 {
			yield(0)
		}
		Record(records.Exit, id)
	}
	var turns []func() (int, bool)
	for range 3 {
		next, stop := iter.Pull(func(yield func(int) bool) {
			for range 300 {
				call(4, yield)
			}
		})
		defer stop()
		turns = append(turns, next)
	}
	for len(turns) > 0 {
		i := random.IntN(len(turns))
		if _, more := turns[i](); !more {
			turns = slices.Delete(turns, i, i+1)
		}
	}
	erased = make([]uint64, 10)
	s.TakeErased(erased)
	s.Stop()
	list := q.List(nil)
	slices.SortFunc(list, func(a, b bufferqueue.Listing) int { return cmp.Compare(a.Number, b.Number) })
	for _, l := range list {
		words, _ := q.Copy(make([]records.Word, 64), l)
		buffers = append(buffers, words)
	}
	return buffers, erased
}

type step struct {
	goroutine, at uint64
	word          records.Word
}

func steps(words []records.Word) (list []step) {
	var now step
	for i := 0; i < len(words); i++ {
		if !words[i].IsMetadata() {
			now.at, now.word = now.at+uint64(words[i].Delta()), words[i]
			list = append(list, now)
		} else if i++; words[i-1].MetadataKind() == records.KindNewBuffer {
			now.goroutine, now.at = UnpackSwitch(records.Packed{Lo: words[i-1], Hi: words[i]})
		} else {
			now.at = records.Packed{Lo: words[i-1], Hi: words[i]}.Uint64(1)
		}
	}
	return list
}

// The Go writer, given the same calls at the same times, must write the same
// bytes as the assembly and change buffers at the same places.
func TestAssemblyEqualsGo(t *testing.T) {
	buffers, _ := record(t, tsc.Counter, 0)
	q, w := newQueue(t, 512, 2000), new(FDRLogWriter)
	for i, words := range buffers {
		for j, s := range steps(words) {
			if fits := w.WriteFunction(s.goroutine, s.word.Kind(), s.word.FuncID(), s.at, 0); fits == (j == 0) {
				t.Fatalf("buffer %d, record %d: fits is %v", i, j, fits)
			} else if !fits {
				w.Reset(q.Acquire(0))
				w.WriteFunction(s.goroutine, s.word.Kind(), s.word.FuncID(), s.at, 0)
			}
		}
		if got, want := raw.BytesOf(words), published(w.buffer); !bytes.Equal(got, want) {
			t.Fatalf("buffer %d:\nassembly %x\nGo       %x", i, got, want)
		}
	}
	if len(buffers) < 100 {
		t.Errorf("only %d buffers", len(buffers))
	}
}

// With the monotonic clock every record takes the Go path. Under a threshold that
// no call reaches, both paths must erase the same calls.
func TestAssemblyErasesAsGoDoes(t *testing.T) {
	shape := func(clock tsc.Clock) (kept [][]uint32, erased []uint64) {
		buffers, erased := record(t, clock, maxDelta)
		for _, words := range buffers {
			var ids []uint32
			for _, s := range steps(words) {
				ids = append(ids, uint32(s.word))
			}
			kept = append(kept, ids)
		}
		return kept, erased
	}
	keptByAssembly, erasedByAssembly := shape(tsc.Counter)
	keptByGo, erasedByGo := shape(tsc.Monotonic)
	if !reflect.DeepEqual(keptByAssembly, keptByGo) || !slices.Equal(erasedByAssembly, erasedByGo) || erasedByGo[1] == 0 {
		t.Errorf("assembly keeps %d buffers and erases %v; Go %d and %v", len(keptByAssembly), erasedByAssembly, len(keptByGo), erasedByGo)
	}
}

func TestRecordingAllocatesNothingAndHides(t *testing.T) {
	q := newQueue(t, 4096, 200)
	s, err := Start(Config{Queue: q, Functions: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Stop()
	work := func() {
		Record(records.Entry, 1)
		Event(records.NoteEvent, "name", "data")
		Record(records.Exit, 1)
	}
	if n := testing.AllocsPerRun(999, work); n != 0 {
		t.Errorf("%v allocations", n)
	}
	show := Hide()
	work()
	show()
	work()
	var count uint64
	for _, l := range q.List(nil) {
		count += l.Records
	}
	if count != 2*1001 {
		t.Errorf("%d records", count)
	}
}
