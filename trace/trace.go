package trace

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/contrail/contrail/records"
)

// A Trace is a loaded log, or the loaded parts of a stream.
type Trace struct {
	// Files names what was read, oldest first.
	Files []string
	// Others counts the other traces in the folder that Open chose from.
	Others int

	Header records.Header
	// Info is nil unless Contrail wrote the trace. For a stream it is the last part's.
	Info *records.Info
	// Start and End bound the window that the trace covers.
	Start, End uint64
	// Goroutines is in order of ID, then Process.
	Goroutines []Goroutine
	Lacks      Lacks

	// Symbolize, if set, names functions ahead of the trace's own names. It must
	// be safe for concurrent use.
	Symbolize func(id uint32) (Function, bool)
	// DeduceTailCalls takes a call that is still open when its caller exits to end
	// there, as old XRay runtimes need. Otherwise such a call has the state NoExit.
	// It has no effect on Contrail's own traces.
	DeduceTailCalls bool

	sources   []*source
	functions map[uint32]Function
	// runs is the order of the records in a log that has no blocks.
	runs []run
	size int64 // of all blocks
	// Estimates of the bytes walked, and of those mapped in now.
	walked, resident atomic.Int64
}

// A Goroutine is one goroutine's, or one thread's, share of a trace.
type Goroutine struct {
	ID      uint64
	Process uint32
	// Index is its place in Trace.Goroutines.
	Index int
	// Start and End are the times of its first and last records.
	Start, End uint64
	// Records counts its function records: about two for each call.
	Records int
	// Blocks is in order of time, whatever their order in the file.
	Blocks []Block

	trace *Trace
}

// A Block is a run of one thread's records in a file.
type Block struct {
	// Offset and Size locate the records that follow the preamble, up to any
	// damage. In a YAML or basic-mode log, which has no blocks, they locate nothing.
	Offset, Size int
	// Start and End are the times of its first and last records.
	Start, End uint64
	// Thread is the id that the file gives, which has only 32 bits.
	Thread, Process uint32
	// File is the index in Trace.Files of the file that holds it.
	File int32
	// Damaged is set if records may be missing between it and its thread's next block, or the trace's end.
	Damaged bool

	// With no pointer here, the collector passes over a trace's many blocks.
	cpu       uint16
	goroutine uint64
	clock     uint64 // as the preamble sets it
	records   int
}

// body returns a block's records, little-endian.
func (t *Trace) body(b *Block) []byte {
	s := t.sources[b.File]
	if s.bodies != nil {
		return s.bodies[b.Offset]
	}
	return s.data[b.Offset : b.Offset+b.Size]
}

// A Function is what a trace knows of a function id.
type Function struct {
	ID           uint32
	Name         string // "#7" if id 7 has no name
	File         string // empty if unknown
	Line, Column int
	Region       bool // a named region, not a function
}

// Lacks says what a trace does not hold. Incomplete calls are not counted here:
// each has its [State].
type Lacks struct {
	// Damage lists the first damaged places, of Damaged in all.
	Damage  []Damage
	Damaged int
	// MissingParts counts the parts of a stream, up to the last one read, that were not read.
	MissingParts int
	// Unread says what times those parts cover, where they lie between parts that were read.
	Unread []records.Span
	// Unfinished is set if the stream went on after the last part read.
	Unfinished bool

	// Function records that the recorder did not keep: see [records.Tally].
	Overwritten, Dropped, Erased uint64
	// Gaps says when records were dropped.
	Gaps []records.Span
	// Muted says when functions were not traced. Their counts are partial.
	Muted []records.MutedSpan
	// Threshold is the length below which calls left no record.
	Threshold time.Duration

	// BackSteps counts the times that a thread's clock went back. Such a step is
	// taken to last no time, so the calls around it may be too short.
	BackSteps int
	// Duplicates counts blocks that stood in the file twice and were read once.
	Duplicates int
}

// Damage is a place in a file that could not be read.
type Damage struct {
	File string
	Err  error // says where; a [*records.FormatError] for a binary log
}

func (d Damage) String() string { return d.File + ": " + d.Err.Error() }

func (l *Lacks) addDamage(file string, err error) {
	const listed = 100
	if l.Damaged++; len(l.Damage) < listed {
		l.Damage = append(l.Damage, Damage{file, err})
	}
}

