package convert

import (
	"bytes"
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
	flame := report.Flame{Scale: 1e9 / float64(p.Frequency)}
	flame.Write(&plainFolder{w: w}, p)
	return nil // w keeps its error
}

// A plainFolder passes on the lines of a Flame, which come one to a Write, without
// the separator that llvm-xray puts after the last frame. Most tools take that for
// one more frame, with no name.
type plainFolder struct {
	w    io.Writer
	line []byte
}

func (f *plainFolder) Write(line []byte) (int, error) {
	last := bytes.LastIndexByte(line, ';')
	f.line = append(append(f.line[:0], line[:last]...), line[last+1:]...)
	_, err := f.w.Write(f.line)
	return len(line), err
}
