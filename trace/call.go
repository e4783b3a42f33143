package trace

import (
	"iter"
	"slices"
	"time"

	"github.com/contrail/contrail/records"
)

// State says how a call ended, and how much of it the trace holds.
type State uint8

// The states of a call. Only the first three have a length that may go into a
// latency figure.
const (
	Returned   State = iota
	Unwound          // ended by a panic or runtime.Goexit
	TailCalled       // left by a tail call, in a C++ trace

	Running // still running when the trace ends, which is its End
	NoExit  // its exit is lost; End is when it was last known to run or first known to be over
	NoEntry // its entry is lost; Start is its End
	Partial // it ended, but some of it lies in a part of the stream that was not read
)

// Complete reports whether the trace holds all of a call in this state.
func (s State) Complete() bool { return s < Running }

func (s State) String() string {
	return [...]string{"returned", "unwound", "tail call", "open", "exit lost", "entry lost", "partial"}[s]
}

// A Call is one call of a function. A walk hands out the same Call again and
// again, so copy what you keep. The fields can be copied as a whole; the methods
// work only until the walk goes on.
type Call struct {
	Func  uint32
	State State
	// Leaf is set if it called nothing that was traced.
	Leaf bool
	// CPU is where the goroutine was at this entry or exit. For Go, that is the P.
	CPU uint16
	// Depth counts the open calls around it.
	Depth      int
	Start, End uint64
	// Self is the ticks of a complete call that no complete callee took.
	Self      uint64
	Goroutine *Goroutine

	walker *walker
}

// An Event is something that the program wrote into the trace.
type Event struct {
	Time uint64
	Kind EventKind
	Type uint16 // of a typed event
	// Name is an event's name or a tag's key. XRay's events have none.
	Name, Data string
}

// EventKind tells events from tags.
type EventKind uint8

// The kinds of event.
const (
	EventCustom EventKind = iota
	EventTyped
	EventTag
)

// A Tag labels a call, for instance with a request id.
type Tag = records.Tag

// Ticks returns the call's length.
func (c *Call) Ticks() uint64 { return c.End - c.Start }

// Duration returns the call's length as a time.
func (c *Call) Duration() time.Duration { return c.Goroutine.trace.Duration(c.Ticks()) }

// Function returns the name and position of the function called.
func (c *Call) Function() Function { return c.Goroutine.trace.Function(c.Func) }

// Caller returns the function and the start of the open call at a depth below c.Depth.
func (c *Call) Caller(depth int) (id uint32, start uint64) {
	f := &c.walker.stack.Frames[depth]
	return f.ID, f.Start
}

// Args returns the arguments that were recorded.
func (c *Call) Args() []uint64 {
	var args []uint64
	for _, e := range c.extras() {
		if e.kind == extraArg {
			args = append(args, e.value)
		}
	}
	return args
}

// Events returns the events that the call itself wrote, without its tags.
func (c *Call) Events() []Event {
	var events []Event
	for _, e := range c.extras() {
		if e.kind != extraArg && !e.isTag() {
			events = append(events, e.event())
		}
	}
	return events
}

// Tags returns the call's tags in the order they were set.
func (c *Call) Tags() []Tag {
	var tags []Tag
	for _, e := range c.extras() {
		if e.isTag() {
			event := e.event()
			tags = append(tags, Tag{Key: event.Name, Value: event.Data})
		}
	}
	return tags
}

func (c *Call) extras() []extra { return c.walker.extras[c.walker.firstExtra(c.Depth):] }

// An extra is an argument or event of an open call, not yet decoded.
type extra struct {
	depth     int
	kind      extraKind
	eventType uint16
	value     uint64 // the argument, or the event's time
	payload   []byte
}

type extraKind uint8

const (
	extraArg extraKind = iota
	extraCustom
	extraTyped
	extraNote
)

func (e *extra) isTag() bool { return e.kind == extraNote && e.payload[0] == records.NoteTag }

func (e *extra) event() Event {
	switch e.kind {
	case extraTyped:
		return Event{Time: e.value, Kind: EventTyped, Type: e.eventType, Data: string(e.payload)}
	case extraNote:
		switch n, _ := records.ParseNote(e.payload); n := n.(type) { // the indexer has checked it
		case *records.Event:
			return Event{Time: e.value, Name: n.Name, Data: n.Data}
		case *records.Tag:
			return Event{Time: e.value, Kind: EventTag, Name: n.Key, Data: n.Value}
		}
	}
	return Event{Time: e.value, Data: string(e.payload)}
}

// A Visitor is told of a goroutine's calls in order of time. Any of its
// functions may be nil.
//
// Enter and Exit nest properly whatever the log holds. A lone entry or exit that
// takes no part in nesting gets an Enter and then at once an Exit. To keep data
// for each open call, use a slice indexed by Call.Depth.
type Visitor struct {
	// Enter sees a call's Func, Depth, Start, CPU and Args.
	Enter func(*Call)
	// Exit sees all of a call, after its callees. If it returns false, the walk of
	// this goroutine stops.
	Exit func(*Call) bool
	// Event sees each event and tag, also those outside any call. Depth counts the open calls.
	Event func(g *Goroutine, depth int, e Event)
}

// Calls yields the goroutine's calls as they end, so each after its callees.
// Those still open come last.
func (g *Goroutine) Calls() iter.Seq[*Call] {
	return func(yield func(*Call) bool) { g.Walk(Visitor{Exit: yield}) }
}

// Walk shows the goroutine's calls to v.
func (g *Goroutine) Walk(v Visitor) {
	w := newWalker(v)
	w.begin(g)
	w.run()
	w.settle()
}

// A Checkpoint is a place in a goroutine's history from which it can be walked
// again, so that a late stretch can be read without all that came before.
type Checkpoint struct {
	// Time is the end of the call at which it was taken.
	Time  uint64
	saved walker
}

// Checkpoint returns the place just after this call's exit. Call it from
// Visitor.Exit. It costs memory in proportion to c.Depth and to the callers'
// events. It returns nil at the few calls that do not end with a plain exit
// record; try again at the next.
func (c *Call) Checkpoint() *Checkpoint {
	w := c.walker
	if w.irregular {
		return nil
	}
	cp := &Checkpoint{Time: c.End}
	cp.saved.copyFrom(w)
	cp.saved.extras = cp.saved.extras[:w.firstExtra(c.Depth)]
	return cp
}

// Walk shows v the rest of the goroutine. The calls that are open at the
// checkpoint get their Enter first, outermost first, without their Args.
func (cp *Checkpoint) Walk(v Visitor) {
	w := newWalker(v)
	w.copyFrom(&cp.saved)
	g := w.goroutine
	w.call.Goroutine, w.reading = g, g.trace.sources[g.Blocks[w.block].File]
	extras := w.extras
	w.extras = nil
	for depth, f := range w.stack.Frames {
		w.announce(f.ID, depth, f.Start, Running)
	}
	w.extras = extras
	w.run()
	w.settle()
}

func (w *walker) copyFrom(from *walker) {
	w.place = from.place
	w.stack.Frames = slices.Clone(from.stack.Frames)
	w.extras, w.resumed = slices.Clone(from.extras), slices.Clone(from.resumed)
}
