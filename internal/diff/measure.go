package diff

import (
	"slices"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// A Side is what one trace says of each function, by name.
type Side struct {
	Coverage report.Coverage

	trace     *trace.Trace
	filter    trace.Filter
	functions map[string]*function
}

// A function sums up a function's complete calls. Times are in nanoseconds.
type function struct {
	trace.Function
	muted      bool
	calls, sum float64
	// Where several ids have one name, these are of the one that has most of the calls.
	median, p99 float64

	// The rest is not kept of a muted function.

	// outer counts the calls that no call of the same function encloses, and total is their time.
	outer, total float64
	// logSelf sums the roughLog of each call's self time.
	self, logSelf sum
	callsMuted    bool
	callees       map[string]*edge
}

// An edge sums up the calls that a function's complete calls made to another.
type edge struct {
	calls       sum // over the caller's calls
	total, self float64
}

// Muted returns the names of the functions that were not traced for some of the time that f keeps.
func Muted(t *trace.Trace, f trace.Filter) []string {
	var names []string
	for id := range report.Muted(t, f) {
		names = append(names, t.Function(id).Name)
	}
	return names
}

// Measure walks a trace once. A filter's Match keeps its functions with all that they call.
//
// Muted names the functions that were muted in either trace. The time of their
// unrecorded calls lies in their callers' self time, so that of their recorded
// calls is put there too: only then can the callers be compared.
func Measure(t *trace.Trace, f trace.Filter, muted []string) *Side {
	muted = slices.Sorted(slices.Values(muted))
	isMuted := func(id uint32) bool {
		_, found := slices.BinarySearch(muted, t.Function(id).Name)
		return found
	}
	var meters []*meter
	f.Callees = true
	scale := 1e9 / float64(t.Frequency())
	account := report.NewAccountBeside(t, f, func() trace.Visitor {
		m := &meter{paths: make([]path, 1), open: make([]frame, 1), scale: scale, isMuted: isMuted}
		meters = append(meters, m)
		return trace.Visitor{Enter: m.enter, Exit: m.exit}
	})
	s := &Side{Coverage: account.Calls, trace: t, filter: f, functions: make(map[string]*function)}
	byID := make(map[uint32]*function)
	for _, row := range account.Rows {
		if row.Count == 0 {
			continue
		}
		fn := s.functions[row.Name]
		if fn == nil {
			fn = &function{Function: row.Function, muted: isMuted(row.ID), callees: make(map[string]*edge)}
			s.functions[row.Name] = fn
		}
		if byID[row.ID] = fn; float64(row.Count) > fn.calls {
			fn.median, fn.p99 = float64(row.Median)*scale, float64(row.P99)*scale
		}
		fn.calls, fn.sum = fn.calls+float64(row.Count), fn.sum+row.Sum*scale
	}
	for _, m := range meters {
		m.addTo(byID)
	}
	return s
}

// A meter sums up calls by path, on one core. A path has at most one call open at
// a time, even in a recursion, which is what lets it count that call's callees.
type meter struct {
	tree    report.Tree
	paths   []path  // by the tree's number plus one; the first stands for the root
	open    []frame // by depth plus one
	serial  uint64  // counts entries
	scale   float64 // nanoseconds in a tick
	isMuted func(id uint32) bool
	_       [128]byte // so that two cores' meters share no cache line
}

type frame struct {
	// path is the caller's if the function is muted.
	path  int32
	muted bool
	// hidden is the self time of the muted calls inside it.
	hidden uint64
}

type path struct {
	parent, firstChild, nextSibling int32 // 0 for none
	function                        uint32
	muted                           bool
	// serial is that of its latest entry.
	serial uint64

	calls, total  uint64
	self, logSelf sum

	// latest is its calls from one call of the parent, which may yet turn out to
	// be incomplete. They go into edge once a later call of the parent makes some.
	latest struct{ parent, calls, total, self uint64 }
	edge   edge
}

func (m *meter) enter(c *trace.Call) {
	parent := m.open[c.Depth].path
	i := m.tree.Child(int(parent)-1, c.Func) + 1
	if i == len(m.paths) {
		m.paths = append(m.paths, path{parent: parent, function: c.Func, muted: m.isMuted(c.Func), nextSibling: m.paths[parent].firstChild})
		m.paths[parent].firstChild = int32(i)
	}
	if c.Depth+1 == len(m.open) {
		m.open = append(m.open, frame{})
	}
	if p := &m.paths[i]; p.muted {
		m.open[c.Depth+1] = frame{path: parent, muted: true}
	} else {
		m.serial++
		m.open[c.Depth+1], p.serial = frame{path: int32(i)}, m.serial
	}
}

func (m *meter) exit(c *trace.Call) bool {
	f := m.open[c.Depth+1]
	p, ticks, self := &m.paths[f.path], c.Ticks(), c.Self+f.hidden
	switch {
	case f.muted:
		m.open[c.Depth].hidden += self
	case !c.State.Complete():
		for i := p.firstChild; i != 0 && !c.Leaf; i = m.paths[i].nextSibling {
			if child := &m.paths[i]; child.latest.parent == p.serial {
				child.forget()
			}
		}
	default:
		p.calls, p.total = p.calls+1, p.total+ticks
		nanos := float64(int64(self)) * m.scale
		p.self.put(nanos)
		p.logSelf.put(roughLog(nanos))
		if caller := m.paths[p.parent].serial; p.latest.parent != caller {
			p.settle()
			p.latest.parent = caller
		}
		p.latest.calls, p.latest.total, p.latest.self = p.latest.calls+1, p.latest.total+ticks, p.latest.self+self
	}
	return true
}

func (p *path) forget() { p.latest.calls, p.latest.total, p.latest.self = 0, 0, 0 }

func (p *path) settle() {
	p.edge.calls.put(float64(p.latest.calls))
	p.edge.total, p.edge.self = p.edge.total+float64(p.latest.total), p.edge.self+float64(p.latest.self)
	p.forget()
}

// addTo adds the paths to their functions, depth first, so that it knows which lie in a recursion.
func (m *meter) addTo(functions map[uint32]*function) {
	around := make(map[*function]int) // of the paths that lead here, those with a complete call
	for i := m.paths[0].firstChild; i != 0; {
		p := &m.paths[i]
		if fn := functions[p.function]; p.calls > 0 {
			fn.self.add(p.self)
			fn.logSelf.add(p.logSelf)
			if around[fn] == 0 {
				fn.outer, fn.total = fn.outer+float64(p.calls), fn.total+float64(p.total)*m.scale
				if parent := &m.paths[p.parent]; parent.calls > 0 {
					p.settle()
					functions[parent.function].callee(fn.Name).add(&p.edge, m.scale)
				}
			}
			around[fn]++
		} else if parent := &m.paths[p.parent]; p.muted && parent.calls > 0 {
			functions[parent.function].callsMuted = true
		}
		next := p.firstChild
		for ; next == 0 && i != 0; i = m.paths[i].parent {
			if next = m.paths[i].nextSibling; m.paths[i].calls > 0 {
				around[functions[m.paths[i].function]]--
			}
		}
		i = next
	}
}

func (f *function) callee(name string) *edge {
	if f.callees[name] == nil {
		f.callees[name] = new(edge)
	}
	return f.callees[name]
}

func (e *edge) add(other *edge, scale float64) {
	e.calls.add(other.calls)
	e.total, e.self = e.total+other.total*scale, e.self+other.self*scale
}
