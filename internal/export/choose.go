package export

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/contrail/contrail/internal/pattern"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// defaultMin is the length from which a call is slow, unless a trigger set a lower limit.
const defaultMin = 10 * time.Millisecond

// mostCalls bounds the slow calls that one core keeps. Past it, the bar is raised.
const mostCalls = 1 << 18

// A Selection says which calls become spans.
type Selection struct {
	// Filter's Match keeps the calls of its functions with all that they call.
	Filter trace.Filter
	// Min is the shortest. If it is negative, it is 10 ms or a trigger's lower limit.
	Min time.Duration
	// Limit is the most spans to make of one trace.
	Limit int
}

// A call is a slow call, and so a span to be. All calls around it are slow too.
type call struct {
	trace.Call
	id       spanID
	contexts []timedContext // from its own tags

	caller *call
	// context is that of its own first tag, or else the one in force around it.
	context *traceContext
	// matched is set if the filter names it or a caller, and inTrigger if it or a caller set off the snapshot.
	matched, inTrigger bool
	isTrigger          bool

	// A chosen call becomes a span now, and a known one did before.
	chosen, known bool
	traceID       traceID
}

type timedContext struct {
	at    uint64
	depth int
	*traceContext
}

// A choice is the outcome of a Selection.
type choice struct {
	calls                    []*call // by goroutine, in order of entry
	chosen, known, overLimit int
	min                      time.Duration
	// misnamed is set if Match fits no function of the trace.
	misnamed bool
}

// choose picks the calls that are not among those sent, and gives them their ids.
func choose(t *trace.Trace, s Selection, sent map[spanID]sentCall) *choice {
	if trigger := t.Info.Trigger; s.Min < 0 {
		if s.Min = defaultMin; trigger.Function != "" {
			s.Min = min(s.Min, trigger.Limit)
		}
	}
	calls, floor := slowCalls(t, s)
	c := &choice{calls: calls, min: max(s.Min, t.Duration(floor).Round(time.Microsecond))}
	c.misnamed = len(s.Filter.Match) > 0 && !slices.ContainsFunc(t.Functions(), func(f trace.Function) bool { return pattern.MatchFunction(s.Filter.Match, f.Name) })
	var fresh []*call
	for i, call := range calls {
		if i > 0 {
			call.findCaller(calls[i-1])
		}
		call.inherit(t, s)
		before, known := sent[call.id]
		switch {
		case known:
			call.known, call.traceID = true, before.Trace
			if call.qualifies(t, s.Filter) {
				c.known++
			}
		case call.qualifies(t, s.Filter):
			fresh = append(fresh, call)
		}
	}
	// No call ranks above its caller in length, so the limit prunes trees from their leaves.
	slices.SortStableFunc(fresh, func(a, b *call) int { return cmp.Or(b.rank()-a.rank(), cmp.Compare(b.Ticks(), a.Ticks())) })
	c.chosen = min(len(fresh), s.Limit)
	c.overLimit = len(fresh) - c.chosen
	for _, call := range fresh[:c.chosen] {
		call.chosen = true
	}
	return c
}

// slowCalls returns the calls of any state that are at least floor ticks long.
func slowCalls(t *trace.Trace, s Selection) (calls []*call, floor uint64) {
	var collectors []*collector
	t.Walk(trace.Filter{Goroutines: s.Filter.Goroutines}, func() trace.Visitor {
		k := &collector{floor: max(t.Ticks(s.Min), 1)}
		collectors = append(collectors, k)
		return trace.Visitor{Exit: k.exit, Event: k.event}
	})
	for _, k := range collectors {
		calls, floor = append(calls, k.calls...), max(floor, k.floor)
	}
	calls = slices.DeleteFunc(calls, func(c *call) bool { return c.Ticks() < floor })
	slices.SortFunc(calls, func(a, b *call) int {
		return cmp.Or(a.Goroutine.Index-b.Goroutine.Index, cmp.Compare(a.Start, b.Start), a.Depth-b.Depth)
	})
	return calls, floor
}

