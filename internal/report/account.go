package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/contrail/contrail/trace"
)

// An Account holds the latencies of each function.
type Account struct {
	Rows  []AccountRow // by function id until sorted
	Calls Coverage

	trace *trace.Trace
}

// AccountRow is one function of an Account.
type AccountRow struct {
	trace.Function
	Stats
	Muted bool // its counts are partial
}

// NewAccount accounts for the calls that f keeps. With recursiveOnly it takes
// only those that end after their function has become nested in itself.
func NewAccount(t *trace.Trace, f trace.Filter, recursiveOnly bool) *Account {
	if recursiveOnly {
		return newAccount(t, f, recursiveCalls)
	}
	return newAccount(t, f, func(l *ledger) trace.Visitor {
		return trace.Visitor{Exit: func(c *trace.Call) bool {
			l.add(uint64(c.Func), c)
			return true
		}}
	})
}

// NewAccountBeside is like NewAccount, and in the same walk shows the calls to a
// visitor for each core. Its Exit must not be nil.
func NewAccountBeside(t *trace.Trace, f trace.Filter, newVisitor func() trace.Visitor) *Account {
	return newAccount(t, f, func(l *ledger) trace.Visitor {
		v := newVisitor()
		exit := v.Exit
		v.Exit = func(c *trace.Call) bool {
			l.add(uint64(c.Func), c)
			return exit(c)
		}
		return v
	})
}

func newAccount(t *trace.Trace, f trace.Filter, visitor func(*ledger) trace.Visitor) *Account {
	pools, calls := gather(t, f, visitor)
	a, stats, muted := &Account{Calls: calls, trace: t}, allStats(pools), Muted(t, f)
	for _, id := range slices.Sorted(maps.Keys(stats)) {
		a.Rows = append(a.Rows, AccountRow{t.Function(uint32(id)), *stats[id], muted[uint32(id)]})
	}
	return a
}

func recursiveCalls(l *ledger) trace.Visitor {
	// A filter hides some exits, so all is worked out from entries. A frame is
	// known to have ended once another is entered at its depth.
	type nest struct {
		open      int
		recursive bool // since open was last 0
	}
	var functions Numbering
	var nests []nest
	var open []int // by depth, the numbers of functions
	return trace.Visitor{
		Enter: func(c *trace.Call) {
			for _, i := range open[c.Depth:] {
				nests[i].open--
			}
			i := functions.Number(uint64(c.Func))
			if i == len(nests) {
				nests = append(nests, nest{})
			}
			nests[i] = nest{nests[i].open + 1, nests[i].open > 0}
			open = append(open[:c.Depth], i)
		},
		Exit: func(c *trace.Call) bool {
			if nests[open[c.Depth]].recursive {
				l.add(uint64(c.Func), c)
			}
			return true
		},
	}
}

// SortKeys lists what an Account can be sorted by.
var SortKeys = slices.Concat([]string{"funcid"}, Statistics, []string{"func"})

// Sort orders the rows by one of SortKeys. Ties go by function id.
func (a *Account) Sort(key string, descending bool) {
	slices.SortFunc(a.Rows, func(x, y AccountRow) int {
		byID := cmp.Compare(x.ID, y.ID)
		order := cmp.Compare(x.Get(key), y.Get(key))
		switch key {
		case "funcid":
			order = byID
		case "func":
			order = cmp.Compare(x.Name, y.Name)
		}
		if descending {
			order = -order
		}
		return cmp.Or(order, byID)
	})
}
