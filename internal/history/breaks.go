package history

import (
	"encoding/binary"
	"sort"

	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
)

// A Change is a span in which some functions were patched or unpatched or, if it
// has no Ranges, in which records of any function were lost. An entry before it
// and an exit after it may belong to two different calls.
type Change struct {
	records.Span
	Was, State ring.State // of the functions, before and after
	Ranges     []uint32   // rising pairs of a first id and the id after the last
}

func (c *Change) concerns(id uint32) bool {
	return c.Ranges == nil || sort.Search(len(c.Ranges), func(i int) bool { return c.Ranges[i] > id })%2 == 1
}

// Breaks holds a window's changes.
type Breaks struct {
	Changes []Change // by From

	reach []uint64     // reach[i] is the latest To in Changes[:i+1]
	calm  records.Span // the stretch without changes that was last asked about
}

func (b *Breaks) add(c Change) { b.Changes = append(b.Changes, c) }

// Calm reports, quickly, that no change touches a stretch of time. False proves nothing.
func (b *Breaks) Calm(from, to uint64) bool { return b.calm.From <= from && to <= b.calm.To }

// Broken reports whether a change that concerns a function touches a stretch of time.
func (b *Breaks) Broken(id uint32, from, to uint64) bool {
	if b.Calm(from, to) {
		return false
	}
	first := sort.Search(len(b.reach), func(i int) bool { return b.reach[i] >= from })
	if first == len(b.reach) || b.Changes[first].From > to {
		b.calm = records.Span{To: ^uint64(0)}
		if first > 0 {
			b.calm.From = b.reach[first-1] + 1
		}
		if first < len(b.reach) {
			b.calm.To = b.Changes[first].From - 1
		}
		return false
	}
	for i := first; i < len(b.Changes) && b.Changes[i].From <= to; i++ {
		if c := &b.Changes[i]; c.To >= from && c.concerns(id) {
			return true
		}
	}
	return false
}

// A change of patches travels in the buffers, as a notice before it and the same
// notice after it. A notice is: noticeKind, an empty label, the phase, the old
// and new states, and the ranges as varints, each counted from the one before.
type notice struct {
	at      uint64
	payload string
}

const (
	noticeKind = 'P'
	noticeSize = 128 // bytes of ranges, so that a notice fits the smallest buffer

	beginning = 0
	ended     = 1
)

// Announce tells readers of the ring that the functions with the given ids, in
// rising order, are about to go from one state to another. Call done once they have.
func Announce(ids []uint32, was, state ring.State) (done func()) {
	var bodies []string
	var body []byte
	var last uint32
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] == ids[0]+uint32(n) {
			n++
		}
		body = binary.AppendUvarint(binary.AppendUvarint(body, uint64(ids[0]-last)), uint64(n))
		if last, ids = ids[0]+uint32(n), ids[n:]; len(body) >= noticeSize || len(ids) == 0 {
			bodies, body, last = append(bodies, string(body)), body[:0], 0
		}
	}
	write := func(phase byte) {
		for _, body := range bodies {
			logwriter.Control(noticeKind, string([]byte{phase, byte(was), byte(state)})+body)
		}
	}
	write(beginning)
	return func() { write(ended) }
}

// finish turns notices into changes. One whose other half is outside the window
// reaches to the window's edge.
func (b *Breaks) finish(notices []notice, window records.Span) {
	sort.SliceStable(notices, func(i, j int) bool { return notices[i].at < notices[j].at })
	pending := map[string]int{}
	for _, n := range notices {
		if len(n.payload) < 7 || n.payload[0] != noticeKind {
			continue
		}
		body := n.payload[3:]
		if i, ok := pending[body]; ok && n.payload[2] == ended {
			b.Changes[i].To = n.at
			delete(pending, body)
			continue
		}
		c := Change{Span: window, Was: ring.State(body[0]), State: ring.State(body[1])}
		if n.payload[2] == ended {
			c.To = n.at
		} else {
			c.From, pending[body] = n.at, len(b.Changes)
		}
		for rest, last := []byte(body[2:]), uint32(0); ; {
			step, size := binary.Uvarint(rest)
			if size <= 0 {
				break
			}
			last, rest = last+uint32(step), rest[size:]
			c.Ranges = append(c.Ranges, last)
		}
		b.add(c)
	}
	sort.SliceStable(b.Changes, func(i, j int) bool { return b.Changes[i].From < b.Changes[j].From })
	var reach uint64
	for _, c := range b.Changes {
		reach = max(reach, c.To)
		b.reach = append(b.reach, reach)
	}
}
