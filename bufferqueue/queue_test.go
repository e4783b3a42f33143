//go:build linux

package bufferqueue

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
)

func newQueue(t *testing.T, buffers int, mode Mode, cpus int) *Queue {
	t.Helper()
	g := Geometry{BufferSize: minBufferSize, Buffers: buffers}
	mem, err := raw.Map(g.Size())
	if err != nil {
		t.Fatal(err)
	}
	q, err := New(mem, g, mode, cpus)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close(); raw.Unmap(mem) })
	return q
}

// fill writes words that count up from first, publishing each, and returns the next.
func fill(b Buffer, first uint64, words int) uint64 {
	start, _ := b.Bounds()
	for i := range uintptr(words) {
		*raw.Word(start + 8*i) = first + uint64(i)
		raw.Store(&b.Fill().Stable, uint64(start+8*i+8))
		raw.Store(&b.Fill().Extent, uint64(start+8*i+8))
	}
	return first + uint64(words)
}

func TestOneCPUStealsTheWholePoolAndThenItsOldest(t *testing.T) {
	q := newQueue(t, 16, Overwrite, 4)
	var order []Buffer
	seen := map[Buffer]bool{}
	for i := range 32 {
		b := q.Acquire(2)
		if i < 16 && (b == 0 || seen[b]) || i >= 16 && b != order[i-16] {
			t.Fatalf("buffer %d is %#x, after %#x", i, b, order)
		}
		seen[b], order = true, append(order, b)
		q.Release(2, b, uint64(i+1))
	}
}

func TestOldestIsTakenFromAnotherCPU(t *testing.T) {
	q := newQueue(t, 2, Overwrite, 2)
	a, b := q.Acquire(0), q.Acquire(1)
	if c := q.Acquire(5); c != 0 {
		t.Fatalf("a third buffer of two: %#x", c)
	}
	q.Release(0, a, 20)
	q.Release(1, b, 10)
	if got := q.Acquire(0); got != b {
		t.Errorf("got %#x, want %#x", got, b)
	}
}

func TestDrainReusesOnlyWhatWasRead(t *testing.T) {
	q := newQueue(t, 2, Drain, 1)
	for i := range uint64(2) {
		b := q.Acquire(0)
		fill(b, 0, 4)
		q.Release(0, b, 10+i)
	}
	q.Drained(0, 31)
	if q.Acquire(0) != 0 {
		t.Fatal("it reused a buffer with an unread byte")
	}
	q.Drop(0, 50)
	if q.Drained(0, 32); q.Acquire(0) == 0 || q.Acquire(1) != 0 {
		t.Fatal("want exactly one buffer back")
	}
	want := Account{Released: Totals{Bytes: 64, Records: 8, End: 11, LostUntil: 50}, Begun: 3, Dropped: 1, Drained: 32}
	if got := q.Accounts(nil); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestGenerationsAndFinalize(t *testing.T) {
	old, q := newQueue(t, 2, Overwrite, 1), newQueue(t, 2, Overwrite, 1)
	stale, held := old.Acquire(0), q.Acquire(0)
	if q.Release(0, stale, 1) {
		t.Error("it took back another generation's buffer")
	}
	if q.Finalize(); q.Acquire(0) != 0 || !held.Finalized() || stale.Finalized() || !q.Release(0, held, 1) {
		t.Error("a finalized queue must refuse to hand out, mark its own buffers only, and still take back")
	}
}

func TestGeometryLimits(t *testing.T) {
	for _, g := range []Geometry{{248, 2}, {260, 2}, {maxBufferSize + 8, 2}, {256, 1}, {256, MaxBuffers + 1}, {256, 1000}} {
		if _, err := Open(make([]byte, 100_000), g); err == nil {
			t.Errorf("%+v was accepted", g)
		}
	}
}

// Each writer numbers its words, so a reader can tell a torn or stale copy. The
// holder of a buffer also writes plain Go memory, for the race detector to watch.
func TestWritersAndReadersUnderFire(t *testing.T) {
	const cpus, rounds, buffers = 16, 3000, 24
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(cpus, 4*runtime.NumCPU())))
	for _, mode := range []Mode{Overwrite, Drain} {
		q := newQueue(t, buffers, mode, cpus)
		var holders [buffers]atomic.Int32
		var scribbles [buffers]int
		var written [cpus]uint64
		var writers sync.WaitGroup
		for cpu := range cpus {
			writers.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(cpu)))
				for round := range uint64(rounds) {
					b := q.Acquire(cpu)
					if b == 0 {
						runtime.Gosched()
						continue
					}
					index := (uintptr(b) - uintptr(q.buffer(0))) / descriptorSize
					if holders[index].Add(1) != 1 {
						t.Error("two writers hold one buffer")
					}
					scribbles[index]++
					written[cpu] = fill(b, uint64(cpu)<<32+written[cpu], 1+random.IntN(32)) & (1<<32 - 1)
					holders[index].Add(-1)
					q.Release(cpu, b, round+1)
				}
			})
		}
		var done atomic.Bool
		go func() { writers.Wait(); done.Store(true) }()
		var drained [cpus]uint64
		copies := 0
		for last := false; !last; {
			last = done.Load()
			for progress := true; progress; {
				progress = false
				for _, l := range q.List(nil) {
					words, ok := q.Copy(make([]records.Word, 32), l)
					for i := 0; ok && i < len(words); i++ {
						if want := uint64(l.CPU)<<32 + l.Before.Records + uint64(i); uint64(words[i]) != want {
							t.Fatalf("word %d of %+v is %#x, want %#x", i, l, words[i], want)
						}
					}
					if end := l.Before.Bytes + 8*uint64(len(words)); ok && mode == Drain && l.Before.Bytes <= drained[l.CPU] && end > drained[l.CPU] {
						drained[l.CPU], progress = end, true
						q.Drained(l.CPU, end)
					}
					copies++
				}
			}
		}
		for cpu, a := range q.Accounts(nil) {
			if a.Released.Records != written[cpu] || mode == Drain && drained[cpu] != 8*written[cpu] {
				t.Errorf("mode %d, CPU %d: wrote %d, drained %d, account %+v", mode, cpu, written[cpu], drained[cpu]/8, a)
			}
		}
		for i := range buffers {
			if q.Finalize(); q.takeOldest(0) == 0 || copies == 0 {
				t.Fatalf("mode %d: only %d buffers are left, after %d copies", mode, i, copies)
			}
		}
	}
}
