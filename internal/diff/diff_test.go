package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// A build is a service that calls serve → handle → query, and handle → walk → walk…
// Times are microseconds, and vary by a tenth.
type build struct {
	seed                       uint64
	requests, queries, depth   int
	queryTime, handleTime      uint64
	inlined, stalls, cut, mute bool
	names                      []string
}

func usual(seed uint64) build {
	return build{seed: seed, requests: 200, queries: 2, depth: 3, queryTime: 100, handleTime: 50, names: []string{"serve", "handle", "query", "walk"}}
}

func (v build) trace(t *testing.T) *trace.Trace {
	o := tracetest.NewOwn(records.Info{End: 1e12}, v.names...)
	id := func(name string) uint32 { return uint32(slices.Index(v.names, name) + 1) }
	if v.mute {
		o.Note(0, &records.Muted{List: []records.MutedSpan{{ID: id("query"), From: 1, To: 1e12}}})
	}
	rng, now := rand.New(rand.NewPCG(v.seed, 0)), uint64(0)
	spend := func(micros uint64) uint64 {
		if now += micros * (950 + rng.Uint64N(100)); v.stalls && rng.IntN(300) == 0 {
			now += 50e6
		}
		return now
	}
	for i := range v.requests {
		b := o.Goroutine(uint32(i+1)).Enter(id("serve"), now).Enter(id("handle"), spend(10))
		for range v.queries {
			if v.inlined || v.mute && i > 30 {
				spend(v.queryTime)
			} else {
				b.Enter(id("query"), now).Exit(id("query"), spend(v.queryTime))
			}
		}
		if v.cut && i%2 == 0 {
			continue // the trace ends with these still open
		}
		for range v.depth {
			b.Enter(id("walk"), now)
		}
		for range v.depth {
			b.Exit(id("walk"), spend(5))
		}
		b.Exit(id("handle"), spend(v.handleTime)).Exit(id("serve"), spend(10))
	}
	tr, err := trace.Load("test", o.Bytes(t))
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func compare(a, b *trace.Trace) *Report {
	muted := slices.Concat(Muted(a, trace.Filter{}), Muted(b, trace.Filter{}))
	return Compare(Measure(a, trace.Filter{}, muted), Measure(b, trace.Filter{}, muted))
}

func TestBlamesTheCauseAlone(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*build)
		// The one clear change, its cause, and the microseconds that it adds to a request.
		function, cause string
		micros          float64
	}{
		{name: "nothing", change: func(*build) {}},
		{name: "ten times the load", change: func(b *build) { b.requests *= 10 }},
		{name: "other ids", change: func(b *build) { slices.Reverse(b.names) }},
		{name: "a callee inlined", change: func(b *build) { b.inlined = true }},
		{name: "a callee muted", change: func(b *build) { b.mute = true }},
		{name: "calls left open", change: func(b *build) { b.cut = true }},
		{name: "a busy machine", change: func(b *build) { b.stalls = true }},
		{"a slower leaf", func(b *build) { b.queryTime = 130 }, "query", "self time 100µs → 130µs", 60},
		{"a slower leaf under less load", func(b *build) { b.queryTime, b.requests = 130, 20 }, "query", "self time", 60},
		{"a slower leaf on a busy machine", func(b *build) { b.queryTime, b.stalls, b.requests = 300, true, 1000 }, "query", "self time", 0},
		{"a slower muted leaf", func(b *build) { b.queryTime, b.mute = 200, true }, "handle", "with muted callees", 200},
		{"a faster caller", func(b *build) { b.handleTime = 20 }, "handle", "self time", -30},
		{"more queries", func(b *build) { b.queries = 12 }, "handle", "calls query 2 → 12 times a call", 1000},
		{"deeper recursion", func(b *build) { b.depth = 9 }, "walk", "self time", 30},
	} {
		after := usual(2)
		c.change(&after)
		changes := slices.DeleteFunc(compare(usual(1).trace(t), after.trace(t)).changes, func(c change) bool { return !c.Clear })
		var got []string
		for _, found := range changes {
			got = append(got, fmt.Sprintf("%s %+.0fµs: %s", found.Name, found.Added/1e3/float64(after.requests), found.explain()))
		}
		switch {
		case c.function == "" && len(changes) == 0:
		case len(changes) != 1 || changes[0].Name != c.function || !strings.Contains(got[0], c.cause),
			c.micros != 0 && math.Abs(changes[0].Added/1e3/float64(after.requests)/c.micros-1) > 0.05:
			t.Errorf("%s: got %q, want %s %+.0fµs: %s", c.name, got, c.function, c.micros, c.cause)
		}
	}
}

