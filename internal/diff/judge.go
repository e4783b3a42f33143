package diff

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Two runs of one build, on a busy machine, differ by less than these limits in nearly all functions.
const (
	// A time must change by leastNanos plus leastShare of what it was, and a count by leastShare.
	leastNanos = 100
	leastShare = 0.1
	// A function must change by this part of its median length.
	leastOfMedian = 0.05
	// A change is clear if it is this many standard errors, over at least leastCalls
	// calls on each side. Thousands of functions are compared, so the usual two
	// would let chance through in most reports.
	standardErrors = 4
	leastCalls     = 5
)

// A sum holds enough of a series to tell its mean and its spread.
type sum struct{ values, squares float64 }

func (s *sum) put(v float64) { s.values, s.squares = s.values+v, s.squares+v*v }

func (s *sum) add(other sum) { s.values, s.squares = s.values+other.values, s.squares+other.squares }

// An estimate is the mean of n values, and the variance of that mean.
type estimate struct{ mean, variance, n float64 }

func (s sum) over(n float64) estimate {
	mean := s.values / n
	return estimate{mean, max(s.squares/n-mean*mean, 0) / max(n-1, 1), n}
}

// differs is Welch's test.
func (a estimate) differs(b estimate) bool {
	return min(a.n, b.n) >= leastCalls && math.Abs(b.mean-a.mean) >= standardErrors*math.Sqrt(a.variance+b.variance)
}

func timeMoved(a, b float64) bool { return math.Abs(b-a) >= leastNanos+leastShare*min(a, b) }

// roughLog is a logarithm to base 2 that is straight between whole numbers, and
// cheap enough for every call. It adds leastNanos, below which lengths are all alike.
func roughLog(nanos float64) float64 {
	return float64(int64(math.Float64bits(nanos+leastNanos)))/(1<<52) - 1023
}

func roughExp(log float64) float64 {
	return max(math.Float64frombits(uint64((log+1023)*(1<<52)))-leastNanos, 0)
}

// judge works out how a function changed. If some causes are clear, it goes by those alone.
func judge(a, b *function) (_ change, changed bool) {
	var certain, doubtful []cause
	weigh := func(cause cause, isClear bool) {
		if isClear {
			certain = append(certain, cause)
		} else {
			doubtful = append(doubtful, cause)
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(a.callees)), maps.Keys(b.callees))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		edgeA, edgeB := cmp.Or(a.callees[name], &edge{}), cmp.Or(b.callees[name], &edge{})
		callsA, callsB := edgeA.calls.over(a.outer), edgeB.calls.over(b.outer)
		if more := callsB.mean - callsA.mean; math.Abs(more) > leastShare*min(callsA.mean, callsB.mean) {
			// Calls are priced as they were before. What they cost now is the callee's own change.
			priced := edgeA
			if callsA.mean == 0 {
				priced = edgeB
			}
			added := more * priced.total / priced.calls.values * b.outer
			weigh(cause{Callee: name, Before: callsA.mean, After: callsB.mean, Added: added}, callsA.differs(callsB))
		}
	}
	if self, isClear := judgeSelf(a, b); timeMoved(self.Before, self.After) {
		self.Added, self.WithMuted = (self.After-self.Before)*b.outer, a.callsMuted || b.callsMuted
		weigh(self, isClear)
	}
	if c, changed := newChange(a, b, certain); changed {
		c.Clear = true
		return c, true
	}
	return newChange(a, b, append(certain, doubtful...))
}

// judgeSelf compares self times. A few calls that the scheduler held up can swamp
// the mean, so if that is not clear it tries a figure that they hardly move.
func judgeSelf(a, b *function) (_ cause, isClear bool) {
	meanA, meanB := a.self.over(a.outer), b.self.over(b.outer)
	means := cause{Before: meanA.mean, After: meanB.mean}
	if meanA.differs(meanB) {
		return means, true
	}
	logA, logB := a.logSelf.over(a.calls), b.logSelf.over(b.calls)
	typical := cause{Before: roughExp(logA.mean) * a.calls / a.outer, After: roughExp(logB.mean) * b.calls / b.outer, Typical: true}
	if logA.differs(logB) && timeMoved(typical.Before, typical.After) {
		return typical, true
	}
	return means, false
}

func newChange(a, b *function, causes []cause) (_ change, changed bool) {
	c := change{Function: b.Function, Before: a.figures(), After: b.figures(), Causes: causes}
	for _, cause := range causes {
		c.Added += cause.Added
	}
	slices.SortStableFunc(c.Causes, func(x, y cause) int { return cmp.Compare(y.Added*c.Added, x.Added*c.Added) })
	return c, math.Abs(c.Added)/b.outer >= max(leastOfMedian*a.median, leastNanos)
}

// judgeMuted reports whether the recorded calls of a muted function got much
// slower, callees and all. That may tell which part of a caller's change is whose.
func judgeMuted(a, b *function) (_ change, slower bool) {
	const enoughCalls, enoughGrowth = 20, 1.5
	c := change{Function: b.Function, Before: a.figures(), After: b.figures(), Added: (b.median - a.median) * b.calls}
	return c, min(a.calls, b.calls) >= enoughCalls && b.median >= enoughGrowth*a.median+leastNanos
}
