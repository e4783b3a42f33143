package ring

import (
	"strings"

	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
)

// Limits on the regions of one process.
const (
	MaxRegions = 4096
	regionText = 256 << 10
	// MaxRegionText is the most bytes that their names take together.
	MaxRegionText = regionText - MaxRegions
)

// nameEntry holds offsets of zero-terminated strings in the text section.
type nameEntry struct{ name, file, line uint32 }

// Names collects the names of a program's functions for a new ring.
type Names struct {
	entries []nameEntry
	text    []byte
	files   map[string]uint32
}

// NewNames returns room for ids from 1 to count-1.
func NewNames(count int) *Names {
	const typicalName = 64
	return &Names{make([]nameEntry, 1, count), make([]byte, 1, count*typicalName), map[string]uint32{}}
}

// Add names the next id.
func (n *Names) Add(name, file string, line uint32) {
	at, known := n.files[file]
	if !known {
		at = n.intern(file)
		n.files[file] = at
	}
	n.entries = append(n.entries, nameEntry{n.intern(name), at, line})
}

func (n *Names) intern(s string) uint32 {
	at := len(n.text)
	n.text = append(append(n.text, s...), 0)
	return uint32(at)
}

// AddRegion names the next id after the functions. The caller keeps within the limits.
func (r *Ring) AddRegion(name string) {
	raw.View[nameEntry](r.sections[nameSection])[r.h.ids].name = uint32(r.h.textUsed)
	r.h.textUsed += uint64(copy(r.sections[textSection][r.h.textUsed:], strings.ReplaceAll(name, "\x00", " ")) + 1)
	raw.Store(&r.h.ids, r.h.ids+1)
}

// IDs returns one more than the highest id that the ring has room for.
func (r *Ring) IDs() int {
	return min(len(r.States()), len(raw.View[nameEntry](r.sections[nameSection])))
}

// FirstRegion returns the id from which on ids are regions.
func (r *Ring) FirstRegion() uint32 { return uint32(r.h.firstRegion) }

// Name returns the name of an id below IDs. Its ID field is left 0.
func (r *Ring) Name(id uint32) records.FunctionName {
	e, text := raw.View[nameEntry](r.sections[nameSection])[id], r.sections[textSection]
	return records.FunctionName{Name: cString(text, e.name), File: cString(text, e.file), Line: e.line, Region: id >= r.FirstRegion()}
}

// State says whether a function is patched.
type State byte

// The states of a function.
const (
	Unpatched State = iota // by the filters or the API
	Patched
	Muted // by the governor
)

// States returns each id's state. The ring's owner keeps it current.
func (r *Ring) States() []State { return raw.View[State](r.sections[stateSection]) }
