package diff

import (
	"io"
	"math"

	"github.com/contrail/contrail/internal/report"
)

type jsonReport struct {
	A       report.Source `json:"a"`
	B       report.Source `json:"b"`
	Changes []jsonChange  `json:"changes"`
	Muted   []jsonChange  `json:"muted"`
	OnlyA   []jsonLone    `json:"only_a"`
	OnlyB   []jsonLone    `json:"only_b"`
}

type jsonChange struct {
	Function string      `json:"function"`
	File     string      `json:"file,omitempty"`
	Line     int         `json:"line,omitempty"`
	Added    float64     `json:"added_ns"`
	Clear    bool        `json:"clear"`
	A        jsonFigures `json:"a"`
	B        jsonFigures `json:"b"`
	Causes   []jsonCause `json:"causes,omitempty"`
	Under    string      `json:"under,omitempty"`
}

type jsonFigures struct {
	Calls  uint64  `json:"calls"`
	Mean   float64 `json:"mean_ns"`
	Median float64 `json:"median_ns"`
	P99    float64 `json:"p99_ns"`
}

type jsonCause struct {
	Kind      string  `json:"kind"`
	Callee    string  `json:"callee,omitempty"`
	A         float64 `json:"a"`
	B         float64 `json:"b"`
	Added     float64 `json:"added_ns"`
	WithMuted bool    `json:"with_muted,omitempty"`
}

type jsonLone struct {
	Function string  `json:"function"`
	Calls    uint64  `json:"calls"`
	Total    float64 `json:"total_ns"`
}

// WriteJSON writes the report for programs: the first top of each list, or all if top is 0.
func (r *Report) WriteJSON(w io.Writer, top int) error {
	if top == 0 {
		top = math.MaxInt
	}
	return report.WriteJSON(w, jsonReport{
		A: r.before.source(), B: r.after.source(), Changes: changesJSON(r.changes, top), Muted: changesJSON(r.muted, top),
		OnlyA: loneJSON(r.gone, top), OnlyB: loneJSON(r.fresh, top),
	})
}

func changesJSON(list []change, top int) []jsonChange {
	out := []jsonChange{}
	for _, c := range list[:min(len(list), top)] {
		item := jsonChange{
			Function: c.Name, File: c.File, Line: c.Line, Added: math.Round(c.Added), Clear: c.Clear,
			A: c.Before.json(), B: c.After.json(), Under: c.Under,
		}
		for _, cause := range c.Causes {
			kind := "calls"
			if cause.Typical {
				kind = "typical_self_ns"
			} else if cause.Callee == "" {
				kind = "self_ns"
			}
			item.Causes = append(item.Causes, jsonCause{kind, cause.Callee, cause.Before, cause.After, math.Round(cause.Added), cause.WithMuted})
		}
		out = append(out, item)
	}
	return out
}

func (s *Side) source() report.Source { return report.NewSource(s.trace, s.filter, &s.Coverage) }

func (f figures) json() jsonFigures {
	return jsonFigures{f.Calls, math.Round(f.Mean), math.Round(f.Median), math.Round(f.P99)}
}

func loneJSON(list []lone, top int) []jsonLone {
	out := []jsonLone{}
	for _, f := range list[:min(len(list), top)] {
		out = append(out, jsonLone{f.Name, f.Calls, math.Round(f.Total)})
	}
	return out
}
