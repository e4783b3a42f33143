package convert

import (
	"cmp"
	"io"

	"github.com/google/pprof/profile"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
)

// maxStack bounds a sample's stack, as the Go runtime bounds its own. Without it
// the profile of a deep recursion would grow with the square of its depth.
const maxStack = 1000

// Pprof writes a gzipped profile with a sample for each call path: its complete
// calls, and their self time on the wall clock.
func Pprof(w io.Writer, j *Job) error {
	t, paths := j.Trace, j.profile()
	wall := &profile.ValueType{Type: "wall", Unit: "nanoseconds"}
	b := pprofBuilder{paths: paths, locations: make(map[uint32]*profile.Location), Profile: &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "calls", Unit: "count"}, wall},
		DefaultSampleType: wall.Type,
		PeriodType:        wall,
		Period:            1,
		// All is named already, so pprof need not look for the program.
		Mapping:  []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}},
		Comments: append([]string{report.Window(t)}, report.Lacks(t, j.Filter, &j.Calls)...),
	}}
	from, to := max(j.Filter.From, t.Start), min(cmp.Or(j.Filter.To, t.End), t.End)
	b.DurationNanos = report.Nanos(t, to-min(from, to))
	if start, ok := t.Time(from); ok {
		b.TimeNanos, b.Mapping[0].File = start.UnixNano(), display.Safe(t.Info.Program)
	}

	// A path that is too deep counts in its ancestor at the limit.
	depth, kept := paths.Tree.Fold(maxStack - 1)
	samples := make([]*profile.Sample, len(kept))
	for _, path := range paths.Paths {
		if stats := &paths.Stats[path]; stats.Count > 0 {
			if samples[kept[path]] == nil {
				samples[kept[path]] = b.sample(kept[path], depth[kept[path]]+1)
			}
			values := samples[kept[path]].Value
			values[0], values[1] = values[0]+int64(stats.Count), values[1]+report.Nanos(t, stats.Self)
		}
	}
	return b.Write(w)
}

type pprofBuilder struct {
	*profile.Profile
	paths     *report.Profile
	locations map[uint32]*profile.Location
}

func (b *pprofBuilder) sample(path, frames int) *profile.Sample {
	s := &profile.Sample{Value: make([]int64, 2), Location: make([]*profile.Location, 0, frames)}
	for ; path != report.Root; path = b.paths.Tree.Parent(path) {
		s.Location = append(s.Location, b.location(b.paths.Tree.Function(path)))
	}
	b.Sample = append(b.Sample, s)
	return s
}

// location returns a function's first line: a trace does not know on which line a call was made.
func (b *pprofBuilder) location(function uint32) *profile.Location {
	if l := b.locations[function]; l != nil {
		return l
	}
	source, _ := b.paths.Function(function)
	id := uint64(len(b.Location) + 1)
	f := &profile.Function{ID: id, Name: display.Safe(source.Name), Filename: display.Safe(source.File), StartLine: int64(source.Line)}
	l := &profile.Location{ID: id, Mapping: b.Mapping[0], Line: []profile.Line{{Function: f, Line: f.StartLine}}}
	b.Function, b.Location, b.locations[function] = append(b.Function, f), append(b.Location, l), l
	return l
}
