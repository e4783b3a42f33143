// Package convert writes a trace in the formats of other tools, as a stream.
package convert

import (
	"io"
	"strconv"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// A Job is a trace to convert, and how.
type Job struct {
	Trace *trace.Trace
	// Filter's Match keeps the calls of its functions with all that they call.
	Filter trace.Filter
	Order  trace.Order
	// Symbolize spells a function without a name "#7" rather than "7", and
	// Numbers spells every function "7".
	Symbolize, Numbers bool

	// Calls counts the calls that were written.
	Calls report.Coverage
}

func (j *Job) name(id uint32) string {
	if f, ok := j.Trace.Lookup(id); ok && !j.Numbers {
		return f.Name
	}
	if j.Symbolize && id != 0 {
		return j.Trace.Function(id).Name
	}
	return strconv.FormatUint(uint64(id), 10)
}

// stream writes head and then what encode appends for each record. Reading,
// encoding and writing each have a goroutine.
func (j *Job) stream(w io.Writer, head []byte, encode func([]byte, *trace.Record) []byte) error {
	const chunkSize, chunks = 128 << 10, 3
	full, free := make(chan []byte, chunks), make(chan []byte, chunks)
	for range chunks - 1 {
		free <- make([]byte, 0, 2*chunkSize)
	}
	var err error // the writer's, until it closes free
	go func() {
		defer close(free)
		for chunk := range full {
			if _, err = w.Write(chunk); err != nil {
				return
			}
			free <- chunk[:0]
		}
	}()
	j.Filter.Callees = true
	chunk, ok := head, true
records:
	for batch := range j.Trace.Records(j.Filter, j.Order) {
		for i := range batch {
			r := &batch[i]
			if r.Kind != trace.Enter && r.Detail == nil && r.Kind != trace.EnterArg {
				j.Calls[r.State]++
			}
			if chunk = encode(chunk, r); len(chunk) >= chunkSize {
				full <- chunk
				if chunk, ok = <-free; !ok {
					break records
				}
			}
		}
	}
	if ok {
		full <- chunk
	}
	close(full)
	for range free {
	}
	return err
}

// A spelling keeps the text made for each function.
type spelling struct {
	ids   report.Numbering
	texts [][]byte
	spell func(id uint32) []byte
}

func (s *spelling) of(id uint32) []byte {
	i := s.ids.Number(uint64(id))
	if i == len(s.texts) {
		s.texts = append(s.texts, s.spell(id))
	}
	return s.texts[i]
}

// thread returns the 32-bit id under which the log has a goroutine.
func thread(g *trace.Goroutine) uint32 { return g.Blocks[0].Thread }
