package slowest

import (
	"io"
	"slices"
	"time"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

type jsonReport struct {
	Trace     report.Source  `json:"trace"`
	Functions []jsonFunction `json:"functions"`
	Calls     []jsonCall     `json:"calls"`
}

type jsonFunction struct {
	Function   string `json:"function"`
	Calls      uint64 `json:"calls"`
	Incomplete uint64 `json:"incomplete"`
	Median     int64  `json:"median_ns"`
	P90        int64  `json:"p90_ns"`
	P99        int64  `json:"p99_ns"`
	Max        int64  `json:"max_ns"`
}

type jsonPlace struct {
	Goroutine uint64    `json:"goroutine"`
	Start     time.Time `json:"start,omitzero"`
	Offset    int64     `json:"offset_ns"`
	Duration  int64     `json:"duration_ns"`
}

type jsonCall struct {
	Function string `json:"function"`
	jsonPlace
	State       string            `json:"state"`
	Trigger     bool              `json:"trigger,omitempty"`
	Muted       int               `json:"muted_functions,omitempty"`
	Tags        map[string]string `json:"tags"`
	Callers     []string          `json:"callers"`
	Median      *jsonPlace        `json:"median,omitempty"`
	Differences []jsonDifference  `json:"differences"`
	Tree        jsonNode          `json:"tree"`
}

type jsonDifference struct {
	Kind        kind     `json:"kind"`
	Extra       int64    `json:"extra_ns"`
	Path        []string `json:"path"`
	Calls       uint64   `json:"calls"`
	MedianCalls uint64   `json:"median_calls"`
}

type jsonNode struct {
	Function    string      `json:"function"`
	File        string      `json:"file,omitempty"`
	Line        int         `json:"line,omitempty"`
	Calls       uint64      `json:"calls"`
	Unwound     uint64      `json:"unwound,omitempty"`
	Unfinished  uint64      `json:"unfinished,omitempty"`
	Untimed     uint64      `json:"untimed,omitempty"`
	Recursive   bool        `json:"recursive,omitempty"`
	Muted       bool        `json:"muted,omitempty"`
	Offset      int64       `json:"offset_ns"`
	Total       int64       `json:"total_ns"`
	Self        int64       `json:"self_ns"`
	Longest     int64       `json:"longest_ns"`
	MedianCalls uint64      `json:"median_calls"`
	MedianTotal int64       `json:"median_total_ns"`
	Args        []uint64    `json:"args,omitempty"`
	Events      []jsonEvent `json:"events,omitempty"`
	MoreEvents  int         `json:"more_events,omitempty"`
	Children    []jsonNode  `json:"children,omitempty"`
}

type jsonEvent struct {
	Tag    bool   `json:"tag,omitempty"`
	Name   string `json:"name"`
	Data   string `json:"data"`
	Offset int64  `json:"offset_ns"`
}

// WriteJSON writes the calls for programs.
func (r *Result) WriteJSON(w io.Writer, style Style) error {
	e := encoder{Result: r, Style: style}
	out := jsonReport{report.NewSource(r.trace, r.filter, &r.Coverage), []jsonFunction{}, []jsonCall{}}
	for _, f := range r.Functions {
		out.Functions = append(out.Functions, jsonFunction{
			Function: f.Name, Calls: f.Count, Incomplete: f.Incomplete,
			Median: e.nanos(f.Median), P90: e.nanos(f.P90), P99: e.nanos(f.P99), Max: e.nanos(f.Max),
		})
	}
	for _, c := range r.Calls {
		out.Calls = append(out.Calls, e.call(c))
	}
	return report.WriteJSON(w, out)
}

type encoder struct {
	*Result
	Style
	muted map[uint32]bool // during the call being encoded
}

func (e encoder) nanos(ticks uint64) int64 { return report.Nanos(e.trace, ticks) }

func (e encoder) since(origin, tick uint64) int64 {
	if tick < origin {
		return -e.nanos(origin - tick)
	}
	return e.nanos(tick - origin)
}

func (e encoder) place(c *call) *jsonPlace {
	start, _ := e.trace.Time(c.Start)
	return &jsonPlace{c.Goroutine.ID, start, e.since(e.trace.Start, c.Start), e.nanos(c.ticks())}
}

func (e encoder) call(c *call) jsonCall {
	e.muted = e.mutedDuring(c)
	out := jsonCall{
		Function: c.Stats.Name, jsonPlace: *e.place(c), State: c.State.String(), Trigger: e.isTrigger(c.place),
		Muted: len(e.muted), Tags: map[string]string{}, Callers: []string{}, Differences: []jsonDifference{},
	}
	for _, tag := range slices.Concat(c.Inherited, c.Tags) { // the latest value of a key wins
		out.Tags[tag.Key] = tag.Value
	}
	for _, caller := range c.Callers {
		out.Callers = append(out.Callers, e.trace.Function(caller).Name)
	}
	for _, d := range c.differences(differenceShare / 5) {
		item := jsonDifference{Kind: d.Kind, Extra: report.Nanos(e.trace, d.Extra)}
		for _, id := range d.Path {
			item.Path = append(item.Path, e.trace.Function(id).Name)
		}
		if d.Node != nil {
			item.Calls = d.Node.Calls
		}
		if d.Median != nil {
			item.MedianCalls = d.Median.Calls
		}
		out.Differences = append(out.Differences, item)
	}
	var median *node
	if c.Median != nil {
		out.Median, median = e.place(c.Median), c.Median.Tree
	}
	out.Tree = e.node(c, c.Tree, median, 0)
	return out
}

func (e encoder) node(c *call, n, median *node, level int) jsonNode {
	f := e.trace.Function(n.Func)
	out := jsonNode{
		Function: f.Name, File: f.File, Line: f.Line, Muted: e.muted[n.Func], Recursive: n.Recursive,
		Calls: n.Calls, Unwound: n.Unwound, Unfinished: n.Unfinished, Untimed: n.Untimed,
		Offset: e.since(c.Start, n.Start), Total: e.nanos(n.Total), Self: e.nanos(n.Self), Longest: e.nanos(n.Longest),
		Args: n.Args, MoreEvents: n.MoreEvents,
	}
	if median != nil {
		out.MedianCalls, out.MedianTotal = median.Calls, e.nanos(median.Total)
	}
	for _, event := range n.Events {
		out.Events = append(out.Events, jsonEvent{event.Kind == trace.EventTag, display.EventName(event), event.Data, e.since(c.Start, event.Time)})
	}
	for _, child := range n.Children {
		if e.shows(child, c.Tree, level+1) {
			out.Children = append(out.Children, e.node(c, child, median.child(child.Func), level+1))
		}
	}
	return out
}
