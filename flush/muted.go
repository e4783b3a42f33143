package flush

import (
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/records"
)

// maxSpans bounds the spans of one function. Past it, the last one grows.
const maxSpans = 16

// mutedSpans returns when functions were unpatched within the window, in the
// ring's ids and ticks, given their states near its end. It leaves out those that
// a filter excludes and that have no record, which may be most of the program.
func mutedSpans(w *history.Window, states []ring.State) []records.MutedSpan {
	type track struct {
		spans   []records.MutedSpan
		changed bool
		off     bool
	}
	tracks := map[uint32]*track{}
	for _, c := range w.Changes {
		for i := 0; i+1 < len(c.Ranges); i += 2 {
			for id := max(c.Ranges[i], 1); id < min(c.Ranges[i+1], uint32(len(states))); id++ {
				if !w.Seen[id] && c.State != ring.Muted && c.Was != ring.Muted {
					continue
				}
				t := tracks[id]
				if t == nil {
					t = new(track)
					tracks[id] = t
				}
				off := c.State != ring.Patched
				switch from := max(c.From, w.Start); {
				case !off && !t.changed:
					t.spans = append(t.spans, records.MutedSpan{ID: id, From: w.Start, Budget: c.Was == ring.Muted})
				case off && !t.off && len(t.spans) < maxSpans:
					if !t.changed && c.Was != ring.Patched {
						from = w.Start
					}
					t.spans = append(t.spans, records.MutedSpan{ID: id, From: from, Budget: c.State == ring.Muted})
				}
				if last := &t.spans[len(t.spans)-1]; off {
					last.To = w.End
				} else if t.off || !t.changed {
					last.To = c.To
				}
				t.changed, t.off = true, off
			}
		}
	}
	var all []records.MutedSpan
	for id, state := range states {
		if t := tracks[uint32(id)]; t != nil {
			all = append(all, t.spans...)
		} else if state == ring.Muted {
			all = append(all, records.MutedSpan{ID: uint32(id), From: w.Start, To: w.End, Budget: true})
		}
	}
	return all
}
