package trace

import (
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
	return collect(c, func(e *extra) bool { return e.kind == extraArg }, func(e *extra) uint64 { return e.value })
}

// Events returns the events that the call itself wrote, without its tags.
func (c *Call) Events() []Event {
	return collect(c, func(e *extra) bool { return e.kind != extraArg && !e.isTag() }, (*extra).event)
}

// Tags returns the call's tags in the order they were set.
func (c *Call) Tags() []Tag {
	return collect(c, (*extra).isTag, func(e *extra) Tag {
		event := e.event()
		return Tag{Key: event.Name, Value: event.Data}
	})
}
