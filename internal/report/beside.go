package report

import (
	"maps"
	"slices"

	"github.com/contrail/contrail/trace"
)

// NewAccountBeside is like NewAccount, and in the same walk shows the calls to a
// visitor for each core. Its Exit must not be nil.
func NewAccountBeside(t *trace.Trace, f trace.Filter, newVisitor func() trace.Visitor) *Account {
	pools, calls := gather(t, f, func(l *ledger) trace.Visitor {
		v := newVisitor()
		exit := v.Exit
		v.Exit = func(c *trace.Call) bool {
			l.add(uint64(c.Func), c)
			return exit(c)
		}
		return v
	})
	a, stats, muted := &Account{Calls: calls, trace: t}, allStats(pools), Muted(t, f)
	for _, id := range slices.Sorted(maps.Keys(stats)) {
		a.Rows = append(a.Rows, AccountRow{t.Function(uint32(id)), *stats[id], muted[uint32(id)]})
	}
	return a
}
