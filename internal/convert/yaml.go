package convert

import (
	"fmt"
	"io"
	"strconv"

	"github.com/contrail/contrail/internal/yamltext"
	"github.com/contrail/contrail/trace"
)

const yamlHead = `---
header:
  version:         %d
  type:            %d
  constant-tsc:    %t
  nonstop-tsc:     %t
  cycle-frequency: %d
records:
`

// YAML writes llvm-xray's YAML, one record to a line.
func YAML(w io.Writer, j *Job) error {
	h := j.Trace.Header
	head := fmt.Appendf(nil, yamlHead, h.Version, h.Type, h.ConstantTSC, h.NonstopTSC, h.Frequency)
	functions := spelling{spell: func(id uint32) []byte {
		return yamltext.Append(fmt.Appendf(nil, ", func-id: %d, function: ", id), j.name(id))
	}}
	lost := j.findLostExits()
	err := j.stream(w, head, func(b []byte, r *trace.Record) []byte {
		kind, id, data, eventType := lost.kind(r), r.Func, "", uint16(0)
		switch kind {
		case trace.Abandon:
			return b
		case trace.LoneEnter, trace.LoneExit:
			// As a function record, other tools would pair it with the wrong call.
			kind, id, data = trace.CustomEvent, 0, j.loneName(r)
		case trace.CustomEvent, trace.TypedEvent:
			e := &r.Detail.Event
			if data, eventType = e.Data, e.Type; e.Name != "" {
				data = e.Name + "=" + e.Data
			}
		}
		b = append(appendField(b, "  - { type: ", uint64(eventType)), functions.of(id)...)
		if kind == trace.EnterArg && r.Detail != nil && len(r.Detail.Args) > 0 {
			before := ", args: [ "
			for _, arg := range r.Detail.Args {
				b, before = appendField(b, before, arg), ", "
			}
			b = append(b, " ]"...)
		}
		b = appendField(appendField(b, ", cpu: ", uint64(r.CPU)), ", thread: ", uint64(thread(r.Goroutine)))
		if r.Goroutine.Process != 0 {
			b = appendField(b, ", process: ", uint64(r.Goroutine.Process))
		}
		b = appendField(append(append(b, ", kind: "...), kind.String()...), ", tsc: ", r.Time)
		if data == "" {
			return append(b, ", data: '' }\n"...)
		}
		return append(yamltext.Append(append(b, ", data: "...), data), " }\n"...)
	})
	if err == nil {
		_, err = io.WriteString(w, "...\n")
	}
	return err
}

func appendField(b []byte, before string, n uint64) []byte {
	return strconv.AppendUint(append(b, before...), n, 10)
}

// loneName describes a call of which one end is known.
func (j *Job) loneName(r *trace.Record) string {
	state := trace.NoExit
	if r.State == trace.NoEntry {
		state = trace.NoEntry
	}
	return j.name(r.Func) + " (" + state.String() + ")"
}
