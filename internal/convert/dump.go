package convert

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/records"
)

// Dump writes a line for each whole record of an FDR log, as `llvm-xray
// fdr-dump` does, and perhaps sets out its blocks. It passes over damage.
func Dump(w io.Writer, log []byte, byBlock bool) error {
	decoder, err := records.NewDecoder(log)
	if errors.Is(err, records.ErrForeign) {
		err = errors.New("a YAML trace has no FDR records")
	}
	if err != nil {
		return err
	}
	d := &dumper{byBlock: byBlock, notes: decoder.Header().Notes() != 0}
	v := &records.Visitor{Function: d.function, Default: d.metadata}
	for {
		done := errors.Is(decoder.Visit(v), io.EOF)
		if done || len(d.text) >= 64<<10 {
			if _, err := w.Write(d.text); err != nil || done {
				return err
			}
			d.text = d.text[:0]
		}
	}
}

type dumper struct {
	text           []byte
	byBlock, notes bool
	section        section
}

// A section is a run of like records in a block.
type section int

const (
	inPreamble section = iota
	inMetadata
	inFunctions
	inOther
)

// lead writes what stands before a record when blocks are set out: a heading,
// if the record follows one of a section, and a mark.
func (d *dumper) lead(now, after section, heading, mark string) {
	if d.byBlock {
		if d.section == after {
			d.text = append(d.text, heading...)
		}
		d.text, d.section = append(d.text, mark...), now
	}
}

var functionTitles = [...]string{
	records.Entry: "<Function Enter: #", records.Exit: "<Function Exit: #",
	records.TailExit: "<Function Tail Exit: #", records.EntryArg: "<Function Enter With Arg: #",
}

func (d *dumper) function(r records.Function) {
	d.lead(inFunctions, inMetadata, "\n", "-  ")
	d.text = append(appendField(appendField(d.text, functionTitles[r.Kind], uint64(r.ID)), " delta = +", uint64(r.Delta)), ">\n"...)
}

func (d *dumper) metadata(r records.Record) {
	line := func(format string, args ...any) { d.text = append(fmt.Appendf(d.text, format, args...), '\n') }
	switch r := r.(type) {
	case records.BufferExtents:
		if !d.byBlock {
			line("<Buffer: size = %d bytes>", r.Size)
		}
	case records.NewBuffer:
		d.lead(inPreamble, inOther, "", "\n[New Block]\nPreamble: \n")
		line("<Thread ID: %d>", r.Thread)
	case records.Wallclock:
		line("<Wall Time: seconds = %d.%06d>", r.Seconds, r.Micros)
	case records.PID:
		line("<PID: %d>", r.Process)
	case records.NewCPUID:
		d.lead(d.section, inPreamble, "\nBody:\n", "")
		d.lead(inMetadata, inFunctions, "\nMetadata: ", " ")
		line("<CPU: id = %d, tsc = %d>", r.CPU, r.TSC)
	case records.TSCWrap:
		d.lead(inMetadata, inFunctions, "\nMetadata:", " ")
		line("<TSC Wrap: base = %d>", r.TSC)
	case records.CallArg:
		d.lead(inOther, inOther, "", " : ")
		line("<Call Argument: data = %d (hex = %#[1]x)>", r.Value)
	case records.EndOfBuffer:
		d.lead(inOther, inOther, "", " *** ")
		line("<End of Buffer>")
	case records.CustomEvent:
		d.lead(inOther, inMetadata, "\n", "*  ")
		line("<Custom Event: tsc = %d, cpu = %d, size = %d, data = '%s'>", r.TSC, r.CPU, len(r.Data), d.payload(r.Data))
	case records.CustomEventV5:
		d.lead(inOther, inMetadata, "\n", "*  ")
		line("<Custom Event: delta = +%d, size = %d, data = '%s'>", r.Delta, len(r.Data), d.payload(r.Data))
	case records.TypedEvent:
		d.lead(inOther, inMetadata, "\n", "*  ")
		line("<Typed Event: delta = +%d, type = %d, size = %d, data = '%s'>", r.Delta, r.Type, len(r.Data), display.Safe(string(r.Data)))
	}
}

// payload spells out a note, and escapes anything else.
func (d *dumper) payload(data []byte) string {
	if d.notes {
		if n, err := records.ParseNote(data); err == nil {
			return display.Safe(strings.TrimPrefix(fmt.Sprintf("%T", n), "*records.") + strings.TrimPrefix(fmt.Sprintf("%+v", n), "&"))
		}
	}
	return display.Safe(string(data))
}
