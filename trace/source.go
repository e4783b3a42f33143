package trace

import (
	"bytes"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	"github.com/contrail/contrail/records"
)

// A source is the bytes of one file, with what its notes say of it.
type source struct {
	name    string
	index   int32
	stored  []byte
	data    []byte    // stored, or a little-endian copy of it
	bodies  [][]byte  // of a log without blocks, by Block.Offset
	mapping mmap.MMap // nil if data is on the heap
	// touched is set if it has been read since its pages were last given back.
	touched atomic.Bool

	notes       bool // its custom events are notes
	eventDeltas bool // its custom events move the clock
	info        *records.Info
	tally       *records.Tally
	damaged     bool
	// lostBlocks has the offsets at which damage ends that may have taken blocks of any thread.
	lostBlocks []int
	// holes counts the missing and damaged parts of the stream before this one.
	holes int
}

const (
	// stride is how much of a block is read between two calls of touch.
	stride = 1 << 20
	// residentLimit is how much of a trace stays mapped in.
	residentLimit = 6 << 20
	// faultAround is what Linux maps in when one byte is read.
	faultAround = 64 << 10
)

// openSource maps a file, or reads it if it is a pipe or too small to be worth a mapping.
func openSource(path string) (*source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	s := &source{name: path}
	if stat, err := f.Stat(); err == nil && stat.Mode().IsRegular() && stat.Size() > faultAround {
		if s.mapping, err = mmap.Map(f, mmap.RDONLY, 0); err != nil {
			return nil, &os.PathError{Op: "map", Path: path, Err: err}
		}
		s.data = s.mapping
		return s, nil
	}
	s.data, err = readAll(f)
	return s, err
}

// readAll reads to the end, unless the start shows that this is no log: it may have no end.
func readAll(r io.Reader) ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(r, peekSize))
	if _, _, refusal := records.ParseHeader(head); err != nil || len(head) < peekSize || refusal != nil && !isYAML(head) {
		return head, err
	}
	return io.ReadAll(io.MultiReader(bytes.NewReader(head), r))
}

// follows reports whether all parts between an earlier one and s were read whole.
func (s *source) follows(earlier *source) bool {
	return s.holes == earlier.holes || earlier.damaged && s.holes == earlier.holes+1
}

// losesBetween reports whether a block may be lost between two that follow one
// another in a thread. XRay's runtime fills its ring in order and then starts over.
func (s *source) losesBetween(before, after *Block) bool {
	i, _ := slices.BinarySearch(s.lostBlocks, before.Offset)
	j, _ := slices.BinarySearch(s.lostBlocks, after.Offset)
	if after.Offset < before.Offset {
		j += len(s.lostBlocks)
	}
	return i != j
}

// touch notes that size more bytes of s were read. Now and then it gives all
// pages back, which costs a reader in mid-page one cheap fault.
func (t *Trace) touch(s *source, size int) {
	if s.mapping == nil {
		return
	}
	s.touched.Store(true)
	if t.resident.Add(int64(size)) < residentLimit {
		return
	}
	t.resident.Store(0)
	for _, s := range t.sources {
		if s.touched.Swap(false) {
			dropPages(s.mapping)
		}
	}
}

func (s *source) close() error {
	if s.stored, s.data = nil, nil; s.mapping == nil {
		return nil
	}
	return s.mapping.Unmap()
}