func TestOneCallIsNeverClear(t *testing.T) {
	a, b := usual(1), usual(2)
	a.requests, b.requests, b.handleTime = 1, 1, 5000
	if got := compare(a.trace(t), b.trace(t)).changes; len(got) == 0 || got[0].Name != "handle" || got[0].Clear {
		t.Errorf("got %+v", got)
	}
}

func TestFunctionsOfOneSide(t *testing.T) {
	b := usual(2)
	b.inlined = true
	before, after := usual(1).trace(t), b.trace(t)
	if r := compare(before, after); len(r.fresh) != 0 || len(r.gone) != 1 || r.gone[0].Name != "query" || r.gone[0].Calls != 400 {
		t.Errorf("new %+v, gone %+v", r.fresh, r.gone)
	}
	if r := compare(after, before); len(r.gone) != 0 || len(r.fresh) != 1 {
		t.Errorf("the other way: new %+v, gone %+v", r.fresh, r.gone)
	}
}

// A call that was running in the range counts whole, and so do its callees.
func TestARangeThatCutsCallsKeepsTheirCallees(t *testing.T) {
	v := usual(1)
	v.requests = 1
	tr := v.trace(t)
	const micro = 1000
	for _, f := range []trace.Filter{{To: 50 * micro}, {From: 260 * micro}} {
		r := Compare(Measure(tr, trace.Filter{}, nil), Measure(tr, f, nil))
		if i := slices.IndexFunc(r.changes, func(c change) bool { return c.Name == "handle" }); i >= 0 || r.shared < 2 {
			t.Errorf("%+v: of %d functions, these changed: %+v", f, r.shared, r.changes)
		}
	}
}

func TestACallInTheRangeMayReachAMutedTime(t *testing.T) {
	o := tracetest.NewOwn(records.Info{End: 1000}, "handle", "query")
	o.Note(0, &records.Muted{List: []records.MutedSpan{{ID: 2, From: 500, To: 1000}}})
	o.Goroutine(1).Enter(1, 10).Exit(1, 20).Enter(1, 100).Exit(1, 600)
	tr, err := trace.Load("test", o.Bytes(t))
	if err != nil {
		t.Fatal(err)
	}
	for to, want := range map[uint64][]string{50: nil, 200: {"query"}} {
		if got := Muted(tr, trace.Filter{To: to}); !slices.Equal(got, want) {
			t.Errorf("up to %d: got %q, want %q", to, got, want)
		}
	}
}

func TestATraceEqualsItself(t *testing.T) {
	for seed := range uint64(30) {
		b, _ := tracetest.Random(seed)
		tr, err := trace.Load("test", tracetest.Log(t, tracetest.Foreign(3), b))
		if err != nil {
			t.Fatal(err)
		}
		if r := compare(tr, tr); r.shared == 0 || len(r.changes)+len(r.fresh)+len(r.gone) > 0 {
			t.Errorf("seed %d: %+v", seed, r)
		}
	}
}

func TestRoughLog(t *testing.T) {
	for _, nanos := range []float64{0, 1, 28, 1000, 12345, 3e12} {
		if log := roughLog(nanos); math.Abs(log-math.Log2(nanos+leastNanos)) > 0.09 || math.Abs(roughExp(log)-nanos) > 1e-9*(nanos+leastNanos) {
			t.Errorf("roughLog(%v) is %v, and back %v", nanos, log, roughExp(log))
		}
	}
}
