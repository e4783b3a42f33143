package records

import "encoding/binary"

// Sizes of the fixed parts of a log, in bytes.
const (
	HeaderSize   = 32
	FunctionSize = 8
	MetadataSize = 16
	// PreambleSize covers the five records that open a version 3 block.
	PreambleSize = 5 * MetadataSize
)

// MaxFuncID is the largest id that a function record holds.
const MaxFuncID = 1<<28 - 1

// FunctionKind says what a function record marks.
type FunctionKind uint8

// The kinds of function record. Go has no tail calls, so in a log that Contrail
// wrote TailExit marks a call that a panic or runtime.Goexit unwound.
const (
	Entry FunctionKind = iota
	Exit
	TailExit
	EntryArg
)

// MetadataKind says which of the ten metadata records this is.
type MetadataKind uint8

// The kinds of metadata record.
const (
	KindNewBuffer MetadataKind = iota
	KindEndOfBuffer
	KindNewCPUID
	KindTSCWrap
	KindWallclock
	KindCustomEvent
	KindCallArg
	KindBufferExtents
	KindTypedEvent
	KindPID
)

// A Word is eight bytes of a log read as a little-endian integer: a whole
// function record, or half of a metadata record.
//
// Probes build words, so the functions here that they reach are nosplit and
// norace: see package logwriter.
type Word uint64

// FunctionWord packs a function record. Delta is in ticks since the record before.
//
//go:nosplit
//go:norace
func FunctionWord(kind FunctionKind, id, delta uint32) Word {
	return Word(id<<4|uint32(kind)<<1) | Word(delta)<<32
}

// IsMetadata reports whether w, the first word of a record, opens a metadata record.
func (w Word) IsMetadata() bool { return w&1 != 0 }

// MetadataKind returns the kind of the metadata record that w opens.
func (w Word) MetadataKind() MetadataKind { return MetadataKind(uint8(w) >> 1) }

// Kind returns the kind of a function record. Values above EntryArg are damage.
//
//go:nosplit
//go:norace
func (w Word) Kind() FunctionKind { return FunctionKind(w >> 1 & 7) }

// FuncID returns the function id of a function record.
//
//go:nosplit
//go:norace
func (w Word) FuncID() uint32 { return uint32(w) >> 4 }

// Delta returns the ticks between a function record and the one before it.
//
//go:nosplit
//go:norace
func (w Word) Delta() uint32 { return uint32(w >> 32) }

// Append appends w's eight bytes to b.
func (w Word) Append(b []byte) []byte { return binary.LittleEndian.AppendUint64(b, uint64(w)) }

// Packed is a metadata record in its stored form: the kind in byte 0 and the
// fields from byte 1 on.
type Packed struct{ Lo, Hi Word }

// Append appends p's sixteen bytes to b.
func (p Packed) Append(b []byte) []byte { return p.Hi.Append(p.Lo.Append(b)) }

// Uint64 returns the eight bytes at offset at, which is from 1 to 8.
func (p Packed) Uint64(at uint) uint64 { return uint64(p.Lo>>(8*at) | p.Hi<<(64-8*at)) }

// pack lays out a first field of width bytes, a second field right behind it,
// and no more.
//
//go:nosplit
//go:norace
func pack(kind MetadataKind, first uint64, width uint, second uint64) Packed {
	p := Packed{Word(kind)<<1 | 1 | Word(first)<<8, Word(first) >> 56}
	if at := 8 + 8*width; at < 64 {
		p.Lo |= Word(second) << at
		p.Hi = Word(second) >> (64 - at)
	} else {
		p.Hi |= Word(second) << (at - 64)
	}
	return p
}

// PackNewBuffer packs the record that names a block's thread.
func PackNewBuffer(tid uint32) Packed { return pack(KindNewBuffer, uint64(tid), 4, 0) }

// PackNewCPUID packs the record that sets the CPU and the time.
func PackNewCPUID(cpu uint16, tsc uint64) Packed { return pack(KindNewCPUID, uint64(cpu), 2, tsc) }

// PackTSCWrap packs the record that sets the time.
//
//go:nosplit
//go:norace
func PackTSCWrap(tsc uint64) Packed { return pack(KindTSCWrap, tsc, 8, 0) }

// PackWallclock packs a block's wall-clock time. The fraction is in microseconds.
func PackWallclock(seconds uint64, fraction uint32) Packed {
	return pack(KindWallclock, seconds, 8, uint64(fraction))
}

// PackCustomEvent packs the head of a custom event of versions 1 to 4, which
// carries its own time. Size bytes of payload follow it.
//
//go:nosplit
//go:norace
func PackCustomEvent(size uint32, tsc uint64, cpu uint16) Packed {
	p := pack(KindCustomEvent, uint64(size), 4, tsc)
	p.Hi |= Word(cpu) << 40
	return p
}

// PackCallArg packs an argument of the function record before it.
//
//go:nosplit
//go:norace
func PackCallArg(value uint64) Packed { return pack(KindCallArg, value, 8, 0) }

// PackBufferExtents packs the count of bytes in the rest of a block.
func PackBufferExtents(size uint64) Packed { return pack(KindBufferExtents, size, 8, 0) }

// PackPID packs the record that names a block's process.
func PackPID(pid uint32) Packed { return pack(KindPID, uint64(pid), 4, 0) }

// LogType tells the two kinds of XRay log apart.
type LogType uint16

// The log types.
const (
	TypeBasic LogType = iota
	TypeFDR
)

// Header is the first 32 bytes of a log.
type Header struct {
	Version     uint16
	Type        LogType
	ConstantTSC bool
	NonstopTSC  bool
	Frequency   uint64   // ticks per second; 0 if unknown
	Free        [16]byte // the writer's own; see ContrailHeader
}

// Append appends h's 32 bytes to b.
func (h Header) Append(b []byte) []byte {
	var flags uint32
	if h.ConstantTSC {
		flags |= 1
	}
	if h.NonstopTSC {
		flags |= 2
	}
	b = binary.LittleEndian.AppendUint16(b, h.Version)
	b = binary.LittleEndian.AppendUint16(b, uint16(h.Type))
	b = binary.LittleEndian.AppendUint32(b, flags)
	b = binary.LittleEndian.AppendUint64(b, h.Frequency)
	return append(b, h.Free[:]...)
}

// NotesVersion is the version of the notes that this package reads and writes.
const NotesVersion = 1

// mark fills bytes 24 to 30 of the header of a log whose custom events are
// notes. XRay's runtime uses only bytes 16 to 23.
const mark = "CONTRAI"

// ContrailHeader returns the header of a version 3 log whose custom events are notes.
func ContrailHeader(frequency uint64, constantTSC, nonstopTSC bool) Header {
	h := Header{Version: 3, Type: TypeFDR, ConstantTSC: constantTSC, NonstopTSC: nonstopTSC, Frequency: frequency}
	copy(h.Free[8:], mark)
	h.Free[15] = NotesVersion
	return h
}

// Notes returns the version of the log's notes, or 0 if Contrail did not write it.
func (h Header) Notes() int {
	if string(h.Free[8:15]) != mark {
		return 0
	}
	return int(h.Free[15])
}
