package trace_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

func load(t *testing.T, log []byte) *trace.Trace {
	t.Helper()
	tr, err := trace.Load("log", log)
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func loadForeign(t *testing.T, b *records.Builder) *trace.Trace {
	t.Helper()
	return load(t, tracetest.Log(t, tracetest.Foreign(3), b))
}

func truth(c *trace.Call) tracetest.Call {
	call := tracetest.Call{
		Func: c.Func, Depth: c.Depth, Start: c.Start, End: c.End, Self: c.Self,
		Args: c.Args(), Tail: c.State == trace.TailCalled, Leaf: c.Leaf,
	}
	for _, e := range c.Events() {
		call.Events = append(call.Events, e.Data)
	}
	return call
}

func completeCalls(tr *trace.Trace) [][]tracetest.Call {
	threads := make([][]tracetest.Call, len(tr.Goroutines))
	for i, g := range tr.Goroutines {
		for c := range g.Calls() {
			if c.State.Complete() {
				threads[i] = append(threads[i], truth(c))
			}
		}
	}
	return threads
}

// expectCalls compares all calls with lines such as "7 .#2 110-120 self 10 returned",
// where each dot is a level of depth.
func expectCalls(t *testing.T, tr *trace.Trace, want ...string) {
	t.Helper()
	var got []string
	for _, g := range tr.Goroutines {
		var open []uint32
		g.Walk(trace.Visitor{
			Enter: func(c *trace.Call) { open = append(open, c.Func) },
			Exit: func(c *trace.Call) bool {
				if len(open) != c.Depth+1 || open[c.Depth] != c.Func {
					t.Fatalf("exit of %d at depth %d after entries %v", c.Func, c.Depth, open)
				}
				open = open[:c.Depth]
				got = append(got, fmt.Sprintf("%d %s%s %d-%d self %d %v", g.ID, strings.Repeat(".", c.Depth), c.Function().Name, c.Start, c.End, c.Self, c.State))
				return true
			},
		})
	}
	if !slices.Equal(got, want) {
		t.Errorf("calls are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestRandomCallsInEachVersionAndByteOrder(t *testing.T) {
	for seed := range uint64(40) {
		b, want := tracetest.Random(seed)
		log := tracetest.Log(t, tracetest.Foreign(uint16(1+seed%4)), b)
		for i, log := range [][]byte{log, tracetest.BigEndian(t, log, false), tracetest.BigEndian(t, log, true)} {
			tr := load(t, log)
			if got := completeCalls(tr); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(tr.Lacks, trace.Lacks{}) {
				t.Fatalf("seed %d, layout %d: lacks %+v, got\n%v\nwant\n%v", seed, i, tr.Lacks, got, want)
			}
		}
	}
}

func TestBlocksInAnyOrderAndTwice(t *testing.T) {
	for seed := range uint64(20) {
		b, want := tracetest.Random(seed)
		var blocks [][]records.Record
		for _, r := range b.Records() {
			if _, ok := r.(records.NewBuffer); ok {
				blocks = append(blocks, nil)
			}
			blocks[len(blocks)-1] = append(blocks[len(blocks)-1], r)
		}
		blocks = append(blocks, slices.MaxFunc(blocks, func(a, b []records.Record) int { return len(a) - len(b) }))
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(blocks), reflect.Swapper(blocks))
		tr := loadForeign(t, new(records.Builder).Add(slices.Concat(blocks...)...))
		if got := completeCalls(tr); !reflect.DeepEqual(got, want) || tr.Lacks.Duplicates != 1 || tr.Lacks.BackSteps != 0 {
			t.Fatalf("seed %d: lacks %+v, got\n%v\nwant\n%v", seed, tr.Lacks, got, want)
		}
		if index := tr.Blocks(42, 1); len(index) == 0 || !slices.IsSortedFunc(index, func(a, b trace.Block) int { return cmp.Compare(a.Start, b.Start) }) {
			t.Errorf("seed %d: thread 1 has blocks %+v", seed, index)
		}
	}
}

func TestCutAnywhereKeepsWhatIsWhole(t *testing.T) {
	b, want := tracetest.Random(3)
	log := tracetest.Log(t, tracetest.Foreign(3), b)
	d, _ := records.NewDecoder(log)
	exits, boundaries := make([]int, len(log)+1), map[int]bool{len(log): true}
	for r, err := range d.All() {
		if err != nil {
			t.Fatal(err)
		}
		start, end := d.Extent()
		if f, ok := r.(records.Function); ok && (f.Kind == records.Exit || f.Kind == records.TailExit) {
			exits[end] = 1
		} else if _, ok := r.(records.BufferExtents); ok && start > records.HeaderSize {
			boundaries[start] = true
		}
	}
	all, whole := slices.Concat(want...), 0
	for size := records.HeaderSize; size <= min(len(log), 4000); size++ {
		tr := load(t, log[:size])
		whole += exits[size]
		if got := slices.Concat(completeCalls(tr)...); len(got) != whole || whole > 0 && !reflect.DeepEqual(got, all[:whole]) {
			t.Fatalf("cut at %d: %d calls, want the first %d", size, len(got), whole)
		}
		if warned := tr.Lacks.Damaged > 0; warned == boundaries[size] {
			t.Fatalf("cut at %d: damage is %v", size, tr.Lacks.Damage)
		}
	}
}

func TestUnbalancedRecords(t *testing.T) {
	b := new(records.Builder).Block(1, 7, 100)
	b.Exit(9, 105).Enter(1, 110).Enter(2, 120).Enter(3, 130).Exit(3, 140).Exit(8, 145).Exit(1, 150).Enter(4, 160)
	b.Block(2, 7, 100).Exit(4, 200) // the same thread id in another process
	tr := loadForeign(t, b)
	expectCalls(t, tr, "7 #9 105-105 self 0 entry lost", "7 ..#3 130-140 self 10 returned", "7 ..#8 145-145 self 0 entry lost",
		"7 .#2 120-150 self 0 exit lost", "7 #1 110-150 self 30 returned", "7 #4 160-200 self 0 open", "7 #4 200-200 self 0 entry lost")
	tr.DeduceTailCalls = true
	expectCalls(t, tr, "7 #9 105-105 self 0 entry lost", "7 ..#3 130-140 self 10 returned", "7 ..#8 145-145 self 0 entry lost",
		"7 .#2 120-150 self 20 tail call", "7 #1 110-150 self 10 returned", "7 #4 160-200 self 0 open", "7 #4 200-200 self 0 entry lost")
}

func TestNoPairingAcrossDamage(t *testing.T) {
	b := new(records.Builder).Block(1, 7, 100).Enter(1, 110).Exit(1, 120).Enter(1, 900).Block(1, 7, 905).Exit(1, 910)
	log := tracetest.Log(t, tracetest.Foreign(3), b)
	log[120] = 0xfe
	expectCalls(t, load(t, log), "7 #1 110-110 self 0 exit lost", "7 #1 910-910 self 0 entry lost")
}

// The block in the middle ends the first call and begins the second. Nothing is
// left to say whose it was.
func TestNoPairingAcrossALostBlock(t *testing.T) {
	block := func(at uint64) *records.Builder { return new(records.Builder).Block(1, 7, at) }
	first, middle, last := block(100).Enter(1, 110).Records(), block(120).Exit(1, 120).Enter(1, 900).Records(), block(905).Exit(1, 910).Records()
	other := new(records.Builder).Block(1, 8, 100).Enter(2, 110).Block(1, 8, 120).Exit(2, 130).Records()
	marshal := func(blocks ...[]records.Record) []byte {
		return tracetest.Log(t, tracetest.Foreign(3), new(records.Builder).Add(slices.Concat(blocks...)...))
	}
	overwritten := marshal(other, first, middle, last)
	copy(overwritten[len(marshal(other, first)):], strings.Repeat("\xfe", 40))
	wrappedAndCut := marshal(last, other, first, middle)[:len(marshal(last, other, first))+20]
	for _, log := range [][]byte{overwritten, wrappedAndCut} {
		expectCalls(t, load(t, log), "7 #1 110-110 self 0 exit lost", "7 #1 910-910 self 0 entry lost", "8 #2 110-130 self 20 returned")
	}

	lastCut := marshal(other, first, last)[:len(marshal(other, first))+20]
	expectCalls(t, load(t, lastCut), "7 #1 110-110 self 0 exit lost", "8 #2 110-130 self 20 returned")

	// Damage within one block costs other threads nothing.
	contained := marshal(first, other, block(905).Exit(1, 910).Records())
	contained[len(marshal(first))+records.PreambleSize] = 0xfe
	expectCalls(t, load(t, contained), "7 #1 110-910 self 800 returned", "8 #2 130-130 self 0 entry lost")
}

func TestClockThatGoesBack(t *testing.T) {
	tr := loadForeign(t, new(records.Builder).Block(1, 7, 100).Enter(1, 100).Enter(2, 50).Exit(2, 60).Exit(1, 70))
	expectCalls(t, tr, "7 .#2 100-110 self 10 returned", "7 #1 100-120 self 10 returned")
	var times []uint64
	for _, r := range allRecords(tr, trace.Filter{}, trace.ByTime) {
		times = append(times, r.Time)
	}
	if !slices.Equal(times, []uint64{100, 50, 60, 70}) || tr.Lacks.BackSteps != 1 {
		t.Errorf("records are at %v, with %d steps back", times, tr.Lacks.BackSteps)
	}
}

func TestEventsOfVersion5MoveTheClock(t *testing.T) {
	b := new(records.Builder).Block(1, 7, 100).Enter(1, 110)
	b.Add(records.CustomEventV5{Delta: 5, Data: []byte("a")}, records.TypedEvent{Delta: 7, Type: 300, Data: []byte("b")}, records.Function{Kind: records.Exit, ID: 1, Delta: 1})
	tr := load(t, tracetest.Log(t, tracetest.Foreign(5), b))
	expectCalls(t, tr, "7 #1 110-123 self 13 returned")
	for c := range tr.Goroutine(7).Calls() {
		if want := []trace.Event{{Time: 115, Data: "a"}, {Time: 122, Kind: trace.EventTyped, Type: 300, Data: "b"}}; !slices.Equal(c.Events(), want) {
			t.Errorf("events are %+v, want %+v", c.Events(), want)
		}
	}
}

func TestCheckpointsResumeAnywhere(t *testing.T) {
	for seed := range uint64(5) {
		b, want := tracetest.Random(seed)
		var checkpoints []*trace.Checkpoint
		for c := range loadForeign(t, b).Goroutine(1).Calls() {
			checkpoints = append(checkpoints, c.Checkpoint())
		}
		for i, cp := range checkpoints {
			got, depth := []tracetest.Call{}, 0
			cp.Walk(trace.Visitor{
				Enter: func(*trace.Call) { depth++ },
				Exit:  func(c *trace.Call) bool { got, depth = append(got, truth(c)), depth-1; return true },
			})
			if !reflect.DeepEqual(got, want[0][i+1:]) || depth != 0 || cp.Time != want[0][i].End {
				t.Fatalf("seed %d, after call %d: got\n%v\nwant\n%v", seed, i, got, want[0][i+1:])
			}
		}
	}
}

func TestCheckpointsDoNotCopyEvents(t *testing.T) {
	const calls = 2000
	b := new(records.Builder).Block(1, 7, 1).Enter(1, 1)
	for i := range uint64(calls) {
		b.Event(2+i, []byte("e")).Enter(2, 2+i).Exit(2, 2+i)
	}
	tr := loadForeign(t, b)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for c := range tr.Goroutine(7).Calls() {
		c.Checkpoint()
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > calls*1000 {
		t.Errorf("%d checkpoints took %d bytes", calls, after.TotalAlloc-before.TotalAlloc)
	}
}

func TestBreakStopsTheWalk(t *testing.T) {
	tr := loadForeign(t, new(records.Builder).Block(1, 7, 100).Enter(1, 110).Enter(2, 120).Enter(3, 130).Exit(1, 140))
	for c := range tr.Goroutine(7).Calls() { // the runtime panics if a loop is fed after its break
		if c.Func != 3 {
			t.Errorf("the first call is of %d", c.Func)
		}
		break
	}
}

func allRecords(tr *trace.Trace, f trace.Filter, order trace.Order) (all []trace.Record) {
	for batch := range tr.Records(f, order) {
		all = append(all, batch...)
	}
	return all
}

// Walk and Records must keep the same calls as the filter's definition does.
func TestFilters(t *testing.T) {
	type span struct{ thread, start, end uint64 }
	byStart := func(a, b span) int { return cmp.Or(cmp.Compare(a.thread, b.thread), cmp.Compare(a.start, b.start)) }
	for seed := range uint64(60) {
		b, threads := tracetest.Random(seed)
		tr, rng := loadForeign(t, b), rand.New(rand.NewPCG(seed, 2))
		pick := func() tracetest.Call { return threads[0][rng.IntN(len(threads[0]))] }
		f := trace.Filter{Callees: seed%2 == 0, Match: [][]string{nil, {"#2"}, {"*2", "#5"}}[seed%3], Goroutines: [][]uint64{nil, nil, nil, {3, 1}}[seed%4]}
		if seed%5 > 0 {
			f.From = pick().End
			f.To = max(f.From, pick().Start)
		}
		var want, walked, merged []span
		for i, calls := range threads {
			var named []bool
			for _, c := range slices.Backward(calls) { // callers first
				matches := f.Match == nil || c.Func == 2 || c.Func == 5 && len(f.Match) == 2
				named = append(named[:c.Depth], matches || f.Callees && c.Depth > 0 && named[c.Depth-1])
				if named[c.Depth] && c.End >= f.From && (f.To == 0 || c.Start <= f.To) && (f.Goroutines == nil || i == 0 || i == 2) {
					want = append(want, span{uint64(i + 1), c.Start, c.End})
				}
			}
		}
		var lists []*[]span
		tr.Walk(f, func() trace.Visitor {
			list := new([]span)
			lists = append(lists, list)
			return trace.Visitor{Exit: func(c *trace.Call) bool { *list = append(*list, span{c.Goroutine.ID, c.Start, c.End}); return true }}
		})
		for _, list := range lists {
			walked = append(walked, *list...)
		}
		open, all := make(map[uint64][]uint64), allRecords(tr, f, trace.ByTime)
		for _, r := range all {
			switch id := r.Goroutine.ID; r.Kind {
			case trace.Enter, trace.EnterArg:
				open[id] = append(open[id], r.Time)
			case trace.Exit, trace.TailExit:
				top := len(open[id]) - 1
				merged, open[id] = append(merged, span{id, open[id][top], r.Time}), open[id][:top]
			}
		}
		if !slices.IsSortedFunc(all, func(a, b trace.Record) int { return cmp.Compare(a.Time, b.Time) }) {
			t.Errorf("seed %d: records are not in order of time", seed)
		}
		for name, got := range map[string][]span{"Walk": walked, "Records": merged} {
			if slices.SortFunc(got, byStart); !slices.Equal(got, slices.SortedFunc(slices.Values(want), byStart)) {
				t.Fatalf("seed %d, %+v: %s keeps %v, want %v", seed, f, name, got, want)
			}
		}
	}
}

func TestLargeMappedFile(t *testing.T) {
	const goroutines, calls = 3000, 200
	var log strings.Builder
	if err := tracetest.WriteService(&log, goroutines, calls); err != nil {
		t.Fatal(err)
	}
	tr := open(t, tracetest.File(t, "large.xray", []byte(log.String())))
	count, last := 0, uint64(0)
	for batch := range tr.Records(trace.Filter{}, trace.ByTime) {
		for _, r := range batch {
			if r.Time < last {
				t.Fatalf("record %d is at %d, after %d", count, r.Time, last)
			}
			count, last = count+1, r.Time
		}
	}
	if walked, size := tr.Progress(); count != 2*goroutines*calls || walked != size {
		t.Errorf("%d records, and %d of %d bytes walked", count, walked, size)
	}
	for range tr.Records(trace.Filter{}, trace.ByTime) {
		break // the reader must end, or Close pulls its pages away
	}
}
