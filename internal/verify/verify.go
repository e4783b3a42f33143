// Package verify checks a log that Contrail wrote against all that docs/format.md
// promises of it. Readers forgive much of this; the tests do not.
package verify

import (
	"errors"
	"fmt"

	"github.com/contrail/contrail/records"
)

// Log returns the log's tally, or the first promise that the log breaks.
func Log(data []byte) (records.Tally, error) {
	d, err := records.NewDecoder(data)
	if err != nil {
		return records.Tally{}, err
	}
	v := verifier{threads: map[uint32]bool{}}
	for r, err := range d.All() {
		if err == nil {
			err = v.record(r)
		}
		if err != nil {
			at, _ := d.Extent()
			return records.Tally{}, fmt.Errorf("offset %d, thread %d: %w", at, v.thread, err)
		}
	}
	switch t := v.tally; {
	case t == nil:
		return records.Tally{}, errors.New("no tally")
	// An exit from an unknown depth is unpaired and leaves no note.
	case t.Read != v.read || t.Unpaired < v.unpaired:
		return *t, fmt.Errorf("%d records read and %d unpaired, but the tally is %+v", v.read, v.unpaired, *t)
	case t.Written != t.Read+t.Unpaired+t.Overwritten+t.Dropped+t.Erased:
		return *t, fmt.Errorf("the tally does not add up: %+v", *t)
	}
	return *v.tally, nil
}

type verifier struct {
	info           *records.Info
	tally          *records.Tally
	names          uint32
	threads        map[uint32]bool
	read, unpaired uint64

	// Of the current block.
	thread     uint32
	anchored   bool
	base, last uint64
	stack      []uint32
	resumed    uint32
}

func (v *verifier) record(r records.Record) error {
	switch r := r.(type) {
	case records.NewBuffer:
		if v.thread = r.Thread; v.threads[v.thread] && v.thread != 0 {
			return errors.New("a second block")
		}
		v.threads[v.thread], v.anchored, v.last, v.stack, v.resumed = true, false, 0, v.stack[:0], 0
	case records.NewCPUID:
		v.base = r.TSC
	case records.TSCWrap:
		v.base = r.TSC
	case records.Function:
		v.base += uint64(r.Delta)
		return errors.Join(v.at(v.base), v.function(r))
	case records.CustomEvent:
		note, err := records.ParseNote(r.Data)
		if err != nil {
			return err
		}
		return errors.Join(v.note(note, r.TSC), v.at(r.TSC))
	}
	return nil
}

func (v *verifier) at(tsc uint64) error {
	switch {
	case v.info == nil || v.thread != 0 && !v.anchored:
		return errors.New("a record before the log's info or the block's anchor")
	case tsc < max(v.last, v.info.Start, 1) || tsc > v.info.End:
		return fmt.Errorf("time %d after %d, in a window from %d to %d", tsc, v.last, v.info.Start, v.info.End)
	}
	v.last = tsc
	return nil
}

func (v *verifier) function(r records.Function) error {
	if v.read++; r.Kind == records.Entry || r.Kind == records.EntryArg {
		v.stack = append(v.stack, r.ID)
		return v.named(r.ID)
	}
	if len(v.stack) == 0 || v.stack[len(v.stack)-1] != r.ID {
		return fmt.Errorf("an exit from %d on the stack %v", r.ID, v.stack)
	}
	v.stack = v.stack[:len(v.stack)-1]
	return nil
}

func (v *verifier) named(id uint32) error {
	if id == 0 || id > v.names {
		return fmt.Errorf("function %d has no name", id)
	}
	return nil
}

func (v *verifier) note(note records.Note, tsc uint64) error {
	switch n := note.(type) {
	case *records.Info:
		v.info = n
	case *records.Tally:
		v.tally = n
	case *records.Functions:
		for _, f := range n.List {
			if v.names++; f.ID != v.names {
				return fmt.Errorf("name %d has the id %d", v.names, f.ID)
			}
		}
	case *records.Anchor:
		v.anchored = v.info != nil && tsc == v.info.Start
	case *records.Resume:
		v.resumed = uint32(len(n.Open))
	case *records.Return:
		if v.read++; n.Depth >= v.resumed || len(v.stack) > 0 {
			return fmt.Errorf("a return to depth %d of %d, under the stack %v", n.Depth, v.resumed, v.stack)
		}
		v.resumed = n.Depth
	case *records.EntryOnly:
		v.unpaired++
		return v.named(n.ID)
	case *records.ExitOnly:
		v.unpaired++
		return v.named(n.ID)
	}
	return nil
}
