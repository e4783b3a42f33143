package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
)

// A Writer stores records as a little-endian FDR log of the version that its
// header names. It frames each block as that version requires, so one sequence
// serves for all: it writes its own BufferExtents and EndOfBuffer records in
// place of any that it is given, and leaves out PID before version 3.
//
// It refuses what llvm-xray could not load, and holds one block in memory.
type Writer struct {
	out     io.Writer
	header  Header
	pending []byte // the file's header at first, then the current block
	block   int    // where in pending the current block starts, or -1
	order   Verifier
	count   int
	err     error
}

// NewWriter returns a writer of a log with the given header, whose Type it sets.
func NewWriter(out io.Writer, h Header) *Writer {
	h.Type = TypeFDR
	w := &Writer{out: out, header: h, pending: h.Append(nil), block: -1}
	if h.Version < 1 || h.Version > MaxFDRVersion {
		w.err = fmt.Errorf("cannot write FDR version %d, only 1 to %d", h.Version, MaxFDRVersion)
	}
	return w
}

// Marshal returns the log that a [Writer] makes of records.
func Marshal(h Header, records []Record) ([]byte, error) {
	var log bytes.Buffer
	w := NewWriter(&log, h)
	if err := w.Write(records...); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return log.Bytes(), nil
}

// Write appends records to the log. After an error it writes nothing more.
func (w *Writer) Write(records ...Record) error {
	for _, r := range records {
		if w.err != nil {
			break
		}
		if err := w.write(r); err != nil {
			w.err = fmt.Errorf("record %d: %w", w.count, err)
		}
		w.count++
	}
	return w.err
}

// Close writes the last block. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	w.err = errors.New("the writer is closed")
	if w.block < 0 {
		return errors.New("a log needs at least one block")
	}
	if err := w.order.End(); err != nil {
		return err
	}
	return w.flush()
}

func (w *Writer) write(r Record) error {
	if err := w.order.Check(r); err != nil {
		return err
	}
	var err error
	switch r := r.(type) {
	case BufferExtents, EndOfBuffer:
		return nil
	case NewBuffer:
		err = w.flush()
		if w.block = len(w.pending); w.header.Version > 1 {
			w.pending = BufferExtents{}.Append(w.pending)
		}
	case PID:
		if w.header.Version < 3 {
			return nil
		}
	case Function:
		if r.ID < 1 || r.ID > MaxFuncID || r.Kind > EntryArg {
			err = fmt.Errorf("function id %d or kind %d is out of range", r.ID, r.Kind)
		}
	case CustomEvent:
		err = w.checkEvent(r.Data, w.header.Version < 5)
	case CustomEventV5:
		err = w.checkEvent(r.Data, w.header.Version >= 5)
	case TypedEvent:
		err = w.checkEvent(r.Data, true)
	}
	w.pending = r.Append(w.pending)
	return err
}

func (w *Writer) checkEvent(data []byte, inVersion bool) error {
	if !inVersion {
		return fmt.Errorf("version %d has the other form of custom event", w.header.Version)
	}
	if len(data) == 0 || len(data) > math.MaxInt32 {
		return fmt.Errorf("an event holds 1 to %d bytes, not %d", math.MaxInt32, len(data))
	}
	return nil
}

func (w *Writer) flush() error {
	switch {
	case w.block < 0:
		return nil
	case w.header.Version == 1:
		w.pending = EndOfBuffer{}.Append(w.pending)
	default:
		BufferExtents{uint64(len(w.pending) - w.block - MetadataSize)}.Append(w.pending[:w.block])
	}
	_, err := w.out.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}
