package trace

import (
	"slices"

	"github.com/contrail/contrail/records"
)

// An extra is an argument or event of an open call, not yet decoded. Those of all
// open calls form one list, the latest first, so a checkpoint keeps them without a copy.
type extra struct {
	earlier   *extra
	depth     int
	kind      extraKind
	shared    bool // with a checkpoint, as are all earlier ones: it must not change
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

// collect decodes, in the order they were written, those of a call's extras that are wanted.
func collect[T any](c *Call, wanted func(*extra) bool, decode func(*extra) T) []T {
	var list []T
	for e := c.walker.extras; e != nil && e.depth >= c.Depth; e = e.earlier {
		if wanted(e) {
			list = append(list, decode(e))
		}
	}
	slices.Reverse(list)
	return list
}

// attach gives e to the innermost open call.
func (w *walker) attach(e extra) {
	e.earlier, e.depth = w.extras, len(w.stack.Frames)-1
	w.stack.Frames[e.depth].Data.flags |= hasExtras
	if w.extras = w.spare; w.spare != nil {
		w.spare = w.spare.earlier
	} else {
		w.extras = new(extra)
	}
	*w.extras = e
}

// dropExtras forgets the extras of the calls from a depth up.
func (w *walker) dropExtras(depth int) {
	for e := w.extras; e != nil && e.depth >= depth; e = w.extras {
		if w.extras = e.earlier; !e.shared {
			e.earlier, w.spare = w.spare, e
		}
	}
}

// shareExtras returns the extras of the calls below a depth, which are then left as they are.
func (w *walker) shareExtras(depth int) *extra {
	latest := w.extras
	for latest != nil && latest.depth >= depth {
		latest = latest.earlier
	}
	for e := latest; e != nil && !e.shared; e = e.earlier {
		e.shared = true
	}
	return latest
}
