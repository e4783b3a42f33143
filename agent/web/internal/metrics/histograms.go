package metrics

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/contrail/contrail/internal/bridge"
)

// maxHistograms bounds the series that a wide pattern can make, and the functions
// that it can exempt from the budget.
const maxHistograms = 64

// defaultBounds reach from a quick function to a request that has timed out.
var defaultBounds = []time.Duration{
	1e3, 1e4, 25e3, 5e4, 1e5, 25e4, 5e5, 1e6, 25e5, 5e6, 1e7, 25e6, 5e7, 1e8, 25e7, 5e8, 1e9, 25e8, 5e9, 1e10,
}

// Histograms counts calls by their length, for each function that matches a pattern.
type Histograms struct {
	Bounds []time.Duration // rising; each bucket includes its bound

	mu      sync.Mutex
	byName  map[string]*Histogram
	omitted map[string]bool
}

// A Histogram is one function's.
type Histogram struct {
	Function string
	// Counts has one count for each bound, and one for longer calls. In what Read
	// returns, each includes those before it.
	Counts  []uint64
	Seconds float64
}

// NewHistograms starts counting, in this recording and all later ones. Bounds may
// be in any order, or empty for the default ones.
func NewHistograms(patterns []string, bounds []time.Duration) *Histograms {
	if len(bounds) == 0 {
		bounds = defaultBounds
	}
	h := &Histograms{Bounds: slices.Compact(slices.Sorted(slices.Values(bounds))), byName: map[string]*Histogram{}, omitted: map[string]bool{}}
	if len(patterns) > 0 {
		bridge.Observe(patterns, h.observer)
	}
	return h
}

// observer returns what counts a function's calls, or nil if there is no room for it.
func (h *Histograms) observer(name string) func(time.Duration) {
	name = strings.Clone(strings.ToValidUTF8(name, "\uFFFD")) // it must outlive the ring
	h.mu.Lock()
	defer h.mu.Unlock()
	one := h.byName[name]
	if one == nil {
		if len(h.byName) == maxHistograms {
			h.omitted[name] = true
			return nil
		}
		one = &Histogram{Function: name, Counts: make([]uint64, len(h.Bounds)+1)}
		h.byName[name] = one
	}
	return func(took time.Duration) {
		bucket, _ := slices.BinarySearch(h.Bounds, took)
		h.mu.Lock()
		one.Counts[bucket]++
		one.Seconds += took.Seconds()
		h.mu.Unlock()
	}
}

// Read returns the histograms by name, and the number of functions that have none.
func (h *Histograms) Read() (list []Histogram, omitted int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(h.byName)) {
		one := *h.byName[name]
		one.Counts = slices.Clone(one.Counts)
		for i := range h.Bounds {
			one.Counts[i+1] += one.Counts[i]
		}
		list = append(list, one)
	}
	return list, len(h.omitted)
}

// Calls returns the number of calls in a histogram that Read returned.
func (h Histogram) Calls() uint64 { return h.Counts[len(h.Counts)-1] }
