// Package metrics defines the recorder's metrics once, for the /metrics endpoint
// and for the Prometheus collector.
package metrics

import (
	"strings"

	"github.com/contrail/contrail/agent"
)

// A Metric is one figure of the recorder's status. It is a counter if its name ends in _total.
type Metric struct {
	Name, Help string
	Value      func(*agent.Status) float64
}

// IsCounter reports whether the metric only rises, until a restart.
func (m Metric) IsCounter() bool { return strings.HasSuffix(m.Name, "_total") }

// All lists the metrics other than the histograms'.
var All = []Metric{
	{"contrail_recording", "1 while calls are being recorded, and otherwise 0.", func(s *agent.Status) float64 {
		if s.Recording {
			return 1
		}
		return 0
	}},
	{"contrail_records_total", "Function entries and exits met in this recording, whether kept or not.",
		func(s *agent.Status) float64 { return float64(s.Records) }},
	{"contrail_records_overwritten_total", "Records that newer ones have replaced in the ring.",
		func(s *agent.Status) float64 { return float64(s.Overwritten) }},
	{"contrail_records_dropped_total", "Records lost for want of a free buffer.",
		func(s *agent.Status) float64 { return float64(s.Dropped) }},
	{"contrail_records_erased_total", "Records of calls that were shorter than the threshold.",
		func(s *agent.Status) float64 { return float64(s.Erased) }},
	{"contrail_buffers", "Buffers in the ring.",
		func(s *agent.Status) float64 { return float64(s.Buffers) }},
	{"contrail_buffers_in_use", "Buffers that hold history, or in a stream history not yet on disk.",
		func(s *agent.Status) float64 { return float64(s.BuffersInUse) }},
	{"contrail_buffer_size_bytes", "Size of each buffer.",
		func(s *agent.Status) float64 { return float64(s.BufferSize) }},
	{"contrail_window_seconds", "How far back a snapshot would reach.",
		func(s *agent.Status) float64 { return s.Window.Seconds() }},
	{"contrail_functions", "Functions of the program outside the deny list.",
		func(s *agent.Status) float64 { return float64(s.Functions) }},
	{"contrail_functions_patched", "Functions that are traced now.",
		func(s *agent.Status) float64 { return float64(s.Patched) }},
	{"contrail_functions_muted", "Functions that are unpatched to keep the budget.",
		func(s *agent.Status) float64 { return float64(s.Muted) }},
	{"contrail_overhead_ratio", "Estimated share of the process's CPU, counted as at least one core, that tracing takes.",
		func(s *agent.Status) float64 { return s.Overhead }},
	{"contrail_flushes_total", "Traces written, to files or to clients.",
		func(s *agent.Status) float64 { return float64(s.Flushes) }},
	{"contrail_snapshots_suppressed_total", "Snapshots that the rate limits refused.",
		func(s *agent.Status) float64 { return float64(s.Suppressed) }},
	{"contrail_errors_total", "Failures of the recorder.",
		func(s *agent.Status) float64 { return float64(s.Errors) }},
}

// The metrics of a set of Histograms.
const (
	DurationName  = "contrail_call_duration_seconds"
	DurationHelp  = "Lengths of the complete calls of chosen functions and regions."
	DurationLabel = "function"
	OmittedName   = "contrail_histograms_omitted"
	OmittedHelp   = "Chosen functions and regions that have no histogram, because of the limit on their number."
)
