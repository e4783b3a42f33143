package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// shownCallees is how many of a span's callees its summary names.
const shownCallees = 5

// A draft is a span while the calls inside it are being walked.
type draft struct {
	*call
	span    *span // nil if the call was sent before
	callees map[uint32]*callee
}

type callee struct {
	function     uint32
	calls, ticks uint64
}

// A filler walks goroutines again, and gives each span its tags, its events and
// a summary of its callees. What a shorter call wrote goes to the span around it.
type filler struct {
	speller
	all       map[*trace.Goroutine][]*draft
	goroutine *trace.Goroutine
	drafts    []*draft // the goroutine's, in order of entry
	next      int
	open      []*draft
}

func (f *filler) enter(c *trace.Call) {
	if c.Goroutine != f.goroutine {
		f.goroutine, f.drafts, f.next = c.Goroutine, f.all[c.Goroutine], 0
	}
	if f.next < len(f.drafts) {
		if d := f.drafts[f.next]; d.Start == c.Start && d.Depth == c.Depth && d.Func == c.Func {
			f.open, f.next = append(f.open, d), f.next+1
		}
	}
}

func (f *filler) exit(c *trace.Call) bool {
	if n := len(f.open); n > 0 && f.open[n-1].Depth == c.Depth {
		if d := f.open[n-1]; d.End != c.End {
			f.next-- // that was an empty call at the same tick
		} else if d.span != nil {
			f.summarize(d)
		}
		f.open = f.open[:n-1]
	}
	if n := len(f.open); n > 0 && c.State.Complete() {
		if d := f.open[n-1]; d.Depth+1 == c.Depth && d.span != nil {
			sum := d.callees[c.Func]
			if sum == nil {
				sum = &callee{function: c.Func}
				d.callees[c.Func] = sum
			}
			sum.calls, sum.ticks = sum.calls+1, sum.ticks+c.Ticks()
		}
	}
	return len(f.open) > 0 || f.next < len(f.drafts)
}

// summarize names the callees that took the most time. A thousand quick queries
// are no spans, and would otherwise leave a slow request with no explanation.
func (f *filler) summarize(d *draft) {
	callees := slices.SortedFunc(maps.Values(d.callees), func(a, b *callee) int {
		return cmp.Or(cmp.Compare(b.ticks, a.ticks), cmp.Compare(a.function, b.function))
	})
	var list array
	for _, c := range callees[:min(len(callees), shownCallees)] {
		text := fmt.Sprintf("%s in %s of %s", display.Ticks(f.trace, c.ticks), display.Plural(c.calls, "call"), f.trace.Function(c.function).Name)
		list.Values = append(list.Values, f.text("", text).Value)
	}
	if len(list.Values) > 0 {
		f.set(d.span, attribute{"contrail.callees", value{Array: &list}})
	}
	if over := len(d.span.Attributes) - f.Attributes; over > 0 {
		d.span.Attributes, d.span.DroppedAttributes = d.span.Attributes[:f.Attributes], d.span.DroppedAttributes+uint64(over)
	}
}

// set adds an attribute, or replaces the one with its key.
func (f *filler) set(s *span, a attribute) {
	if i := slices.IndexFunc(s.Attributes, func(b attribute) bool { return b.Key == a.Key }); i >= 0 {
		s.Attributes[i] = a
	} else if len(s.Attributes) < f.Attributes {
		s.Attributes = append(s.Attributes, a)
	} else {
		s.DroppedAttributes++
	}
}

func (f *filler) event(_ *trace.Goroutine, _ int, e trace.Event) {
	if len(f.open) == 0 || f.open[len(f.open)-1].span == nil {
		return
	}
	switch s := f.open[len(f.open)-1].span; {
	case e.Kind == trace.EventTag:
		if e.Name != "" {
			f.set(s, f.text(e.Name, e.Data))
		}
	case len(s.Events) < f.Events:
		out := event{Time: f.unixNanos(e.Time), Name: valid(display.EventName(e))}
		if e.Data != "" {
			out.Attributes = []attribute{f.text("data", e.Data)}
		}
		s.Events = append(s.Events, out)
	default:
		s.DroppedEvents++
	}
}
