package convert

import (
	"io"

	"github.com/contrail/contrail/internal/report"
)

// profile sums up the job's calls by call path, over all goroutines.
func (j *Job) profile() *report.Profile {
	var m report.Merger
	j.Calls = m.Add(j.Trace, j.Filter)
	return m.Profile()
}

// Folded writes a line for each call path, with its self time in nanoseconds,
// as in "outer;inner 112".
func Folded(w io.Writer, j *Job) error {
	p := j.profile()
	flame := report.Flame{Scale: 1e9 / float64(p.Frequency), Plain: true}
	flame.Write(w, p)
	return nil // w keeps its error
}
