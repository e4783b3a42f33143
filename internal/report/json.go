package report

import (
	"encoding/json"
	"io"
	"math"
	"time"

	"github.com/contrail/contrail/trace"
)

// A Source says, in a JSON report, which trace its figures come from.
type Source struct {
	Files    []string  `json:"files"`
	Program  string    `json:"program,omitempty"`
	PID      uint32    `json:"pid,omitempty"`
	Start    time.Time `json:"start,omitzero"`
	WindowNS int64     `json:"window_ns"`
	// Notes says what the figures leave out.
	Notes []string `json:"notes"`
}

// NewSource describes what f keeps of t.
func NewSource(t *trace.Trace, f trace.Filter, calls *Coverage) Source {
	s := Source{Files: t.Files, WindowNS: Nanos(t, t.End-t.Start), Notes: append([]string{}, Lacks(t, f, calls)...)}
	if s.Start, _ = t.Time(t.Start); t.Info != nil {
		s.Program, s.PID = t.Info.Program, t.Info.PID
	}
	return s
}

// Nanos converts a length of time in t to nanoseconds.
func Nanos[N uint64 | float64](t *trace.Trace, ticks N) int64 {
	const most = 1<<63 - 1024 // the largest float64 that fits
	return int64(max(min(math.Round(float64(ticks)*(1e9/float64(t.Frequency()))), most), -most))
}

// WriteJSON writes a report for programs, indented so that people can read it too.
func WriteJSON(w io.Writer, report any) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(report)
}
