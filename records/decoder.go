package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"
)

// A Decoder reads the records of an FDR log of version 1 to 5, in either byte
// order, and checks their order as a [Verifier] does.
//
// Damage is reported as a [*FormatError], after which decoding goes on at the
// next block. Payloads share memory with the log.
type Decoder struct {
	log    []byte
	header Header
	// big is set for a big-endian log. topDown is set if, besides, its bit fields
	// start at the top bit, as a big-endian compiler lays them out; llvm-xray
	// expects them to start at the bottom in either byte order.
	big, topDown bool

	start, pos int // of the latest record and of the next
	// end is where the block's extents say that it ends, which may be beyond the
	// file, or unbounded.
	end   int
	order Verifier
}

const unbounded = math.MaxInt

// NewDecoder returns a decoder for a whole log, header included.
func NewDecoder(log []byte) (*Decoder, error) {
	h, order, err := ParseHeader(log)
	if err != nil {
		return nil, err
	}
	if h.Type != TypeFDR {
		return nil, errors.New("a basic-mode log has no FDR records")
	}
	d := &Decoder{log: log, header: h, big: order == binary.BigEndian, pos: HeaderSize, end: HeaderSize}
	d.topDown = d.big && len(log) > HeaderSize && log[HeaderSize]&0x80 != 0
	return d, nil
}

// Header returns the log's header.
func (d *Decoder) Header() Header { return d.header }

// Extent returns the offsets of the latest record's first byte and of the byte after it.
func (d *Decoder) Extent() (start, end int) { return d.start, d.pos }

// Next returns the next record, or io.EOF after the last.
func (d *Decoder) Next() (r Record, err error) {
	err = d.Visit(&Visitor{Default: func(next Record) { r = next }})
	return r, err
}

// All yields the remaining records, and an error for each damaged place.
func (d *Decoder) All() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			if r, err := d.Next(); errors.Is(err, io.EOF) || !yield(r, err) {
				return
			}
		}
	}
}

// Visit is like Next, but hands the record to v and allocates nothing.
func (d *Decoder) Visit(v *Visitor) error {
	if d.pos == d.end || d.pos == len(d.log) {
		if err := d.betweenBlocks(); err != nil {
			return err
		}
	}
	d.start = d.pos
	err := d.decode(v)
	if err != nil {
		d.seek(d.findBlock(d.start))
	}
	return err
}

// SkipFunctions passes over the function records that come next, up to about
// limit bytes of them, and returns their number and the sum of their deltas.
// It may stop short. It runs at the speed of memory.
func (d *Decoder) SkipFunctions(limit int) (count int, ticks uint64) {
	const other = 1 | 4<<1 // a metadata record, or a kind above EntryArg
	if d.big || !d.order.allows(kindFunction) {
		return 0, 0
	}
	run := d.log[d.pos:min(d.end, len(d.log))]
	run = run[:min(len(run), limit)]
	i, le := 0, binary.LittleEndian
	for ; i+4*FunctionSize <= len(run); i += 4 * FunctionSize {
		four := (*[4 * FunctionSize]byte)(run[i:])
		a, b, c, e := le.Uint64(four[:]), le.Uint64(four[8:]), le.Uint64(four[16:]), le.Uint64(four[24:])
		if (a|b|c|e)&other != 0 || a == 0 || b == 0 || c == 0 || e == 0 {
			break
		}
		ticks += a>>32 + b>>32 + c>>32 + e>>32
	}
	for ; i+FunctionSize <= len(run); i += FunctionSize {
		w := le.Uint64(run[i:])
		if w&other != 0 || w == 0 {
			break
		}
		ticks += w >> 32
	}
	if i > 0 {
		d.pos += i
		d.start, d.order = d.pos-FunctionSize, Verifier{kindFunction, successors[kindFunction]}
	}
	return i / FunctionSize, ticks
}

// seek goes to a place between blocks.
func (d *Decoder) seek(pos int) { d.pos, d.end, d.order = pos, pos, Verifier{} }

// betweenBlocks checks how a block ended, and moves to the start of the next.
func (d *Decoder) betweenBlocks() error {
	from, missing, unfinished := d.pos, d.end-d.pos, d.order.End()
	bounded := d.end != unbounded
	d.seek(from)
	switch {
	case bounded && missing > 0:
		return damage(from, "block", "the file ends %d bytes before the block does", missing)
	case unfinished != nil:
		return damage(from, "block", "%v", unfinished)
	case from == len(d.log):
		return io.EOF
	case d.opensBlock(from):
		d.end = unbounded
		return nil
	}
	d.seek(d.findBlock(from))
	// Version 1 pads its blocks with whatever the buffer held.
	padding := d.header.Version == 1 && from > HeaderSize
	if junk := d.log[from:d.pos]; !padding && bytes.Count(junk, []byte{0}) < len(junk) {
		return damage(from, "block", "%d bytes belong to no block", len(junk))
	}
	return d.betweenBlocks()
}

// tag returns the first byte of a metadata record.
func (d *Decoder) tag(kind MetadataKind) byte {
	if d.topDown {
		return 0x80 | byte(kind)
	}
	return byte(kind)<<1 | 1
}

func (d *Decoder) is(pos int, kind MetadataKind) bool {
	return pos < len(d.log) && d.log[pos] == d.tag(kind)
}

// opensBlock reports whether the bytes at pos, as far as the file has them,
// start like a block.
func (d *Decoder) opensBlock(pos int) bool {
	next := pos + MetadataSize
	if d.is(pos, KindBufferExtents) {
		return next >= len(d.log) || d.is(next, KindNewBuffer) || d.uint(pos+1, 8) == 0
	}
	return d.is(pos, KindNewBuffer) && (next >= len(d.log) || d.is(next, KindWallclock))
}

// findBlock returns the offset of the first whole preamble from pos on, or the
// length of the log.
func (d *Decoder) findBlock(pos int) int {
	for at := pos; ; at++ {
		n := bytes.IndexByte(d.log[at:], d.tag(KindNewBuffer))
		if n < 0 {
			return len(d.log)
		}
		at += n
		clock := at + 2*MetadataSize
		if d.is(clock, KindPID) {
			clock += MetadataSize
		}
		if !d.is(at+MetadataSize, KindWallclock) || !d.is(clock, KindNewCPUID) || clock+MetadataSize > len(d.log) {
			continue
		}
		if extents := at - MetadataSize; extents >= pos && d.is(extents, KindBufferExtents) {
			return extents
		}
		if d.header.Version < 3 {
			return at
		}
	}
}

// uint reads a field of up to eight bytes. It loads the eight that end with the
// field, which the header ensures are there.
func (d *Decoder) uint(pos, size int) uint64 {
	b, spare := d.log[pos+size-8:], 64-8*size
	if d.big {
		return binary.BigEndian.Uint64(b) << spare >> spare
	}
	return binary.LittleEndian.Uint64(b) >> spare
}
