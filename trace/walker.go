package trace

import (
	"encoding/binary"

	"github.com/contrail/contrail/internal/pairing"
	"github.com/contrail/contrail/records"
)

// A walker turns one goroutine's records into calls. This file has the common
// path, irregular.go what is unbalanced, and blocks.go the step to the next block.
type walker struct {
	visitor Visitor
	call    Call // the one handed out
	place
	stack pairing.Stack[frame]
	// extras lists those of the open calls, and spare those that can be used again.
	extras, spare *extra
	// resumed maps the indexes of the block's Resume note to the stack's.
	resumed []int

	// stopped is set once Exit has returned false. A patient visitor is still shown
	// the other calls that the same record ends, and so can let the walk go on.
	stopped, patient bool
	// irregular is set while calls end other than by their own exit records.
	irregular bool
	// kind is that of the function record being handled, on the slow path.
	kind records.FunctionKind

	// Since the last settle, it has read this many bytes of a file, and made the
	// system map in about that many more around scattered blocks.
	reading         *source
	read, scattered int
	readTo          int // the offset at which the latest block ends
}

// A place is where a walker is in a goroutine's records.
type place struct {
	goroutine *Goroutine
	block     int // -1 before the first
	body      []byte
	pos       int
	// clock never goes back while a call is open. It is ahead of the recorded time by skew.
	clock, skew uint64
	cpu         uint16
	done        bool
}

// A frame is what a walker knows of an open call.
type frame struct {
	inner uint64 // ticks taken by complete callees
	flags uint8
}

const (
	hasCallee = 1 << iota
	hasExtras
	isResumed // it is in walker.resumed, so plain must leave its exit alone
	isPartial // some of it lies in a part that was not read
	isOver    // its exit is lost, but calls above it are still open
)

func newWalker(v Visitor) *walker {
	w := &walker{visitor: v}
	if v.Exit == nil {
		w.visitor.Exit = func(*Call) bool { return true }
	}
	w.call.walker = w
	return w
}

func (w *walker) begin(g *Goroutine) {
	w.place, w.call.Goroutine = place{goroutine: g, block: -1}, g
	w.stack.Truncate(0)
	w.dropExtras(0)
	w.resumed, w.stopped = w.resumed[:0], false
}

// run walks until the goroutine is done or the visitor stops it.
func (w *walker) run() {
	for !w.stopped && !w.done {
		if w.pos >= len(w.body) {
			w.nextBlock()
			continue
		}
		from := w.pos
		limit := min(len(w.body), from+stride)
		if w.plain(limit); w.pos < limit && !w.stopped {
			w.irregular = true
			w.other()
			w.irregular = false
		}
		if w.read += w.pos - from; w.read+w.scattered >= stride {
			w.settle()
		}
	}
}

// settle reports what has been read.
func (w *walker) settle() {
	if w.reading != nil {
		w.goroutine.trace.touch(w.reading, w.read+w.scattered)
		w.goroutine.trace.walked.Add(int64(w.read))
	}
	w.read, w.scattered = 0, 0
}

// plain handles entries without arguments and the exits that match them, which
// are nearly all records, and returns at the first other one. Whatever a
// visitor can ask for is stored before it is called.
func (w *walker) plain(limit int) {
	const kindBits, entry, exit = 0xf, records.Word(records.Entry) << 1, records.Word(records.Exit) << 1
	body, pos, clock := w.body, w.pos, w.clock
	c, stack := &w.call, &w.stack
	c.CPU, c.State = w.cpu, Returned
	w.kind = records.Entry
	for pos < limit {
		word := records.Word(binary.LittleEndian.Uint64(body[pos:]))
		if word&kindBits == entry {
			if w.visitor.Enter != nil && argAt(body, pos+records.FunctionSize) {
				break
			}
			pos += records.FunctionSize
			clock += uint64(word.Delta())
			stack.Enter(word.FuncID(), clock, frame{})
			if w.visitor.Enter != nil {
				c.Func, c.Depth, c.Start = word.FuncID(), len(stack.Frames)-1, clock
				w.visitor.Enter(c)
			}
			continue
		}
		depth := len(stack.Frames) - 1
		if word&kindBits != exit || depth < 0 || stack.Frames[depth].Data.flags > hasCallee {
			break
		}
		f := stack.Pop(word.FuncID())
		if f == nil {
			break
		}
		pos += records.FunctionSize
		clock += uint64(word.Delta())
		ticks := clock - f.Start
		if depth > 0 {
			caller := &stack.Frames[depth-1].Data
			caller.inner += ticks
			caller.flags |= hasCallee
		}
		c.Func, c.Depth, c.Start, c.End = f.ID, depth, f.Start, clock
		c.Self, c.Leaf = ticks-min(ticks, f.Data.inner), f.Data.flags == 0
		w.pos, w.clock = pos, clock
		if !w.visitor.Exit(c) {
			w.stopped = true
			break
		}
	}
	w.pos, w.clock = pos, clock
}

