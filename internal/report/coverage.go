package report

import (
	"github.com/contrail/contrail/trace"
)

// Coverage counts the calls that a report met, by state.
type Coverage [trace.Partial + 1]uint64

// Add adds the counts of another core.
func (c *Coverage) Add(other *Coverage) {
	for i, n := range other {
		c[i] += n
	}
}

// Complete returns the number of complete calls.
func (c *Coverage) Complete() uint64 {
	return c[trace.Returned] + c[trace.Unwound] + c[trace.TailCalled]
}

// Incomplete returns the number of all other calls.
func (c *Coverage) Incomplete() uint64 {
	return c[trace.Running] + c[trace.NoExit] + c[trace.NoEntry] + c[trace.Partial]
}
