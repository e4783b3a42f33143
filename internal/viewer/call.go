package viewer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
	"strconv"

	"github.com/contrail/contrail/trace"
)

// listed bounds each list in the details of a call.
const listed = 200

// details is all that is known of one call.
type details struct {
	Call      call     `json:"call"`
	Goroutine string   `json:"goroutine"`
	Tick      string   `json:"tick"` // of its start, as the file has it
	Wall      string   `json:"wall,omitempty"`
	Args      []string `json:"args"`
	Callers   []call   `json:"callers"` // innermost first
	Callees   []callee `json:"callees"` // the most time first
	// Marks lists its events and tags, its callees' too, of MarkCount in all.
	Marks     []mark `json:"marks"`
	MarkCount int    `json:"markCount"`
	// Inherited lists the tags that its callers had at the time.
	Inherited []mark `json:"inherited"`
	Functions names  `json:"functions"`
}

// A callee sums up the direct calls from one call to a function.
type callee struct {
	Longest    *call  `json:"longest"`
	Count      int    `json:"count"`
	Incomplete int    `json:"incomplete"`
	Total      uint64 `json:"total"` // of the complete ones
}

func (e *callee) add(other callee) {
	e.Count, e.Incomplete, e.Total = e.Count+other.Count, e.Incomplete+other.Incomplete, e.Total+other.Total
	if slower(e.Longest, other.Longest) != e.Longest {
		e.Longest = new(*other.Longest)
	}
}

// stack returns a call and its callers, innermost first, or nil if the lane has no such call.
func (x *index) stack(l *lane, seq int) (stack []call, args []uint64) {
	n := sort.Search(len(l.chunks), func(i int) bool { return l.chunks[i].first > seq })
	if n == 0 {
		return nil, nil
	}
	keep := func(c *call) {
		if c.holds(seq) {
			stack = append(stack, *c)
		}
	}
	r := reader{index: x, exit: keep, enter: func(c *trace.Call, entered int) {
		if entered == seq {
			args = c.Args()
		}
	}}
	r.read(l, &l.chunks[n-1])
	for i := range l.chunks[:n] {
		for j := range l.chunks[i].lasting {
			keep(&l.chunks[i].lasting[j])
		}
	}
	slices.SortFunc(stack, func(a, b call) int { return b.Depth - a.Depth })
	return stack, args
}

var errNoCall = errors.New("the trace has no such call")

// call answers with the details of the call at lane and seq.
func (s *Server) call(ctx context.Context, p *params) (any, error) {
	stack, args := s.stackOf(p)
	if stack == nil {
		return nil, cmp.Or(p.err, errNoCall)
	}
	c := &stack[0]
	tick := s.trace.Start + uint64(c.Start)
	d := details{Call: *c, Goroutine: s.goroutineID(c.Lane), Tick: strconv.FormatUint(tick, 10), Functions: make(names)}
	d.Callers, d.Args = first(stack[1:], listed), []string{}
	if wall, ok := s.trace.Time(tick); ok {
		d.Wall = wall.Format("15:04:05.000000 MST")
	}
	for _, arg := range first(args, listed) {
		d.Args = append(d.Args, strconv.FormatUint(arg, 10))
	}
	d.addMarks(&s.lanes[c.Lane])
	var err error
	d.Callees, err = s.callees(ctx, c)
	for _, e := range d.Callees {
		s.name(d.Functions, e.Longest.Func)
	}
	for _, c := range first(stack, listed+1) {
		s.name(d.Functions, c.Func)
	}
	return d, err
}

// stackOf returns the stack of the call that a request names by lane and seq.
func (s *Server) stackOf(p *params) (stack []call, args []uint64) {
	lane, seq := p.integer("lane", 0, int64(len(s.lanes)-1), -1), p.integer("seq", 0, 1<<53, -1)
	if lane < 0 {
		return nil, nil
	}
	return s.stack(&s.lanes[lane], seq)
}

// calleeSums holds callees by function. The zero value is empty.
type calleeSums map[uint32]*callee

func (m *calleeSums) of(id uint32) *callee {
	if *m == nil {
		*m = make(calleeSums)
	}
	e := (*m)[id]
	if e == nil {
		e = new(callee)
		(*m)[id] = e
	}
	return e
}

// callees sums up the direct calls that a call made, the most time first.
func (x *index) callees(ctx context.Context, of *call) ([]callee, error) {
	parts, err := scan(ctx, x, x.lanes[of.Lane:][:1], func(k *chunk) bool {
		return k.first <= of.last && k.first+k.exits+len(k.lasting) > of.Seq
	}, func(sums *calleeSums, c *call) {
		switch {
		case c.Depth != of.Depth+1 || !of.holds(c.Seq):
		case c.State.Complete():
			sums.of(c.Func).add(callee{Longest: c, Count: 1, Total: c.ticks()})
		default:
			sums.of(c.Func).add(callee{Longest: c, Incomplete: 1})
		}
	})
	var all calleeSums
	for _, part := range parts {
		for id, e := range *part {
			all.of(id).add(*e)
		}
	}
	list := []callee{}
	for _, e := range all {
		list = append(list, *e)
	}
	slices.SortFunc(list, func(a, b callee) int {
		return cmp.Or(cmp.Compare(max(b.Total, b.Longest.ticks()), max(a.Total, a.Longest.ticks())), byTime(a.Longest, b.Longest))
	})
	return first(list, listed), err
}

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }
