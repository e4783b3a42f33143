package report

import "github.com/contrail/contrail/trace"

// cacheLine pads the data of one core, so that it shares no line with another's.
type cacheLine [128]byte

// A ledger is one core's latencies, by a key of the report's choosing.
type ledger struct {
	_       cacheLine
	keys    Numbering
	entries []*latencies
	calls   Coverage
	_       cacheLine
}

func (l *ledger) add(key uint64, c *trace.Call) {
	i := l.keys.Number(key)
	if i == len(l.entries) {
		l.entries = append(l.entries, new(latencies))
	}
	if l.calls[c.State]++; c.State.Complete() {
		l.entries[i].add(c.Ticks(), c.Self)
	} else {
		l.entries[i].Incomplete++
	}
}

// gather walks a trace with a ledger for each core, and pools them by key.
func gather(t *trace.Trace, f trace.Filter, visitor func(*ledger) trace.Visitor) (map[uint64]pool, Coverage) {
	var ledgers []*ledger
	t.Walk(f, func() trace.Visitor {
		ledgers = append(ledgers, new(ledger))
		return visitor(ledgers[len(ledgers)-1])
	})
	pools := make(map[uint64]pool)
	var calls Coverage
	for _, l := range ledgers {
		calls.Add(&l.calls)
		for i, key := range l.keys.Keys {
			pools[key] = append(pools[key], l.entries[i])
		}
	}
	return pools, calls
}
