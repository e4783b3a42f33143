package agent

import (
	"sync"
	"unsafe"

	"go.uber.org/atomic"

	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
)

// MaxEventSize is the most bytes that an event's name and data, or a tag's key
// and value, hold together. Longer data is cut, as is a name past 255 bytes.
const MaxEventSize = logwriter.MaxEventSize

// Event records that something happened, inside the current call. It allocates
// nothing, and when nothing is recording it returns at once.
func Event(name, data string) {
	if logwriter.Active() {
		logwriter.Event(records.NoteEvent, name, data)
	}
}

// Tag labels the current call, which is the innermost that is traced, for instance
// with a request id. A W3C trace context goes under the key "traceparent".
func Tag(key, value string) {
	if logwriter.Active() {
		logwriter.Event(records.NoteTag, key, value)
	}
}

// A Span is a region that has begun.
type Span struct{ id uint32 }

// Region begins a named stretch of code, which traces show like a call:
//
//	defer agent.Region("render").End()
//
// End it in the function that began it; otherwise it shows as incomplete. Use a
// few fixed names, of up to 255 bytes, and put ids in a Tag: after 4,095 names, or
// 250 KiB of them, new ones share the name "(other regions)". Only a name's first
// use allocates, and when nothing is recording Region returns at once.
func Region(name string) Span {
	if !logwriter.Active() {
		return Span{}
	}
	return beginRegion(name)
}

// End ends the region.
func (s Span) End() {
	if s.id != 0 {
		logwriter.Record(records.Exit, s.id)
	}
}

func beginRegion(name string) Span {
	// A constant's address picks its slot, which is quicker than hashing its bytes.
	slot := &regions.recent[(uintptr(unsafe.Pointer(unsafe.StringData(name)))*0x9e3779b1>>16)%uintptr(len(regions.recent))]
	r := slot.Load()
	if r == nil || r.name != name {
		r = regions.find(name)
		slot.Store(r)
	}
	logwriter.Record(records.Entry, r.id)
	return Span{r.id}
}

// regions holds the names of regions, for the life of the process.
var regions regionTable

type regionTable struct {
	recent [1024]atomic.Pointer[region]

	mu     sync.RWMutex
	byName map[string]*region
	names  []string
	text   int
	first  uint32     // the id of names[0]
	ring   *ring.Ring // the active session's
}

type region struct {
	name string
	id   uint32
}

const otherRegions = "(other regions)"

func (t *regionTable) find(name string) *region {
	name = name[:min(len(name), records.MaxLabel)]
	t.mu.RLock()
	r := t.byName[name]
	t.mu.RUnlock()
	if r != nil {
		return r
	}
	defer logwriter.Hide()()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.names) >= ring.MaxRegions-1 || t.text+len(name)+len(otherRegions) > ring.MaxRegionText {
		if t.byName[otherRegions] == nil {
			fail("too many region names; new ones are recorded as %q", otherRegions)
		}
		name = otherRegions
	}
	if r = t.byName[name]; r == nil {
		r = &region{string([]byte(name)), t.first + uint32(len(t.names))} // a copy, so that name need not escape
		t.byName[r.name], t.names, t.text = r, append(t.names, r.name), t.text+len(name)
		if t.ring != nil {
			t.ring.AddRegion(r.name)
		}
	}
	return r
}

func (t *regionTable) count() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.names)
}

// attach copies the names into a ring, and those that follow, until it is given nil.
func (t *regionTable) attach(r *ring.Ring) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ring = r; r == nil {
		return
	}
	if t.first = r.FirstRegion(); t.byName == nil {
		t.byName = map[string]*region{}
	}
	for _, name := range t.names {
		r.AddRegion(name)
	}
}
