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

func (p TagPattern) matches(e trace.Event) bool {
	return e.Kind == trace.EventTag && pattern.Match(p.Key, e.Name) && pattern.Match(p.Value, strings.TrimSpace(e.Data))
}

// tagged holds the calls that bear a query's tags.
type tagged struct {
	// outermost has, by goroutine and tag, those that lie in no other, in order of time.
	outermost [][][]place
	// first has, by goroutine, all that bear the first tag.
	first []map[place]bool
}

func findTagged(t *trace.Trace, q Query) *tagged {
	found := &tagged{make([][][]place, len(t.Goroutines)), make([]map[place]bool, len(t.Goroutines))}
	t.Walk(trace.Filter{Goroutines: q.Filter.Goroutines}, func() trace.Visitor {
		type mark struct{ depth, tag int }
		var marks []mark // of the open calls
		return trace.Visitor{
			Event: func(_ *trace.Goroutine, open int, e trace.Event) {
				for i, p := range q.Tags {
					if open > 0 && p.matches(e) {
						marks = append(marks, mark{open - 1, i})
					}
				}
			},
			Exit: func(c *trace.Call) bool {
				for n := len(marks); n > 0 && marks[n-1].depth == c.Depth; n-- {
					found.add(placeOf(c), marks[n-1].tag, len(q.Tags))
					marks = marks[:n-1]
				}
				return true
			},
		}
	})
	return found
}

func (t *tagged) add(p place, tag, tags int) {
	g := p.Goroutine.Index
	if t.first[g] == nil {
		t.outermost[g], t.first[g] = make([][]place, tags), make(map[place]bool)
	}
	if tag == 0 {
		t.first[g][p] = true
	}
	list := t.outermost[g][tag]
	for len(list) > 0 && list[len(list)-1].Start >= p.Start {
		list = list[:len(list)-1]
	}
	t.outermost[g][tag] = append(list, p)
}

// touches reports whether each tag is on c, on a call around it or on one inside it.
func (t *tagged) touches(c *trace.Call) bool {
	lists := t.outermost[c.Goroutine.Index]
	for _, list := range lists {
		nests := false
		i := sort.Search(len(list), func(i int) bool { return list[i].End >= c.Start })
		for ; i < len(list) && list[i].Start <= c.End && !nests; i++ {
			p := &list[i]
			nests = p.depth <= c.Depth && p.Start <= c.Start && c.End <= p.End || p.depth > c.Depth && c.Start <= p.Start && p.End <= c.End
		}
		if !nests {
			return false
		}
	}
	return lists != nil
}

// bears reports whether c itself has the first tag, and touches the others.
func (t *tagged) bears(c *trace.Call) bool {
	return t.first[c.Goroutine.Index][placeOf(c)] && t.touches(c)
}

// names returns the functions that bear the first tag.
func (t *tagged) names(in *trace.Trace) []string {
	var ids []uint32
	for _, calls := range t.first {
		for p := range calls {
			ids = append(ids, p.Func)
		}
	}
	slices.Sort(ids)
	var names []string
	for _, id := range slices.Compact(ids) {
		names = append(names, in.Function(id).Name)
	}
	return names
}