func argAt(body []byte, pos int) bool {
	return pos < len(body) && body[pos] == byte(records.KindCallArg)<<1|1
}

func (w *walker) word() records.Word {
	w.pos += 8
	return records.Word(binary.LittleEndian.Uint64(w.body[w.pos-8:]))
}

// other handles one record of any kind.
func (w *walker) other() {
	word := w.word()
	if !word.IsMetadata() {
		w.clock += uint64(word.Delta())
		if w.kind = word.Kind(); isEntry(w.kind) {
			w.enter(word.FuncID())
		} else {
			w.exit(word.FuncID())
		}
		return
	}
	switch p := (records.Packed{Lo: word, Hi: w.word()}); word.MetadataKind() {
	case records.KindNewCPUID:
		w.cpu = uint16(p.Uint64(1))
		w.setClock(p.Uint64(3))
	case records.KindTSCWrap:
		w.setClock(p.Uint64(1))
	case records.KindCallArg:
		// The plain path has taken its entry. After an exit it belongs to no call.
		if n := len(w.stack.Frames); n > 0 && w.stack.Frames[n-1].Data.flags&hasCallee == 0 && w.stack.Frames[n-1].Start == w.clock {
			w.attach(extra{kind: extraArg, value: p.Uint64(1)})
		}
	case records.KindCustomEvent, records.KindTypedEvent:
		w.event(p)
	}
}

func (w *walker) setClock(tsc uint64) {
	if tsc > w.clock || len(w.stack.Frames) == 0 {
		w.clock = tsc
	}
	w.skew = w.clock - tsc
}

func (w *walker) enter(id uint32) {
	w.stack.Enter(id, w.clock, frame{})
	for argAt(w.body, w.pos) {
		w.attach(extra{kind: extraArg, value: records.Packed{Lo: w.word(), Hi: w.word()}.Uint64(1)})
	}
	w.announce(id, len(w.stack.Frames)-1, w.clock, Running)
}

func (w *walker) event(head records.Packed) {
	size := int(uint32(head.Uint64(1)))
	e := extra{kind: extraCustom, payload: w.body[w.pos : w.pos+size]}
	w.pos += size
	if head.Lo.MetadataKind() == records.KindTypedEvent {
		e.kind, e.eventType = extraTyped, uint16(head.Hi>>8)
	}
	if e.kind == extraTyped || w.reading.eventDeltas {
		w.setClock(w.clock - w.skew + uint64(int32(head.Uint64(5))))
		e.value = w.clock
	} else if e.value = head.Uint64(5) + w.skew; w.reading.notes {
		if kind := e.payload[0]; kind != records.NoteEvent && kind != records.NoteTag {
			w.note(e.payload, e.value)
			return
		}
		e.kind = extraNote
	}
	if len(w.stack.Frames) > 0 && !w.patient {
		w.attach(e)
	}
	if w.visitor.Event != nil {
		w.visitor.Event(w.goroutine, len(w.stack.Frames), e.event())
	}
}

// announce shows an entry to the visitor.
func (w *walker) announce(id uint32, depth int, start uint64, state State) {
	if w.visitor.Enter != nil && (!w.stopped || w.patient) {
		c := &w.call
		c.Func, c.Depth, c.Start, c.CPU, c.State = id, depth, start, w.cpu, state
		w.visitor.Enter(c)
	}
}

// finish shows w.call's exit to the visitor.
func (w *walker) finish() {
	if w.call.CPU = w.cpu; (!w.stopped || w.patient) && !w.visitor.Exit(&w.call) {
		w.stopped = true
	}
}
