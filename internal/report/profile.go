package report

import (
	"cmp"
	"slices"

	"github.com/contrail/contrail/trace"
)

// PathStats sums up the calls on one call path. Times are in ticks.
type PathStats struct {
	Count, Incomplete uint64
	Total, Self       float64
	// Parked counts the goroutines that were on this very path when the trace ended,
	// and Waited sums how long their innermost calls had then been open.
	Parked uint64
	Waited float64
}

func (p *PathStats) add(other PathStats, scale float64) {
	p.Count, p.Incomplete = p.Count+other.Count, p.Incomplete+other.Incomplete
	p.Total, p.Self = p.Total+other.Total*scale, p.Self+other.Self*scale
	p.Parked, p.Waited = p.Parked+other.Parked, p.Waited+other.Waited*scale
}

// A Profile is the call paths of one goroutine, or of many together.
type Profile struct {
	// Goroutine is nil for many.
	Goroutine *trace.Goroutine
	Tree      *Tree
	// Paths lists those on which a call was kept, in a repeatable order.
	Paths []int
	// Stats is indexed by path.
	Stats []PathStats
	// Frequency is the ticks in a second.
	Frequency uint64
	// Function tells of the functions in Tree.
	Function func(uint32) (f trace.Function, muted bool)
}

// A profiler gathers the paths that one core meets.
type profiler struct {
	_ cacheLine
	Profile
	tree   Tree
	open   []int            // the path of the call at each depth
	parked *trace.Goroutine // the latest found with a call still open
	calls  Coverage
	_      cacheLine
}

func (p *profiler) enter(c *trace.Call) {
	parent := Root
	if c.Depth > 0 {
		parent = p.open[c.Depth-1]
	}
	path := p.tree.Child(parent, c.Func)
	if path == len(p.Stats) {
		p.Stats = append(p.Stats, PathStats{})
	}
	if c.Depth == len(p.open) {
		p.open = append(p.open, 0)
	}
	p.open[c.Depth] = path
}

func (p *profiler) exit(c *trace.Call) bool {
	path := p.open[c.Depth]
	s := &p.Stats[path]
	if s.Count|s.Incomplete == 0 {
		p.Paths = append(p.Paths, path)
	}
	if p.calls[c.State]++; c.State.Complete() {
		s.Count++
		s.Total += float64(c.Ticks())
		s.Self += float64(c.Self)
		return true
	}
	s.Incomplete++
	if c.State == trace.Running && c.Goroutine != p.parked { // the innermost comes first
		p.parked, s.Parked, s.Waited = c.Goroutine, s.Parked+1, s.Waited+float64(c.Ticks())
	}
	return true
}

// handOver shows the profile to use, if it holds anything, and empties it.
func (p *profiler) handOver(use func(*Profile)) {
	if len(p.Paths) > 0 {
		use(&p.Profile)
	}
	for _, path := range p.Paths {
		p.Stats[path] = PathStats{}
	}
	p.Paths = p.Paths[:0]
}

// profile walks a trace, and hands over a profile for each goroutine or else for each core.
func profile(t *trace.Trace, f trace.Filter, eachGoroutine bool, newUser func() func(*Profile)) Coverage {
	muted := Muted(t, f)
	function := func(id uint32) (trace.Function, bool) { return t.Function(id), muted[id] }
	var calls Coverage
	var finish []func()
	f.Callees = true
	t.Walk(f, func() trace.Visitor {
		p, use := new(profiler), newUser()
		p.Tree, p.Function, p.Frequency = &p.tree, function, t.Frequency()
		finish = append(finish, func() {
			p.handOver(use)
			calls.Add(&p.calls)
		})
		if !eachGoroutine {
			return trace.Visitor{Enter: p.enter, Exit: p.exit}
		}
		return trace.Visitor{Exit: p.exit, Enter: func(c *trace.Call) {
			if c.Goroutine != p.Goroutine {
				p.handOver(use)
				p.Goroutine = c.Goroutine
			}
			p.enter(c)
		}}
	})
	for _, f := range finish {
		f()
	}
	return calls
}

// EachProfile hands over the profile of each goroutine, on all cores. It calls
// newUser once for each core first. A profile's Tree lasts, but its Paths and
// Stats are used again. A filter's Match keeps the paths through its functions.
func EachProfile(t *trace.Trace, f trace.Filter, newUser func() func(*Profile)) Coverage {
	return profile(t, f, true, newUser)
}

// A Merger adds up the paths of all goroutines of any number of traces. It
// matches functions by name, since ids differ between traces.
// Times are in the first trace's ticks. The zero value is empty.
type Merger struct {
	tree      Tree
	stats     []PathStats
	numbers   map[string]uint32
	functions []trace.Function
	muted     []bool
	frequency uint64
}

// Add adds the calls of t that f keeps, as EachProfile would hand them over.
func (m *Merger) Add(t *trace.Trace, f trace.Filter) Coverage {
	if m.numbers == nil {
		m.numbers, m.frequency = make(map[string]uint32), t.Frequency()
	}
	scale := float64(m.frequency) / float64(t.Frequency())
	numbers := make(map[uint32]uint32) // by t's ids
	merge := func(p *Profile) {
		merged := make([]int, 1, p.Tree.Len()+1) // by p's paths, plus one
		merged[0] = Root
		for path := range p.Tree.Len() {
			id := p.Tree.Function(path)
			number, ok := numbers[id]
			if !ok {
				number = m.number(p.Function(id))
				numbers[id] = number
			}
			to := m.tree.Child(merged[p.Tree.Parent(path)+1], number)
			if merged = append(merged, to); to == len(m.stats) {
				m.stats = append(m.stats, PathStats{})
			}
			m.stats[to].add(p.Stats[path], scale)
		}
	}
	return profile(t, f, false, func() func(*Profile) { return merge })
}

func (m *Merger) number(f trace.Function, muted bool) uint32 {
	n, ok := m.numbers[f.Name]
	if !ok {
		n = uint32(len(m.functions))
		m.numbers[f.Name], m.functions, m.muted = n, append(m.functions, f), append(m.muted, false)
	}
	m.muted[n] = m.muted[n] || muted
	return n
}

// Profile returns the sum so far, with its paths in order of name.
func (m *Merger) Profile() *Profile {
	p := &Profile{Tree: &m.tree, Stats: m.stats, Frequency: m.frequency}
	p.Function = func(n uint32) (trace.Function, bool) { return m.functions[n], m.muted[n] }
	children := make([][]int, m.tree.Len()+1) // by parent, plus one
	for path := range m.tree.Len() {
		slot := m.tree.Parent(path) + 1
		children[slot] = append(children[slot], path)
	}
	for todo := []int{Root}; len(todo) > 0; {
		path := todo[len(todo)-1]
		if path != Root && m.stats[path] != (PathStats{}) {
			p.Paths = append(p.Paths, path)
		}
		slices.SortFunc(children[path+1], func(i, j int) int {
			return cmp.Compare(m.functions[m.tree.Function(j)].Name, m.functions[m.tree.Function(i)].Name)
		})
		todo = append(todo[:len(todo)-1], children[path+1]...)
	}
	return p
}
