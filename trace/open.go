package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/contrail/contrail/records"
)

// Open reads the log at path. Given a folder, it reads the newest trace there:
// one file, or all the parts of a stream.
//
// A file that is no log at all gives an error that wraps [records.ErrEmpty],
// [records.ErrForeign] or [records.ErrNewer]. Files are mapped into memory, and
// must not shrink before Close.
func Open(path string) (*Trace, error) {
	t := &Trace{Files: []string{path}}
	if stat, err := os.Stat(path); err == nil && stat.IsDir() {
		if t.Files, t.Others, err = newest(path); err != nil {
			return nil, err
		}
	}
	return t.open(len(t.Files) > 1)
}

// OpenParts reads the given parts of one stream, in any order, as one trace.
func OpenParts(paths ...string) (*Trace, error) {
	if len(paths) == 0 {
		return nil, errors.New("no file to read")
	}
	return (&Trace{Files: slices.Clone(paths)}).open(false)
}

// Load reads a log from memory. Name stands for the file's in messages. The
// trace keeps data, which must not change.
func Load(name string, data []byte) (*Trace, error) {
	t := &Trace{Files: []string{name}, sources: []*source{{name: name, data: data}}}
	if err := t.load(); err != nil {
		return nil, err
	}
	return t, nil
}

// Read is like Load, for a log that comes from a pipe or a network.
func Read(name string, r io.Reader) (*Trace, error) {
	data, err := readAll(r)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return Load(name, data)
}

// open reads t.Files, which may have been listed from a folder.
func (t *Trace) open(listed bool) (*Trace, error) {
	for i, path := range t.Files {
		s, err := openSource(path)
		// The recorder deletes a running stream's oldest parts. Lacks counts them.
		if listed && errors.Is(err, fs.ErrNotExist) && (len(t.sources) > 0 || i < len(t.Files)-1) {
			continue
		}
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
		t.sources = append(t.sources, s)
	}
	if err := t.load(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Trace) load() error {
	t.functions = make(map[uint32]Function)
	if len(t.Files) > 1 {
		if err := t.orderParts(); err != nil {
			return err
		}
	}
	var blocks []Block
	for i, s := range t.sources {
		var err error
		s.index = int32(i)
		if blocks, err = t.index(s, blocks); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	t.Start = math.MaxUint64
	t.group(blocks)
	t.sumParts()
	t.Start = min(t.Start, t.End)
	return nil
}

// index appends a file's blocks.
func (t *Trace) index(s *source, blocks []Block) ([]Block, error) {
	s.stored = s.data
	h, order, err := records.ParseHeader(s.data)
	switch {
	case errors.Is(err, records.ErrForeign) && isYAML(s.data):
		return t.indexYAML(s)
	case errors.Is(err, records.ErrForeign):
		return nil, fmt.Errorf("%w: it starts with %q", err, s.data[:min(len(s.data), 8)])
	case err != nil:
		return nil, err
	case len(s.data) == records.HeaderSize && h.Notes() == 0:
		t.Lacks.addDamage(s.name, &records.FormatError{Offset: records.HeaderSize, Field: "record", Problem: "the file ends after its header"})
	}
	if t.Header = h; h.Type == records.TypeBasic {
		return t.indexBasic(s, order), nil
	}
	return t.indexFDR(s, order, blocks)
}

// group sorts blocks into goroutines.
func (t *Trace) group(blocks []Block) {
	// XRay's runtime writes a ring in the order of its slots, and its wall clocks
	// are too coarse to go by. All other blocks come in order.
	inOrder := t.Header.Notes() != 0 || t.runs != nil
	sortStable(blocks, func(a, b *Block) int {
		if c := byOwner(a, b); c != 0 || inOrder {
			return c
		}
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
	})
	kept, owners := blocks[:0], 0
	for i := range blocks {
		if n := len(kept); n == 0 || byOwner(&kept[n-1], &blocks[i]) != 0 {
			owners++
		} else if before := &kept[n-1]; !inOrder {
			if t.repeats(before, &blocks[i]) {
				continue
			}
			before.Damaged = before.Damaged || t.sources[before.File].losesBetween(before, &blocks[i])
		}
		kept = append(kept, blocks[i])
	}
	t.Goroutines = make([]Goroutine, 0, owners)
	for len(kept) > 0 {
		g := Goroutine{ID: kept[0].goroutine, Process: kept[0].Process, Index: len(t.Goroutines), Start: kept[0].Start, trace: t}
		n := 0
		for ; n < len(kept) && byOwner(&kept[0], &kept[n]) == 0; n++ {
			g.End = max(g.End, kept[n].End)
			g.Records += kept[n].records
			t.size += int64(kept[n].Size)
		}
		if last := &kept[n-1]; !inOrder && len(t.sources[last.File].lostBlocks) > 0 {
			last.Damaged = true // any lost block may have been this thread's newest
		}
		g.Blocks, kept = kept[:n:n], kept[n:]
		t.Start, t.End = min(t.Start, g.Start), max(t.End, g.End)
		t.Goroutines = append(t.Goroutines, g)
	}
}

func byOwner(a, b *Block) int {
	if a.goroutine != b.goroutine {
		return cmp.Compare(a.goroutine, b.goroutine)
	}
	return cmp.Compare(a.Process, b.Process)
}

// repeats reports whether b is a second copy of the block before it, and
// counts what is odd about the pair.
func (t *Trace) repeats(before, b *Block) bool {
	switch {
	case before.Start == b.Start && b.Start < b.End && bytes.Equal(t.body(before), t.body(b)):
		t.Lacks.Duplicates++
		return true
	case b.Start < before.End:
		t.Lacks.BackSteps++
	}
	return false
}

// sortStable sorts indexes and then moves each block once, since blocks are large.
func sortStable(blocks []Block, compare func(a, b *Block) int) {
	sorted := 1
	for sorted < len(blocks) && compare(&blocks[sorted-1], &blocks[sorted]) <= 0 {
		sorted++
	}
	if sorted >= len(blocks) {
		return
	}
	order := make([]int, len(blocks))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(compare(&blocks[i], &blocks[j]), i-j) })
	for first := range order {
		held, i := blocks[first], first
		for order[i] != first {
			next := order[i]
			blocks[i], order[i] = blocks[next], i
			i = next
		}
		blocks[i], order[i] = held, i
	}
}
