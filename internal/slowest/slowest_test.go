package slowest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

func load(t *testing.T, log []byte) *trace.Trace {
	t.Helper()
	tr, err := trace.Load("test", log)
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func match(patterns ...string) trace.Filter { return trace.Filter{Match: patterns} }

// The calls found, their medians and their trees agree with what the generator knows.
func TestAgreesWithTheTruth(t *testing.T) {
	for seed := range uint64(60) {
		b, threads := tracetest.Random(seed)
		tr := load(t, tracetest.Log(t, tracetest.Foreign(3), b))
		function := threads[0][int(seed)%len(threads[0])].Func
		var all, outermost []uint64
		depths := make(map[[2]uint64]int) // of those, by start and end
		for _, calls := range threads {
			around := math.MaxInt // the depth of the outermost such call that is open, going backwards
			for _, c := range slices.Backward(calls) {
				if c.Depth <= around {
					around = math.MaxInt
				}
				if c.Func == function {
					if all = append(all, c.End-c.Start); around == math.MaxInt {
						around, outermost = c.Depth, append(outermost, c.End-c.Start)
						depths[[2]uint64{c.Start, c.End}] = c.Depth
					}
				}
			}
		}
		slices.Sort(all)
		slices.SortFunc(outermost, func(a, b uint64) int { return cmp.Compare(b, a) })

		var got []uint64
		for _, c := range Find(tr, Query{Filter: match(tr.Function(function).Name), Top: 4}).Calls {
			got = append(got, c.ticks())
			if c.Tree.Total != c.ticks() || sumSelf(t, c.Tree) != c.ticks() || c.Median.Tree.Total != all[len(all)/2] || len(c.Callers) != depths[[2]uint64{c.Start, c.End}] {
				t.Errorf("seed %d: a call of %d has a tree of %d and a median of %d, want %d", seed, c.ticks(), c.Tree.Total, c.Median.Tree.Total, all[len(all)/2])
			}
			gap := excess(c.ticks(), c.Median.ticks())
			for _, d := range c.differences(0) {
				gap -= d.Extra
			}
			if gap != 0 {
				t.Errorf("seed %d: the differences leave %v of the gap unexplained", seed, gap)
			}
		}
		if want := outermost[:min(len(outermost), 4)]; !slices.Equal(got, want) {
			t.Errorf("seed %d: got calls of %d, want %d", seed, got, want)
		}
	}
}

func sumSelf(t *testing.T, n *node) uint64 {
	sum := n.Self
	for _, child := range n.Children {
		sum += sumSelf(t, child)
	}
	if sum != n.Total {
		t.Errorf("a node of %d holds %d", n.Total, sum)
	}
	return sum
}

const (
	serve = iota + 1
	handle
	query
	lock
)

// service has nine usual requests of 100 ticks with one query of 50, and then what odd adds from tick 10,000.
func service(t *testing.T, odd func(b *records.Builder)) *trace.Trace {
	o := tracetest.NewOwn(records.Info{End: 100_000}, "serve", "handle", "query", "lock")
	for i := range uint64(9) {
		at := 1000 * i
		o.Goroutine(uint32(i+1)).Enter(serve, at).Note(at, &records.Tag{Key: "peer", Value: fmt.Sprint(i % 2)})
		o.Enter(handle, at+10).Note(at+10, &records.Tag{Key: "request", Value: fmt.Sprint("r", i)})
		o.Enter(query, at+20).Note(at+20, &records.Tag{Key: "table", Value: fmt.Sprint("t", i/3)}).Exit(query, at+70).Exit(handle, at+110).Exit(serve, at+120+i)
	}
	odd(o.Goroutine(20))
	return load(t, o.Bytes(t))
}

func TestNamesTheCause(t *testing.T) {
	queries := func(b *records.Builder, lengths ...uint64) {
		at := uint64(10_000)
		b.Enter(handle, at)
		for _, length := range lengths {
			b.Enter(query, at).Exit(query, at+length)
			at += length
		}
		b.Exit(handle, at+50)
	}
	for want, odd := range map[string]func(*records.Builder){
		"+950ns  handle called query 20 times, against 1 in the median call": func(b *records.Builder) { queries(b, slices.Repeat([]uint64{50}, 20)...) },
		"+850ns  query, called by handle, took 900ns itself, against 50ns":   func(b *records.Builder) { queries(b, 900) },
		"one of these took 900ns":                                     func(b *records.Builder) { queries(b, 10, 10, 10, 900, 10, 10, 10) },
		"-50ns  handle did not call query, which the median call did": func(b *records.Builder) { b.Enter(handle, 10_000).Exit(handle, 10_200) },
		"+800ns  handle called lock, which the median call did not; most of that is in query": func(b *records.Builder) {
			b.Enter(handle, 10_000).Enter(lock, 10_000).Enter(query, 10_010).Exit(query, 10_790).Exit(lock, 10_800).Exit(handle, 10_850)
		},
		"handle had not ended after 90.0µs, 900× the median": func(b *records.Builder) { b.Enter(handle, 10_000).Enter(lock, 10_050) },
		"≥90.0µs  ≥90.0µs       -    lock [open]":            func(b *records.Builder) { b.Enter(handle, 10_000).Enter(lock, 10_000) },
		"and ended in a panic or Goexit":                     func(b *records.Builder) { b.Enter(handle, 10_000).TailExit(handle, 11_000) },
		"?       ?       -    lock [incomplete]": func(b *records.Builder) {
			b.Enter(handle, 10_000).Note(10_010, &records.EntryOnly{ID: lock}).Exit(handle, 11_000)
		},
		"• hit: cache (+10ns in lock)": func(b *records.Builder) { // too short for a row of its own
			b.Enter(handle, 10_000).Enter(lock, 10_010).Note(10_010, &records.Event{Name: "hit", Data: "cache"}).Exit(lock, 10_011).Exit(handle, 11_000)
		},
	} {
		var text strings.Builder
		Find(service(t, odd), Query{Filter: match("handle"), Top: 1}).WriteText(&text, Style{Share: 0.01})
		if !strings.Contains(text.String(), want) {
			t.Errorf("want %q in:\n%s", want, &text)
		}
	}
}

func TestPicksByTag(t *testing.T) {
	tr := service(t, func(b *records.Builder) { b.Enter(handle, 10_000).Exit(handle, 20_000) })
	for _, c := range []struct{ pattern, tags, want string }{
		{"", "request=r4", "handle 5"},
		{"", " request = r4 ", "handle 5"},
		{"", "table=t1 & peer=1", "query 4, query 6"},
		{"", "peer=0", "serve 9, serve 7, serve 5"},
		{"query", "request=r4", "query 5"}, // on a caller
		{"serve", "request=r4", "serve 5"}, // on a callee
		{"handle", "request", "handle 1, handle 2, handle 3"},
		{"handle", "req*=*8", "handle 9"},
		{"handle", "request=r4 & peer=1", ""},
		{"", "request=r", ""},
	} {
		q := Query{Top: 3, Filter: match(strings.Fields(c.pattern)...)}
		for text := range strings.SplitSeq(c.tags, "&") {
			tag, err := ParseTag(text)
			if q.Tags = append(q.Tags, tag); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for _, call := range Find(tr, q).Calls {
			got = append(got, fmt.Sprint(call.Stats.Name, " ", call.Goroutine.ID))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%q tagged %s: got %q, want %q", c.pattern, c.tags, got, c.want)
		}
	}
}

func TestALoopThatNeverEndsIsNoSlowCall(t *testing.T) {
	tr := service(t, func(b *records.Builder) { b.Enter(lock, 10_000).Enter(handle, 10_000).Exit(handle, 10_500) })
	if c := Find(tr, Query{Filter: match("*"), Top: 1}).Calls[0]; c.Func != handle {
		t.Errorf("the slowest of all is %s", c.Stats.Name)
	}
	if c := Find(tr, Query{Filter: match("lock"), Top: 1}).Calls[0]; c.State != trace.Running || c.Median != nil {
		t.Errorf("asked for by name, it is %v with the median %v", c.State, c.Median)
	}
}

func TestDeepRecursionStaysSmall(t *testing.T) {
	const depth = 50_000
	for _, functions := range []uint32{1, 2} {
		o := tracetest.NewOwn(records.Info{End: 2 * depth}, "even", "odd")
		b := o.Goroutine(1)
		for i := range uint32(depth) {
			b.Enter(1+i%functions, uint64(i))
		}
		for i := range uint32(depth) {
			b.Exit(1+(depth-1-i)%functions, uint64(depth+i))
		}
		r := Find(load(t, o.Bytes(t)), Query{Filter: match("even"), Top: 3})
		var text strings.Builder
		if r.WriteText(&text, Style{}); len(r.Calls) != 1 || sumSelf(t, r.Calls[0].Tree) != 2*depth-1 || text.Len() > 100_000 {
			t.Errorf("%d functions: %d calls in %d bytes", functions, len(r.Calls), text.Len())
		}
	}
}

// A worker's loop that tags itself for each job.
func TestACallersTagHoldsUntilItIsSetAgain(t *testing.T) {
	o := tracetest.NewOwn(records.Info{End: 1e6}, "serve", "handle", "query")
	b := o.Goroutine(1).Enter(serve, 0).Enter(query, 0).Exit(query, 0)
	for job := range uint64(300) {
		at := 1000 * job
		b.Note(at, &records.Tag{Key: "job", Value: fmt.Sprint(job)}).Enter(handle, at).Exit(handle, at+job)
	}
	b.Note(400_000, &records.Tag{Key: "job", Value: "idle"}).Exit(serve, 500_000)
	tr := load(t, o.Bytes(t))
	for _, c := range []struct{ pattern, job, want string }{
		{"handle", "250", "250 [{job 250}]"}, {"handle", "idle", ""}, {"serve", "idle", "500000 []"}, {"query", "0", "0 []"}, {"query", "1", ""},
	} {
		got := ""
		for _, call := range Find(tr, Query{Filter: match(c.pattern), Tags: []TagPattern{{"job", c.job}}, Top: 3}).Calls {
			got += fmt.Sprint(call.ticks(), " ", call.Inherited)
		}
		if got != c.want {
			t.Errorf("%s in job %s: got %q, want %q", c.pattern, c.job, got, c.want)
		}
	}
}

func TestAResumedLoopsTagDoesNotReachBack(t *testing.T) {
	o := tracetest.NewOwn(records.Info{Part: 2, Run: 1, Start: 100, End: 300}, "serve", "handle")
	b := o.Goroutine(1, records.OpenCall{ID: serve, Start: 1}).Enter(handle, 101).Exit(handle, 190)
	b.Note(191, &records.Tag{Key: "job", Value: "8"}).Enter(handle, 192).Exit(handle, 193)
	calls := Find(load(t, o.Bytes(t)), Query{Filter: match("handle"), Tags: []TagPattern{{"job", "8"}}, Top: 3}).Calls
	if len(calls) != 1 || calls[0].Start != 192 {
		t.Errorf("got %+v", calls)
	}
}

func TestEventsDoNotCrowdOutTags(t *testing.T) {
	tr := service(t, func(b *records.Builder) {
		b.Enter(handle, 10_000).Note(10_000, &records.Tag{Key: "status", Value: "none"})
		for range maxEvents {
			b.Note(10_000, &records.Event{Name: "row"})
		}
		b.Note(10_000, &records.Tag{Key: "status", Value: "500"}).Exit(handle, 11_000)
	})
	var text strings.Builder
	if err := Find(tr, Query{Filter: match("handle"), Top: 1}).WriteJSON(&text, Style{}); err != nil || !strings.Contains(text.String(), `"status": "500"`) {
		t.Errorf("%v in %.1000s", err, &text)
	}
}

func TestTheTriggerComesFirstIfAskedFor(t *testing.T) {
	o := tracetest.NewOwn(records.Info{End: 1e6, Trigger: records.Trigger{Function: "serve", Goroutine: 1, Start: 9000}}, "serve")
	b := o.Goroutine(1)
	for i := range uint64(10) {
		b.Enter(serve, 1000*i).Exit(serve, 1000*i+100-i)
	}
	calls := Find(load(t, o.Bytes(t)), Query{Filter: match("serve"), Top: 2, TriggerFirst: true}).Calls
	if len(calls) != 2 || calls[0].Start != 9000 || calls[1].Start != 0 {
		t.Errorf("got %+v", calls)
	}
}
