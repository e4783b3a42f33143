package diff

import (
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// A meter sums up calls by path, on one core. A path has at most one call open at
// a time, even in a recursion, which is what lets it count that call's callees.
type meter struct {
	tree     report.Tree
	paths    []path  // by the tree's number plus one; the first stands for the root
	open     []frame // by depth plus one
	serial   uint64  // counts entries
	from, to uint64  // the range of time
	scale    float64 // nanoseconds in a tick
	isMuted  func(id uint32) bool
	_        [128]byte // so that two cores' meters share no cache line
}

// A frame is an open call.
type frame struct {
	// path is the caller's if the function is muted.
	path  int32
	muted bool
	// hidden is the self time of the muted calls inside it.
	hidden uint64
}

// A path is a function, as called by way of certain others.
type path struct {
	parent, firstChild, nextSibling int32 // 0 for none
	function                        uint32
	muted                           bool
	// serial is that of its latest entry.
	serial uint64

	// These are of its complete calls in the range.
	calls, total  uint64
	self, logSelf sum

	// latest is its calls from one call of the parent, which may yet turn out not to
	// count. They go into edge once a later call of the parent makes some.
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
	if f.muted {
		m.open[c.Depth].hidden += self
		return true
	}
	if c.State.Complete() && c.End >= m.from && c.Start <= m.to {
		p.calls, p.total = p.calls+1, p.total+ticks
		nanos := float64(int64(self)) * m.scale
		p.self.put(nanos)
		p.logSelf.put(roughLog(nanos))
	} else { // it does not count, so neither do the calls that it made
		for i := p.firstChild; i != 0 && !c.Leaf; i = m.paths[i].nextSibling {
			if child := &m.paths[i]; child.latest.parent == p.serial {
				child.forget()
			}
		}
	}
	if c.State.Complete() {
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
func (m *meter) addTo(s *Side) {
	name := func(p *path) string { return s.trace.Function(p.function).Name }
	around := make(map[string]int) // of the paths that lead here, those with a call that counts
	for i := m.paths[0].firstChild; i != 0; {
		p := &m.paths[i]
		own := name(p)
		p.settle()
		if parent := &m.paths[p.parent]; parent.calls > 0 && p.muted {
			s.functions[name(parent)].callsMuted = true
		} else if parent.calls > 0 && around[own] == 0 && p.edge.calls.values > 0 {
			s.functions[name(parent)].callee(own).add(&p.edge, m.scale)
		}
		if fn := s.functions[own]; p.calls > 0 {
			fn.self.add(p.self)
			fn.logSelf.add(p.logSelf)
			if around[own] == 0 {
				fn.outer, fn.total = fn.outer+float64(p.calls), fn.total+float64(p.total)*m.scale
			}
			around[own]++
		}
		next := p.firstChild
		for ; next == 0 && i != 0; i = m.paths[i].parent { // back up to a path with a sibling
			if next = m.paths[i].nextSibling; m.paths[i].calls > 0 {
				around[name(&m.paths[i])]--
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
