// Package ring lays out the memory that a recording lives in: the buffers, and all
// that is needed to make sense of them without the program. It is normally a
// shared mapping of a file on tmpfs, so that it outlives the process and other
// processes can read it. docs/format.md describes the layout.
package ring

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

// Version is the version of the layout, including that of package bufferqueue
// and of the records in the buffers. Every later release must read every earlier one.
const Version = 1

const magic = 0x474e_4952_4c52_5443 // "CTRLRING"

// Errors from Open.
var (
	ErrNotRing = errors.New("not a Contrail ring")
	ErrEmpty   = errors.New("empty, perhaps since its maker has yet to lock it")
)

// header opens a ring. Fields are fixed once magic is set, unless they say otherwise.
type header struct {
	magic, version uint64

	bufferSize, buffers uint64
	stream              uint64
	clock               uint64
	constantTSC         uint64
	nonstopTSC          uint64
	frequency           uint64
	origin              uint64 // the tick before the first record's
	threshold           uint64 // ticks
	namespace           uint64 // the inode of the writer's mount namespace
	maxDisk             uint64
	firstRegion         uint64 // ids from here on are regions

	wallAtOrigin uint64 // atomic; Unix nanoseconds, by the latest reading
	heartbeat    uint64 // atomic; the tick of that reading
	ids          uint64 // atomic; one more than the highest id with a name
	textUsed     uint64 // the owner's

	sections [sectionCount]struct{ offset, size uint64 }
}

const (
	infoSection = iota // a records.Info note
	dirSection         // the folder that its traces go to
	stateSection
	nameSection
	textSection
	checkpointSection
	queueSection
	sectionCount
)

// A Ring is a mapped ring.
type Ring struct {
	*bufferqueue.Pool
	// Info holds the fields that all files from this ring share.
	Info records.Info
	// Dir is the folder that its traces go to.
	Dir string
	// Path is its file, or empty if it is in private memory.
	Path string

	mem      []byte
	h        *header
	sections [sectionCount][]byte
}

// Options describes a ring to make.
type Options struct {
	Geometry bufferqueue.Geometry
	Stream   bool
	Info     records.Info
	Dir      string
	MaxDisk  int64
	Names    *Names
}

func (o *Options) layout() (h header, size int) {
	ids := len(o.Names.entries) + MaxRegions
	var checkpoints int
	if o.Stream {
		checkpoints = 2 * 8 * (ids + 64<<10)
	}
	size = int(unsafe.Sizeof(h))
	for i, n := range [sectionCount]int{
		len(records.AppendNote(nil, &o.Info)), len(o.Dir), ids, ids * int(unsafe.Sizeof(nameEntry{})),
		len(o.Names.text) + regionText, checkpoints, o.Geometry.Size(),
	} {
		if size = raw.RoundUp(size, 8); i == queueSection {
			size = raw.RoundUp(size, 4096)
		}
		h.sections[i].offset, h.sections[i].size = uint64(size), uint64(n)
		size += n
	}
	return h, size
}

// Size returns the bytes that the ring will take.
func (o *Options) Size() int {
	_, size := o.layout()
	return size
}

// Private makes a ring in memory that ends with the process.
func Private(o Options) (*Ring, error) {
	mem, err := raw.Map(o.Size())
	if err != nil {
		return nil, err
	}
	return format(mem, o)
}

// format lays a ring out in zeroed memory. It is not valid until Begin.
func format(mem []byte, o Options) (*Ring, error) {
	r := &Ring{mem: mem, h: &raw.View[header](mem)[0], Info: o.Info, Dir: o.Dir}
	*r.h, _ = o.layout()
	r.h.version, r.h.namespace, r.h.maxDisk = Version, mountNamespace(), uint64(o.MaxDisk)
	r.h.bufferSize, r.h.buffers, r.h.stream = uint64(o.Geometry.BufferSize), uint64(o.Geometry.Buffers), bit(o.Stream)
	if err := r.slice(); err != nil {
		r.Close()
		return nil, err
	}
	copy(r.sections[infoSection], records.AppendNote(nil, &o.Info))
	copy(r.sections[dirSection], o.Dir)
	r.h.ids = uint64(copy(raw.View[nameEntry](r.sections[nameSection]), o.Names.entries))
	r.h.firstRegion, r.h.textUsed = r.h.ids, uint64(copy(r.sections[textSection], o.Names.text))
	return r, nil
}

// Begin sets the ring's clock and origin, and makes it valid for readers.
func (r *Ring) Begin(clock tsc.Clock, frequency uint64) {
	constant, nonstop := clock.Flags()
	r.h.clock, r.h.frequency, r.h.constantTSC, r.h.nonstopTSC = uint64(clock), frequency, bit(constant), bit(nonstop)
	r.h.threshold, r.h.origin = tsc.Ticks(r.Info.Threshold, frequency), clock.Now()-1
	r.Beat()
	raw.Store(&r.h.magic, magic)
}

