package convert

import (
	"encoding/binary"
	"io"

	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// Raw writes a basic-mode log, which has no room for names or events.
func Raw(w io.Writer, j *Job) error {
	h := j.Trace.Header
	h.Type, h.Version, h.Free = records.TypeBasic, min(max(h.Version, 1), records.MaxBasicVersion), [16]byte{}
	lost := j.findLostExits()
	return j.stream(w, h.Append(nil), func(b []byte, r *trace.Record) []byte {
		if lost.kind(r) > trace.EnterArg {
			return b
		}
		const argument = 1 // the record type; a call's is 0
		id, owner := uint64(r.Func)<<32, uint64(thread(r.Goroutine))|uint64(r.Goroutine.Process)<<32
		if h.Version < 3 { // which has no place for the process
			owner = uint64(uint32(owner))
		}
		b = appendWords(b, uint64(uint8(r.CPU))<<16|uint64(r.Kind)<<24|id, r.Time, owner)
		if r.Detail != nil {
			for _, arg := range r.Detail.Args {
				b = appendWords(b, argument|id, owner, arg)
			}
		}
		return b
	})
}

// appendWords appends a record's three words and its eight spare bytes.
func appendWords(b []byte, first, second, third uint64) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(le.AppendUint64(b, first), second), third), 0)
}
