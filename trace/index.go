package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/contrail/contrail/records"
)

// An indexer makes the one pass over an FDR log that finds its blocks and its
// damage. Walks then trust what lies inside a block.
type indexer struct {
	trace   *Trace
	source  *source
	decoder *records.Decoder
	blocks  []Block

	block  Block // the one being read
	inBody bool  // its preamble is over
	timed  bool  // it has had a call or an event
	clock  uint64
	// spoilt is set once a note in the block proves damaged: the rest is passed over.
	spoilt bool
	// infos counts Info notes. A second one belongs to another log, joined to this one.
	infos int
	// blockEnd is where the latest BufferExtents says that its block ends.
	blockEnd int
}

func (t *Trace) indexFDR(s *source, order binary.ByteOrder, blocks []Block) ([]Block, error) {
	d, err := records.NewDecoder(s.data)
	if err != nil {
		return nil, err
	}
	s.notes, s.eventDeltas = t.Header.Notes() != 0, t.Header.Version >= 5
	x := &indexer{trace: t, source: s, decoder: d, blocks: blocks}
	x.run()
	if s.notes && s.tally == nil && !s.damaged {
		x.damage(&records.FormatError{Offset: int64(len(s.data)), Field: "Tally", Problem: "the file ends before its last block"})
	}
	if order == binary.BigEndian {
		s.data = littleEndian(s.data)
	}
	return x.blocks, nil
}

func (x *indexer) run() {
	v := x.visitor()
	touched := 0
	for x.infos < 2 {
		err := x.decoder.Visit(v)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			if _, next := x.decoder.Extent(); !x.inBody || next != x.blockEnd {
				x.source.lostBlocks = append(x.source.lostBlocks, next)
			}
			x.damage(err)
		} else if x.timed {
			count, ticks := x.decoder.SkipFunctions(stride)
			if count > 0 {
				x.functions(count, ticks)
			}
		}
		if _, pos := x.decoder.Extent(); pos-touched >= stride {
			x.trace.touch(x.source, pos-touched)
			touched = pos
		}
	}
	x.trace.touch(x.source, len(x.source.data)-touched)
	x.endBlock()
}

func (x *indexer) visitor() *records.Visitor {
	return &records.Visitor{
		BufferExtents: func(r records.BufferExtents) {
			x.endBlock()
			_, pos := x.decoder.Extent()
			x.blockEnd = pos + int(r.Size)
		},
		EndOfBuffer: func(records.EndOfBuffer) { x.endBlock() },
		NewBuffer: func(r records.NewBuffer) {
			x.endBlock()
			x.block = Block{Thread: r.Thread, goroutine: uint64(r.Thread), File: x.source.index}
			if x.trace.Header.Version == 2 {
				x.block.Process = r.Thread // as llvm-xray has it
			}
		},
		PID: func(r records.PID) { x.block.Process = r.Process },
		NewCPUID: func(r records.NewCPUID) {
			if !x.inBody && !x.spoilt {
				_, x.block.Offset = x.decoder.Extent()
				x.block.cpu, x.block.clock, x.block.Start, x.block.End = r.CPU, r.TSC, r.TSC, r.TSC
				x.inBody = true
			}
			x.setClock(r.TSC)
		},
		TSCWrap:       func(r records.TSCWrap) { x.setClock(r.TSC) },
		Function:      func(r records.Function) { x.functions(1, uint64(r.Delta)) },
		CallArg:       func(records.CallArg) { x.extend() },
		TypedEvent:    func(r records.TypedEvent) { x.eventAfter(r.Delta) },
		CustomEventV5: func(r records.CustomEventV5) { x.eventAfter(r.Delta) },
		CustomEvent: func(r records.CustomEvent) {
			if x.source.notes {
				x.note(r)
			} else {
				x.saw(r.TSC)
			}
		},
	}
}

func (x *indexer) setClock(tsc uint64) {
	if x.timed && tsc < x.clock {
		x.trace.Lacks.BackSteps++
	}
	x.clock = tsc
	x.extend()
}

func (x *indexer) eventAfter(delta int32) {
	x.setClock(x.clock + uint64(delta))
	x.saw(x.clock)
}

func (x *indexer) functions(count int, ticks uint64) {
	x.block.records += count
	x.clock += ticks
	x.saw(x.clock)
}

// saw takes a call's or an event's record into the block.
func (x *indexer) saw(tsc uint64) {
	if !x.timed {
		x.timed, x.block.Start, x.block.End = true, tsc, tsc
	}
	x.block.End = max(x.block.End, tsc)
	x.extend()
}

func (x *indexer) extend() {
	_, end := x.decoder.Extent()
	x.block.Size = end - x.block.Offset
}

func (x *indexer) damage(err error) {
	x.trace.Lacks.addDamage(x.source.name, err)
	x.source.damaged, x.block.Damaged = true, true
	x.endBlock()
}

func (x *indexer) endBlock() {
	if x.inBody && (x.block.Thread != 0 || !x.source.notes) {
		if len(x.blocks) == cap(x.blocks) {
			x.blocks = slices.Grow(x.blocks, x.blocksToCome())
		}
		x.blocks = append(x.blocks, x.block)
	}
	x.inBody, x.timed, x.spoilt = false, false, false
}

// blocksToCome guesses how many more blocks there are from those so far, which
// saves most of the copying in a file with very many.
func (x *indexer) blocksToCome() int {
	_, pos := x.decoder.Extent()
	n := len(x.blocks)
	return 16 + min(16*n, max(n/4, int(1.1*float64(n)*float64(len(x.source.data)-pos)/float64(pos))))
}

// plainAnchor is the note that opens nearly every block.
var plainAnchor = records.AppendNote(nil, &records.Anchor{})

func (x *indexer) note(r records.CustomEvent) {
	if x.spoilt {
		return
	}
	if bytes.Equal(r.Data, plainAnchor) {
		x.extend()
		return
	}
	note, err := records.ParseNote(r.Data)
	if err != nil && !errors.Is(err, records.ErrUnknownNote) {
		start, _ := x.decoder.Extent()
		x.damage(&records.FormatError{Offset: int64(start + records.MetadataSize), Field: "CustomEvent payload", Problem: err.Error()})
		x.spoilt = true
		return
	}
	switch n := note.(type) {
	case *records.Anchor:
		if n.Goroutine != 0 {
			x.block.goroutine = n.Goroutine
		}
	case *records.Info:
		if x.infos++; x.infos == 1 {
			x.source.info = n
		} else {
			start, _ := x.decoder.Extent()
			x.damage(&records.FormatError{Offset: int64(start), Field: "Info", Problem: "another log begins here, and is not read"})
		}
	case *records.Tally:
		x.source.tally = n
	case *records.Muted:
		x.trace.Lacks.Muted = append(x.trace.Lacks.Muted, n.List...)
	case *records.Functions:
		for _, f := range n.List {
			x.trace.functions[f.ID] = Function{ID: f.ID, Name: f.Name, File: f.File, Line: int(f.Line), Region: f.Region}
		}
	default:
		x.saw(r.TSC)
	}
	x.extend()
}

// littleEndian returns a copy of a big-endian log with each whole record
// rewritten in its place, so that walks know one byte order.
func littleEndian(log []byte) []byte {
	out := make([]byte, len(log))
	d, _ := records.NewDecoder(log) // it has been decoded once
	for r, err := range d.All() {
		if err == nil {
			start, _ := d.Extent()
			r.Append(out[:start])
		}
	}
	return out
}