// parse returns the ring that some process made in mem. It trusts nothing there.
func parse(mem []byte) (*Ring, error) {
	if len(mem) < int(unsafe.Sizeof(header{})) || raw.Load(&raw.View[uint64](mem)[0]) != magic {
		return nil, ErrNotRing
	}
	r := &Ring{mem: mem, h: &raw.View[header](mem)[0]}
	if r.h.version > Version {
		return nil, fmt.Errorf("written by a newer release of Contrail: its layout is version %d, and this one reads up to %d", r.h.version, Version)
	}
	if err := r.slice(); err != nil {
		return nil, fmt.Errorf("damaged ring: %w", err)
	}
	note, err := records.ParseNote(r.sections[infoSection])
	info, ok := note.(*records.Info)
	if err != nil || !ok || r.h.frequency == 0 || r.h.firstRegion > uint64(r.IDs()) {
		return nil, errors.New("damaged ring: its description is unreadable")
	}
	r.Info, r.Dir = *info, string(r.sections[dirSection])
	return r, nil
}

// slice finds the sections and the buffers that the header describes.
func (r *Ring) slice() (err error) {
	for i, s := range r.h.sections {
		if size := uint64(len(r.mem)); s.offset > size || s.size > size-s.offset || s.offset%8 != 0 {
			return fmt.Errorf("section %d claims %d bytes at offset %d of %d", i, s.size, s.offset, size)
		}
		r.sections[i] = r.mem[s.offset:][:s.size]
	}
	r.Pool, err = bufferqueue.Open(r.Buffers(), bufferqueue.Geometry{BufferSize: int(r.h.bufferSize), Buffers: int(r.h.buffers)})
	return err
}

// Buffers returns the memory for bufferqueue.New.
func (r *Ring) Buffers() []byte { return r.sections[queueSection] }

// Close unmaps the ring. Its file stays.
func (r *Ring) Close() { raw.Unmap(r.mem) }

// Stream reports whether the ring is drained to disk, not overwritten.
func (r *Ring) Stream() bool { return r.h.stream != 0 }

// Clock returns the clock of the ring's records.
func (r *Ring) Clock() tsc.Clock { return tsc.Clock(r.h.clock) }

// Frequency returns that clock's ticks per second.
func (r *Ring) Frequency() uint64 { return r.h.frequency }

// Origin returns the tick before the recording began.
func (r *Ring) Origin() uint64 { return r.h.origin }

// Threshold returns the length in ticks below which calls are erased.
func (r *Ring) Threshold() uint64 { return r.h.threshold }

// MaxDisk returns the limit on the size of the program's traces.
func (r *Ring) MaxDisk() int64 { return int64(r.h.maxDisk) }

// Header returns the header for logs made from the ring.
func (r *Ring) Header() records.Header {
	return records.ContrailHeader(r.h.frequency, r.h.constantTSC != 0, r.h.nonstopTSC != 0)
}

// Local reports whether the ring's writer saw the same files as this process does.
func (r *Ring) Local() bool { return r.h.namespace == mountNamespace() }

// Beat notes that the writer is alive, and ties its ticks to the wall clock anew.
func (r *Ring) Beat() {
	now := r.Clock().Wall()
	raw.Store(&r.h.wallAtOrigin, uint64(now.Nanos)-uint64(r.since(now.Tick)))
	raw.Store(&r.h.heartbeat, now.Tick)
}

// Heartbeat returns the last tick at which the writer is known to have been alive.
func (r *Ring) Heartbeat() uint64 { return raw.Load(&r.h.heartbeat) }

// Wall returns the Unix nanoseconds at a tick. The error of the frequency grows
// with distance, so it counts from the writer's last reading or from a fresh one,
// whichever is nearer. A fresh one that is far off is from another boot.
func (r *Ring) Wall(tick uint64) uint64 {
	atOrigin, beat := raw.Load(&r.h.wallAtOrigin), r.Heartbeat()
	if now := r.Clock().Wall(); now.Tick >= tick && tick > beat && now.Tick-tick < tick-beat {
		fresh := uint64(now.Nanos) - uint64(r.since(now.Tick))
		if time.Duration(fresh-atOrigin).Abs() < time.Second+r.since(now.Tick)/1000 {
			atOrigin = fresh
		}
	}
	return atOrigin + uint64(r.since(tick))
}

func (r *Ring) since(tick uint64) time.Duration { return tsc.Duration(tick-r.h.origin, r.h.frequency) }

// Checkpoints returns two equal areas in which a stream's flusher saves its state.
func (r *Ring) Checkpoints() [2][]uint64 {
	all := raw.View[uint64](r.sections[checkpointSection])
	return [2][]uint64{all[:len(all)/2], all[len(all)/2:]}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func cString(text []byte, at uint32) string {
	if int64(at) >= int64(len(text)) {
		return ""
	}
	s, _, _ := bytes.Cut(text[at:], []byte{0})
	return string(s)
}
