// Package trigger follows a ring as it fills, and finds the calls that take too long.
package trigger

import (
	"time"

	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/pairing"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

// Patience is how long a call that has passed its limit gets to end before it is reported as open.
const Patience = 500 * time.Millisecond

// A Watcher is not safe for concurrent use.
type Watcher struct {
	reader history.Reader
	open   history.Open[reported]
	want   []bool
	rules  map[uint32]*rule
}

type reported bool

type rule struct {
	limit     time.Duration // 0 if none
	observers []func(time.Duration)
}

// New returns a watcher that watches nothing yet.
func New(r *ring.Ring) *Watcher {
	return &Watcher{reader: history.Reader{Ring: r}, open: history.Open[reported]{}, want: make([]bool, r.IDs()), rules: map[uint32]*rule{}}
}

// Close frees the watcher's working memory.
func (w *Watcher) Close() { w.reader.Close() }

func (w *Watcher) rule(id uint32) *rule {
	if !w.want[id] {
		w.want[id], w.rules[id] = true, new(rule)
	}
	return w.rules[id]
}

// Limit sets the longest that a call of a function or region may take. The lowest limit holds.
func (w *Watcher) Limit(id uint32, limit time.Duration) {
	if r := w.rule(id); r.limit == 0 || limit < r.limit {
		r.limit = limit
	}
}

// Observe passes the length of each complete call of a function or region to observe.
func (w *Watcher) Observe(id uint32, observe func(time.Duration)) {
	r := w.rule(id)
	r.observers = append(r.observers, observe)
}

// Watched tells for each id whether it has a limit or an observer. It follows later changes.
func (w *Watcher) Watched() []bool { return w.want }

// Idle reports whether nothing has a limit or an observer.
func (w *Watcher) Idle() bool { return len(w.rules) == 0 }

// Scan reads what has been recorded since the last time. Of the calls that have
// passed their limits it returns the longest, with ticks as the ring has them, or
// a zero value. It never returns a call twice.
func (w *Watcher) Scan(ended bool) (worst records.Trigger, err error) {
	window, err := w.reader.Next(history.Request{More: true, Ended: ended})
	if err != nil {
		return worst, err
	}
	r := w.reader.Ring
	var longest time.Duration
	report := func(goroutine uint64, f *pairing.Frame[reported], end uint64, took time.Duration) {
		if f.Data = true; took > longest {
			longest = took
			worst = records.Trigger{Function: r.Name(f.ID).Name, Goroutine: goroutine, Start: f.Start, End: end, Limit: w.rules[f.ID].limit}
		}
	}
	history.Calls(window, w.open, w.want, func(goroutine uint64, f, _ *pairing.Frame[reported], end uint64) {
		rule, took := w.rules[f.ID], tsc.Duration(end-f.Start, r.Frequency())
		for _, observe := range rule.observers {
			observe(took)
		}
		if rule.limit != 0 && took > rule.limit && !f.Data {
			report(goroutine, f, end, took)
		}
	})
	for goroutine, frames := range w.open {
		for i := range frames {
			f := &frames[i]
			limit, took := w.rules[f.ID].limit, tsc.Duration(window.End-min(f.Start, window.End), r.Frequency())
			if limit != 0 && took > limit+Patience && !f.Data {
				report(goroutine, f, 0, took)
			}
		}
	}
	return worst, nil
}
