package governor

import (
	"time"

	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/pairing"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/tsc"
)

// sampleSize is the most bytes of history that one sample reads: 130,000 calls,
// in under a millisecond.
const sampleSize = 2 << 20

// Sample returns who made the calls of the last span of time. Erased has, by id,
// the calls of that time that the threshold erased.
func (g *Governor) Sample(r *ring.Ring, span time.Duration, erased []uint64) ([]Stat, error) {
	reader := history.Reader{Ring: r}
	defer reader.Close()
	now := r.Clock().Now()
	from := now - min(now, tsc.Ticks(span, r.Frequency()))
	w, err := reader.Next(history.Request{From: from, Limit: sampleSize})
	if err != nil {
		return nil, err
	}
	type tally struct {
		calls, ticks, told, longest uint64
		main                        bool
	}
	index, tallies := make([]int32, len(w.Seen)), []tally{{}}
	for id, seen := range w.Seen {
		if seen || id < len(erased) && erased[id] != 0 {
			index[id], tallies = int32(len(tallies)), append(tallies, tally{main: id != 0 && uint32(id) < r.FirstRegion() && g.function(uint32(id)).main})
		}
	}
	// A frame's data is the length of its longest callee.
	count := func(_ uint64, f, caller *pairing.Frame[uint64], end uint64) {
		t, ticks := &tallies[index[f.ID]], end-f.Start
		t.calls, t.ticks, t.told, t.longest = t.calls+1, t.ticks+ticks, t.told+ticks, max(t.longest, ticks)
		if caller != nil {
			caller.Data = max(caller.Data, ticks)
		}
		if handler := t.main && (caller == nil || !tallies[index[caller.ID]].main); handler {
			t.told += 100 * ticks
		} else {
			t.told -= min(f.Data, ticks) * 19 / 20
		}
	}
	open := history.Open[uint64]{}
	history.Calls(w, open, w.Seen, count)
	for _, frames := range open {
		for i := range frames {
			count(0, &frames[i], nil, max(w.End, frames[i].Start))
		}
	}
	// The window may be shorter than the span; the erased calls are not.
	covered := float64(w.End-w.Start) / float64(max(w.End-min(from, w.Start), 1))
	var stats []Stat
	for id, i := range index {
		t := tallies[i]
		if id < len(erased) {
			t.calls += uint64(float64(erased[id]) * covered)
		}
		if i != 0 && t.calls != 0 {
			stats = append(stats, Stat{
				ID: uint32(id), Calls: t.calls, Rate: float64(t.calls) * float64(r.Frequency()) / float64(max(w.End-w.Start, 1)),
				Fixed: uint32(id) >= r.FirstRegion(),
				Time:  tsc.Duration(t.ticks, r.Frequency()), Told: tsc.Duration(t.told, r.Frequency()), Longest: tsc.Duration(t.longest, r.Frequency()),
			})
		}
	}
	return stats, nil
}