// A collector gathers the slow calls that one core walks.
type collector struct {
	floor    uint64
	calls    []*call
	contexts []timedContext // of the open calls, outermost first
	_        [128]byte      // so that two cores' collectors share no cache line
}

func (k *collector) event(_ *trace.Goroutine, open int, e trace.Event) {
	if e.Kind != trace.EventTag || open == 0 {
		return
	}
	last := len(k.contexts) - 1
	if strings.EqualFold(e.Name, "traceparent") {
		if context, ok := parseTraceparent(e.Data); ok {
			k.contexts = append(k.contexts, timedContext{e.Time, open - 1, &context})
		}
	} else if strings.EqualFold(e.Name, "tracestate") && last >= 0 && k.contexts[last].depth == open-1 {
		k.contexts[last].state = e.Data
	}
}

func (k *collector) exit(c *trace.Call) bool {
	own := len(k.contexts)
	for own > 0 && k.contexts[own-1].depth >= c.Depth {
		own--
	}
	if c.Ticks() >= k.floor {
		k.calls = append(k.calls, &call{Call: *c, contexts: slices.Clone(k.contexts[own:])})
		for len(k.calls) > mostCalls {
			k.floor += min(k.floor, math.MaxUint64-k.floor-1) + 1 // about twice as high, without overflow
			k.calls = slices.DeleteFunc(k.calls, func(c *call) bool { return c.Ticks() < k.floor || k.floor == math.MaxUint64 })
		}
	}
	if own < len(k.contexts) {
		k.contexts = k.contexts[:own]
	}
	return true
}

// findCaller looks for c's caller among the call entered before it and that one's callers.
func (c *call) findCaller(before *call) {
	if before.Goroutine != c.Goroutine {
		return
	}
	for c.caller = before; c.caller != nil && c.caller.Depth >= c.Depth; {
		c.caller = c.caller.caller
	}
}

// inherit gives c its ids, and what follows from its caller.
func (c *call) inherit(t *trace.Trace, s Selection) {
	name, info := t.Function(c.Func).Name, t.Info
	c.isTrigger = info.Trigger.Is(name, c.Goroutine.ID, c.Start)
	c.matched, c.inTrigger = len(s.Filter.Match) == 0 || pattern.MatchFunction(s.Filter.Match, name), c.isTrigger

	// The id leaves out what differs from one snapshot to the next: the function's id,
	// the depth and, since the call may have been open, its end.
	identity := fmt.Appendf(nil, "%d %d %d %d %s", info.Run, info.PID, c.Goroutine.ID, c.Start, name)
	if caller := c.caller; caller != nil {
		c.matched, c.inTrigger, c.context = c.matched || caller.matched, c.inTrigger || caller.inTrigger, caller.contextAt(c.Start)
		if caller.Start == c.Start { // a coarse clock: this may be a recursion
			identity = append(identity, caller.id[:]...)
		}
	}
	sum := sha256.Sum256(identity)
	c.id, c.traceID = spanID(sum[:]), traceID(sum[16:])
	if len(c.contexts) > 0 {
		c.context = c.contexts[0].traceContext
	}
}

// contextAt returns the context of a callee. A worker's loop may tag itself anew for each job.
func (c *call) contextAt(tick uint64) *traceContext {
	later := sort.Search(len(c.contexts), func(i int) bool { return c.contexts[i].at > tick })
	if later == 0 {
		return c.context
	}
	return c.contexts[later-1].traceContext
}

// qualifies reports whether a slow call may become a span. One that is still open
// does only if it is news: it set off the snapshot, or is a request that a crash cut short.
func (c *call) qualifies(t *trace.Trace, f trace.Filter) bool {
	if !c.matched || c.End < f.From || f.To != 0 && c.Start > f.To {
		return false
	}
	if c.State == trace.Running {
		return c.inTrigger || t.Info.Cause == records.CauseCrash && c.context != nil
	}
	// A partial call has both its ends; only some of its callees are missing.
	return c.State.Complete() || c.State == trace.Partial
}

// rank says which calls the limit spares first.
func (c *call) rank() int {
	switch {
	case c.inTrigger:
		return 2
	case c.context != nil:
		return 1
	}
	return 0
}
