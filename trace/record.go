package trace

import "github.com/contrail/contrail/records"

// RecordKind says what a [Record] marks.
type RecordKind uint8

// The kinds of record. Those up to TypedEvent are llvm-xray's, and the first
// four have the values of [records.FunctionKind].
const (
	Enter RecordKind = iota
	Exit
	TailExit
	EnterArg
	CustomEvent
	TypedEvent
	// LoneEnter and LoneExit are the known ends of calls that Contrail's recorder
	// could not pair. In a damaged FDR log every exit without an entry is a LoneExit,
	// lest it be paired with an entry before the damage. They take no part in nesting.
	LoneEnter
	LoneExit
	// Abandon ends a call for which the log has no exit.
	Abandon
)

var recordKindNames = [...]string{
	"function-enter", "function-exit", "function-tail-exit", "function-enter-arg", "custom-event", "typed-event",
	"lone-enter", "lone-exit", "abandon",
}

// String returns the kind's name in a YAML trace.
func (k RecordKind) String() string { return recordKindNames[k] }

// A Record is an entry, an exit or an event, with its context spelled out.
//
// Each Enter and EnterArg is matched by an Exit, TailExit or Abandon. An exit
// whose State is NoEntry matches nothing.
type Record struct {
	Kind  RecordKind
	State State // of the call that the record ends
	CPU   uint16
	Func  uint32
	// Time is as recorded, so it goes back where the clock did.
	Time      uint64
	Goroutine *Goroutine
	// Detail is nil but for events and for entries with arguments.
	Detail *Detail
}

// Detail is the rare part of a [Record].
type Detail struct {
	Args  []uint64
	Event Event
}

// A cursor reads a goroutine's records a few at a time, by stopping and
// restarting a walk.
type cursor struct {
	walker *walker
	sieve  *sieve
	path   path
	// held are the entries of open calls from before the filter's From. They come
	// out once something shows that the calls ran on past it.
	held []heldEntry
	lone bool // the call just entered takes no part in nesting

	buffer []Record
	next   int
	ahead  int // how many records to read at a time
}

type heldEntry struct {
	Record
	depth int
}

func newCursor(s *sieve) *cursor {
	c := &cursor{sieve: s}
	c.walker = newWalker(Visitor{Enter: c.enter, Exit: c.exit, Event: c.event})
	c.walker.patient = true
	return c
}

func (c *cursor) begin(g *Goroutine, ahead int) {
	c.walker.begin(g)
	c.held, c.buffer, c.next, c.ahead = c.held[:0], c.buffer[:0], 0, ahead
}

// fill reports whether there is a record at c.next, and reads on if need be.
func (c *cursor) fill() bool {
	if c.next < len(c.buffer) {
		return true
	}
	c.buffer, c.next, c.walker.stopped = c.buffer[:0], 0, false
	c.walker.run()
	if c.walker.done {
		c.walker.settle()
	}
	return len(c.buffer) > 0
}

func (c *cursor) emit(kind RecordKind, state State, id uint32, at uint64, detail *Detail) {
	if len(c.held) > 0 {
		for _, h := range c.held {
			c.buffer = append(c.buffer, h.Record)
		}
		c.held = c.held[:0]
	}
	w := c.walker
	c.buffer = append(c.buffer, Record{kind, state, w.cpu, id, at - min(at, w.skew), w.goroutine, detail})
}

func (c *cursor) enter(call *Call) {
	s, w := c.sieve, c.walker
	named := c.path.enter(s, call)
	if c.lone = call.State == NoEntry || call.State == NoExit; c.lone || !named || call.Start > s.To {
		return
	}
	kind, detail := Enter, (*Detail)(nil)
	if call.State == Running { // as it is off the plain path
		if args := call.Args(); args != nil {
			kind, detail = EnterArg, &Detail{Args: args}
		} else if w.kind == records.EntryArg {
			kind = EnterArg
		}
	}
	if call.Start >= s.From {
		c.emit(kind, Running, call.Func, call.Start, detail)
		return
	}
	r := Record{kind, Running, w.cpu, call.Func, call.Start - min(call.Start, w.skew), w.goroutine, detail}
	c.held = append(c.held, heldEntry{r, call.Depth})
}

func (c *cursor) exit(call *Call) bool {
	w, lone := c.walker, c.lone
	if c.lone = false; !c.path.keepsCall(c.sieve, call) {
		if n := len(c.held); n > 0 && c.held[n-1].depth == call.Depth {
			c.held = c.held[:n-1]
		}
		return true
	}
	kind := Exit
	switch state := call.State; {
	case state == Returned:
	case lone && (w.reading.notes || w.reading.damaged):
		if kind = LoneEnter; state == NoEntry {
			kind = LoneExit
		}
	case lone:
		kind = RecordKind(w.kind)
	case state == Running || state == NoExit || state == TailCalled && w.irregular:
		kind = Abandon
	case state == Unwound || state == TailCalled:
		kind = TailExit
	}
	c.emit(kind, call.State, call.Func, call.End, nil)
	return len(c.buffer) < c.ahead
}

func (c *cursor) event(_ *Goroutine, depth int, e Event) {
	if !c.path.keepsEvent(c.sieve, depth, e.Time) {
		return
	}
	kind := CustomEvent
	if e.Kind == EventTyped {
		kind = TypedEvent
	}
	c.emit(kind, Running, 0, e.Time, &Detail{Event: e})
	c.walker.stopped = len(c.buffer) >= c.ahead
}
