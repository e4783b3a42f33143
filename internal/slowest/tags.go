package slowest

import (
	"errors"
	"slices"
	"sort"
	"strings"

	"github.com/contrail/contrail/internal/pattern"
	"github.com/contrail/contrail/trace"
)

// A TagPattern picks tags. In both its parts, * matches any text.
type TagPattern struct{ Key, Value string }

// ParseTag reads KEY=VALUE, or a bare KEY for any value.
func ParseTag(text string) (TagPattern, error) {
	key, value, hasValue := strings.Cut(text, "=")
	if key = strings.TrimSpace(key); key == "" {
		return TagPattern{}, errors.New("want KEY=VALUE, or KEY for any value")
	}
	if !hasValue {
		value = "*"
	}
	return TagPattern{key, strings.TrimSpace(value)}, nil
}

func (p TagPattern) matches(tag trace.Tag) bool {
	return pattern.Match(p.Key, tag.Key) && pattern.Match(p.Value, strings.TrimSpace(tag.Value))
}

// openTags holds the tags of the open calls, outermost first. It has one value for
// each call and key, since a worker's loop may tag itself anew for each job.
type openTags struct {
	list  []openTag
	index map[tagSlot]int // into list
}

type tagSlot struct {
	depth int
	key   string
}

type openTag struct {
	trace.Tag
	depth int
	since int // the seq of the first call for which it holds
}

// set takes a tag of the innermost open call, and returns the one that it replaces.
func (o *openTags) set(n *counter, depth int, e trace.Event) (old openTag, replaced bool) {
	tag, slot := trace.Tag{Key: e.Name, Value: e.Data}, tagSlot{depth, e.Name}
	if i, ok := o.index[slot]; ok {
		old, o.list[i] = o.list[i], openTag{tag, depth, n.entries}
		return old, true
	}
	if o.index == nil {
		o.index = make(map[tagSlot]int)
	}
	// The first value holds from the start of the call: a request's id may take some calls to work out.
	since := n.open[depth].seq
	if n.open[depth].resumed {
		since = n.entries // this need not be its first
	}
	o.index[slot], o.list = len(o.list), append(o.list, openTag{tag, depth, since})
	return old, false
}

// pop removes the tags of the call that has ended at a depth. They are valid until the next set.
func (o *openTags) pop(depth int) []openTag {
	all := o.list
	for n := len(all); n > 0 && all[n-1].depth >= depth; n-- {
		delete(o.index, tagSlot{all[n-1].depth, all[n-1].Key})
		o.list = all[:n-1]
	}
	return all[len(o.list):]
}

// tagged says where a query's tags are. Its lists are by goroutine, and in order.
type tagged struct {
	// reach has, for each tag, the calls that set it and their callees for which it holds.
	reach [][][]extent
	// first has the seqs of the calls that set the first tag, and names their functions.
	first [][]int
	names []string
}

func findTagged(t *trace.Trace, q Query) *tagged {
	found := &tagged{first: make([][]int, len(t.Goroutines))}
	for range q.Tags {
		found.reach = append(found.reach, make([][]extent, len(t.Goroutines)))
	}
	var finders []*tagFinder
	t.Walk(trace.Filter{Goroutines: q.Filter.Goroutines}, func() trace.Visitor {
		f := &tagFinder{patterns: q.Tags, found: found, functions: make(map[uint32]bool)}
		finders = append(finders, f)
		return trace.Visitor{Enter: f.enter, Exit: f.exit, Event: f.event}
	})
	for _, f := range finders {
		for id := range f.functions {
			found.names = append(found.names, t.Function(id).Name)
		}
	}
	for g := range t.Goroutines {
		slices.Sort(found.first[g])
		for _, reach := range found.reach {
			reach[g] = join(reach[g])
		}
	}
	return found
}

// A tagFinder fills in the goroutines that one core walks.
type tagFinder struct {
	counter
	patterns  []TagPattern
	found     *tagged
	tags      openTags
	functions map[uint32]bool
	_         [128]byte // as in a ranker
}

func (f *tagFinder) event(_ *trace.Goroutine, open int, e trace.Event) {
	if open > 0 && e.Kind == trace.EventTag {
		if old, replaced := f.tags.set(&f.counter, open-1, e); replaced {
			f.end(old)
		}
	}
}

func (f *tagFinder) exit(c *trace.Call) bool {
	for _, tag := range f.tags.pop(c.Depth) {
		f.end(tag)
	}
	return true
}

// end takes a tag that holds no longer.
func (f *tagFinder) end(tag openTag) {
	g, seq := f.goroutine.Index, f.open[tag.depth].seq
	for i, p := range f.patterns {
		if !p.matches(tag.Tag) {
			continue
		}
		reach := &f.found.reach[i][g]
		if tag.since > seq {
			*reach = append(*reach, extent{seq, seq + 1})
		}
		if tag.since < f.entries {
			*reach = append(*reach, extent{tag.since, f.entries})
		}
		if i == 0 {
			f.found.first[g], f.functions[f.open[tag.depth].function] = append(f.found.first[g], seq), true
		}
	}
}

// join sorts extents, and makes one of those that meet.
func join(list []extent) []extent {
	slices.SortFunc(list, func(a, b extent) int { return a.start - b.start })
	joined := list[:0]
	for _, e := range list {
		if n := len(joined); n > 0 && e.start <= joined[n-1].end {
			joined[n-1].end = max(joined[n-1].end, e.end)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// touches reports whether each tag is on a call, on one around it or on one inside it.
func (t *tagged) touches(g *trace.Goroutine, call extent) bool {
	for _, reach := range t.reach {
		list := reach[g.Index]
		if i := sort.Search(len(list), func(i int) bool { return list[i].end > call.start }); i == len(list) || list[i].start >= call.end {
			return false
		}
	}
	return true
}

// bears reports whether a call itself has the first tag, and touches the others.
func (t *tagged) bears(g *trace.Goroutine, call extent) bool {
	_, has := slices.BinarySearch(t.first[g.Index], call.start)
	return has && t.touches(g, call)
}