// Close releases the trace's files. No walk may run during or after it.
func (t *Trace) Close() error {
	var err error
	for _, s := range t.sources {
		err = errors.Join(err, s.close())
	}
	t.sources = nil
	return err
}

// Logs yields the name and the bytes of each file, for a [records.Decoder].
// The bytes are read-only, and valid until Close.
func (t *Trace) Logs() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, s := range t.sources {
			if !yield(s.name, s.stored) {
				return
			}
		}
	}
}

// Goroutine returns the goroutine with an id, or nil. If several processes
// have one, it returns that of the lowest.
func (t *Trace) Goroutine(id uint64) *Goroutine {
	if i := t.search(id, 0); i < len(t.Goroutines) && t.Goroutines[i].ID == id {
		return &t.Goroutines[i]
	}
	return nil
}

// Blocks returns the blocks of a process's thread or goroutine, in order of time.
func (t *Trace) Blocks(process uint32, thread uint64) []Block {
	if i := t.search(thread, process); i < len(t.Goroutines) && t.Goroutines[i].ID == thread && t.Goroutines[i].Process == process {
		return t.Goroutines[i].Blocks
	}
	return nil
}

func (t *Trace) search(id uint64, process uint32) int {
	i, _ := slices.BinarySearchFunc(t.Goroutines, id, func(g Goroutine, id uint64) int {
		return cmp.Or(cmp.Compare(g.ID, id), cmp.Compare(g.Process, process))
	})
	return i
}

// Function returns the name and position of a function.
func (t *Trace) Function(id uint32) Function {
	if f, ok := t.Lookup(id); ok {
		return f
	}
	return Function{ID: id, Name: "#" + strconv.FormatUint(uint64(id), 10)}
}

// Lookup is like Function, but says whether the function has a name.
func (t *Trace) Lookup(id uint32) (Function, bool) {
	if t.Symbolize != nil {
		if f, ok := t.Symbolize(id); ok {
			return f, true
		}
	}
	f, ok := t.functions[id]
	return f, ok
}

// Functions returns the functions that the trace itself names, in order of id.
func (t *Trace) Functions() []Function {
	list := make([]Function, 0, len(t.functions))
	for id := range t.functions {
		list = append(list, t.Function(id))
	}
	slices.SortFunc(list, func(a, b Function) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

// Frequency returns the ticks in a second. If the header does not give it, a
// tick is taken for a nanosecond.
func (t *Trace) Frequency() uint64 { return cmp.Or(t.Header.Frequency, uint64(time.Second)) }

// Duration converts a number of ticks, to the nearest nanosecond.
func (t *Trace) Duration(ticks uint64) time.Duration {
	return time.Duration(min(scale(ticks, uint64(time.Second), t.Frequency()), math.MaxInt64))
}

// Ticks is the inverse of Duration. It returns 0 for a negative d.
func (t *Trace) Ticks(d time.Duration) uint64 {
	return scale(uint64(max(d, 0)), t.Frequency(), uint64(time.Second))
}

// Time returns the wall-clock time of a tick. Only Contrail's traces tell it.
func (t *Trace) Time(tick uint64) (_ time.Time, ok bool) {
	if t.Info == nil || t.Info.WallNanos == 0 {
		return time.Time{}, false
	}
	wall := time.Unix(0, int64(t.Info.WallNanos))
	if tick < t.Info.WallTick {
		return wall.Add(-t.Duration(t.Info.WallTick - tick)), true
	}
	return wall.Add(t.Duration(tick - t.Info.WallTick)), true
}

// Progress returns the bytes that all walks so far have covered, and the bytes
// that one walk of every goroutine covers.
func (t *Trace) Progress() (walked, size int64) { return t.walked.Load(), t.size }

// scale returns n*mul/div, rounded, or the largest uint64 if that is smaller.
func scale(n, mul, div uint64) uint64 {
	hi, lo := bits.Mul64(n, mul)
	lo, carry := bits.Add64(lo, div/2, 0)
	if hi += carry; hi >= div {
		return math.MaxUint64
	}
	q, _ := bits.Div64(hi, lo, div)
	return q
}
