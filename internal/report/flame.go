package report

import (
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// maxFlameDepth bounds a line. Without it the output of a deep recursion would
// grow with the square of its depth.
const maxFlameDepth = 1000

// deeper is the frame that stands for all those past maxFlameDepth.
const deeper = "[deeper]"

// A Flame writes the folded stacks that flame-graph tools read, such as
// "thread_7;outer;inner; 112". The value is the path's self time in ticks.
type Flame struct {
	// Count takes the path's number of calls as the value instead.
	Count bool
	// Scale multiplies times, unless it is 0.
	Scale float64
	// Plain leaves out the separator that llvm-xray puts after the last frame. Most
	// tools take that for one more frame, with no name.
	Plain bool

	trees map[*Tree]*flameTree
	line  []byte
}

// A flameTree is what is needed to spell the paths of a Tree.
type flameTree struct {
	*Tree
	function func(uint32) (trace.Function, bool)
	frames   map[uint32]string
	// From Fold. A path at maxFlameDepth is spelled as deeper.
	depth, folded []int
	// The text of the latest path spelled, the paths on it, and where each ends.
	text       []byte
	on, ends   []int
	scratch    []int
	deeperSums map[int]float64
}

type flameLine struct {
	path  int
	value float64
}

// WriteGoroutines writes the paths of each goroutine of a trace. It calls walked
// when the walk is over, before it writes anything.
func (f *Flame) WriteGoroutines(w io.Writer, t *trace.Trace, filter trace.Filter, walked func()) Coverage {
	type part struct {
		of    *Profile
		lines []flameLine
	}
	parts := make([]part, len(t.Goroutines))
	calls := EachProfile(t, filter, func() func(*Profile) {
		return func(p *Profile) { parts[p.Goroutine.Index] = part{p, f.lines(p)} }
	})
	walked()
	for i, p := range parts {
		if p.of != nil {
			f.write(w, "thread_"+strconv.FormatUint(t.Goroutines[i].ID, 10)+";", p.of, p.lines)
		}
	}
	return calls
}

// Write writes the paths of one profile, without a thread.
func (f *Flame) Write(w io.Writer, p *Profile) { f.write(w, "", p, f.lines(p)) }

func (f *Flame) lines(p *Profile) []flameLine {
	lines := make([]flameLine, 0, len(p.Paths))
	for _, path := range p.Paths {
		switch s := &p.Stats[path]; {
		case s.Count == 0:
		case f.Count:
			lines = append(lines, flameLine{path, float64(s.Count)})
		case f.Scale != 0:
			lines = append(lines, flameLine{path, s.Self * f.Scale})
		default:
			lines = append(lines, flameLine{path, s.Self})
		}
	}
	return lines
}

func (f *Flame) write(w io.Writer, prefix string, p *Profile, lines []flameLine) {
	t := f.tree(p)
	put := func(path int, value float64) {
		if f.line = append(append(f.line[:0], prefix...), t.spell(path)...); f.Plain {
			f.line = f.line[:len(f.line)-1]
		}
		f.line = append(strconv.AppendUint(append(f.line, ' '), uint64(min(math.Round(value), 1<<63)), 10), '\n')
		_, _ = w.Write(f.line) // the caller's buffered writer keeps the error
	}
	var deep []int
	for _, l := range lines {
		if t.depth[l.path] < maxFlameDepth {
			put(l.path, l.value)
			continue
		}
		folded := t.folded[l.path]
		if _, ok := t.deeperSums[folded]; !ok {
			deep = append(deep, folded)
		}
		t.deeperSums[folded] += l.value
	}
	for _, path := range deep {
		put(path, t.deeperSums[path])
		delete(t.deeperSums, path)
	}
}

func (f *Flame) tree(p *Profile) *flameTree {
	if t := f.trees[p.Tree]; t != nil {
		return t
	}
	t := &flameTree{Tree: p.Tree, function: p.Function, frames: make(map[uint32]string), deeperSums: make(map[int]float64)}
	t.depth, t.folded = t.Fold(maxFlameDepth)
	if f.trees == nil {
		f.trees = make(map[*Tree]*flameTree)
	}
	f.trees[p.Tree] = t
	return t
}

// spell returns "outer;inner;". It keeps what the path shares with the one before.
func (t *flameTree) spell(path int) []byte {
	fresh, shared := t.scratch[:0], 0
	for ; path != Root; path = t.Parent(path) {
		if depth := t.depth[path]; depth < len(t.on) && t.on[depth] == path {
			shared = depth + 1
			break
		}
		fresh = append(fresh, path)
	}
	t.on, t.ends, t.scratch = t.on[:shared], t.ends[:shared], fresh
	if t.text = t.text[:0]; shared > 0 {
		t.text = t.text[:t.ends[shared-1]]
	}
	for i := len(fresh) - 1; i >= 0; i-- {
		t.text = append(append(t.text, t.frame(fresh[i])...), ';')
		t.on, t.ends = append(t.on, fresh[i]), append(t.ends, len(t.text))
	}
	return t.text
}

func (t *flameTree) frame(path int) string {
	if t.depth[path] >= maxFlameDepth {
		return deeper
	}
	id := t.Function(path)
	frame, ok := t.frames[id]
	if !ok {
		f, _ := t.function(id)
		frame = strings.ReplaceAll(display.Safe(cutAfter(f.Name, longestName)), ";", ",") // the format has no escape for its separator
		t.frames[id] = frame
	}
	return frame
}
