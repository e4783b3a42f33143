package convert

import "github.com/contrail/contrail/trace"

// lostExits is the entries whose exits are lost to damage or to a missing part. A log
// cannot say so, and would pass each off as a call that is still running.
type lostExits map[entry]bool

type entry struct {
	goroutine *trace.Goroutine
	function  uint32
	time      uint64
}

// findLostExits reads ahead through a trace that has holes.
func (j *Job) findLostExits() lostExits {
	if lacks := &j.Trace.Lacks; lacks.Damaged == 0 && lacks.MissingParts == 0 {
		return nil
	}
	lost, stacks := lostExits{}, make([][]entry, len(j.Trace.Goroutines))
	for batch := range j.Trace.Records(trace.Filter{Goroutines: j.Filter.Goroutines}, trace.AsStored) {
		for _, r := range batch {
			switch stack := &stacks[r.Goroutine.Index]; {
			case r.Kind == trace.Enter || r.Kind == trace.EnterArg:
				*stack = append(*stack, entry{r.Goroutine, r.Func, r.Time})
			case r.Kind == trace.Abandon || (r.Kind == trace.Exit || r.Kind == trace.TailExit) && r.State != trace.NoEntry:
				top := len(*stack) - 1
				if r.State == trace.NoExit {
					lost[(*stack)[top]] = true
				}
				*stack = (*stack)[:top]
			}
		}
	}
	return lost
}

// kind returns a record's kind, or LoneEnter if it is one of the entries.
func (l lostExits) kind(r *trace.Record) trace.RecordKind {
	if len(l) > 0 && (r.Kind == trace.Enter || r.Kind == trace.EnterArg) && l[entry{r.Goroutine, r.Func, r.Time}] {
		return trace.LoneEnter
	}
	return r.Kind
}
