// Package governor keeps the cost of tracing within a share of the process's
// CPU, by deciding which functions to mute and when to give them back. It only
// decides: its caller measures and patches.
//
// It sheds functions as soon as the last second has cost more than the budget,
// down to a little over half of it; the rest pays for its own work and for the
// error in the cost of a call. It gives back those that would fit at the rates it
// last saw. A muted function leaves no sign of having gone quiet, so now and then
// it patches a batch of them for a moment to measure them anew. Whatever it overspends
// is a debt that it pays off before it gives anything back.
package governor

import (
	"cmp"
	"slices"
	"time"
)

// Shares of the allowance.
const (
	target     = 0.6  // to shed down to, and give back up to
	slack      = 0.4  // below this, there is room
	reserve    = 0.1  // left to functions whatever else costs
	trialShare = 0.1  // what trials may cost
	settled    = 0.85 // right after shedding, above this calls for more
)

// Times until the next Step.
const (
	Interval   = 50 * time.Millisecond
	afterShed  = 15 * time.Millisecond
	trialSpell = 2 * time.Millisecond
)

// Config is what a Governor works with.
type Config struct {
	Budget   float64       // the share of the process's CPU, counted as at least one core
	CallCost time.Duration // of tracing one call
	// MaxRate, if not 0, bounds the calls in a second whatever the budget allows.
	MaxRate float64
	// Main reports whether a function is in the main module.
	Main func(id uint32) bool
}

// Load is what happened since the last Step.
type Load struct {
	Elapsed time.Duration
	CPU     time.Duration // of the whole process
	Own     time.Duration // the recorder's, outside probes
	Calls   uint64
}

// A Stat is one function's part in a sample of recent calls.
type Stat struct {
	ID    uint32
	Calls uint64
	Rate  float64       // those calls for each second that the sample covers
	Time  time.Duration // in all of them
	// Told is the part of Time that no one callee would explain as well, so it is
	// small for a wrapper. Where the main module is entered, as by a handler, it is
	// many times all of Time: that call is the one that a user looks for first.
	Told    time.Duration
	Longest time.Duration
	Fixed   bool // it must not be muted
}

// A Decision is what to do now, and when to Step again. Ids are in rising order.
type Decision struct {
	Mute, Unmute []uint32
	Next         time.Duration
}

// A Governor is not safe for concurrent use.
type Governor struct {
	Config

	functions map[uint32]*function
	recent    []Load // the last second
	current   int    // how many of those are since the last change
	sinceShed time.Duration
	credit    float64 // seconds of CPU that the budget has allowed and tracing has not used

	trial      []*function // on trial now
	nextTrial  uint32      // the id that the next batch starts from
	untilTrial time.Duration
}

// New returns a governor that has muted nothing.
func New(c Config) *Governor {
	return &Governor{Config: c, functions: map[uint32]*function{}, sinceShed: time.Hour}
}

// Forget tells the governor that someone else has patched or unpatched functions.
func (g *Governor) Forget(ids []uint32) {
	for _, id := range ids {
		delete(g.functions, id)
	}
}

// Overhead returns the estimated cost of tracing in the last second, on the budget's scale.
func (g *Governor) Overhead() float64 {
	l := sum(g.recent)
	return g.cost(l) / max(l.CPU, l.Elapsed, 1).Seconds()
}

func sum(loads []Load) (total Load) {
	for _, l := range loads {
		total = Load{total.Elapsed + l.Elapsed, total.CPU + l.CPU, total.Own + l.Own, total.Calls + l.Calls}
	}
	return total
}

// lastOf returns as few of the latest loads as cover a span of time.
func lastOf(loads []Load, span time.Duration) []Load {
	first := len(loads)
	for ; first > 0 && span > 0; first-- {
		span -= loads[first-1].Elapsed
	}
	return loads[first:]
}

// cost returns the seconds of CPU that tracing took.
func (g *Governor) cost(l Load) float64 { return g.callsCost(l) + l.Own.Seconds() }

func (g *Governor) callsCost(l Load) float64 { return float64(l.Calls) * g.CallCost.Seconds() }

// allowance returns the seconds of CPU that it may take.
func (g *Governor) allowance(l Load) float64 { return g.Budget * max(l.CPU, l.Elapsed).Seconds() }

// room is the part of the allowance that calls may take.
func (g *Governor) room(l Load) float64 {
	if g.MaxRate == 0 {
		return g.allowance(l)
	}
	return min(g.allowance(l), g.MaxRate*l.Elapsed.Seconds()*g.CallCost.Seconds())
}

// work returns the seconds of CPU that the service would have used untraced.
// Where calls are dense enough to matter here, each costs a third of CallCost.
func (g *Governor) work(l Load) float64 {
	return max(l.CPU.Seconds()-g.callsCost(l)/3, l.CPU.Seconds()/4, 1e-6)
}

// HotRate is the calls in a second, on one CPU, at which a burst's functions are
// muted without waiting for a Step. At the default budget, one of them would take half of it.
const HotRate = 250_000

// Braked takes in the latest load, in which the given functions passed HotRate and
// were muted. It goes on to shed as Step would.
func (g *Governor) Braked(load Load, ids []uint32, sample func(time.Duration) []Stat) Decision {
	perSecond := g.account(load)
	var d Decision
	if g.trial != nil {
		d = g.endTrial(load, sample(load.Elapsed), perSecond)
	} else {
		seen, fixed := g.learn(load, sample(load.Elapsed))
		d = g.shed(load, seen, fixed)
	}
	for _, id := range ids {
		f := g.function(id)
		f.muted, f.density, f.calls = true, max(f.density, HotRate), max(f.calls, 1)
	}
	d.Mute = append(d.Mute, ids...)
	slices.Sort(d.Mute)
	g.sinceShed = 0
	return Decision{Mute: slices.Compact(d.Mute), Next: afterShed}
}

// account enters a load, and returns the allowance for a second.
func (g *Governor) account(load Load) (perSecond float64) {
	g.recent, g.current, g.sinceShed = append(g.recent, load), g.current+1, g.sinceShed+load.Elapsed
	g.recent = append(g.recent[:0], lastOf(g.recent, time.Second)...)
	g.current = min(g.current, len(g.recent))
	second := sum(g.recent)
	perSecond = g.allowance(second) / second.Elapsed.Seconds()
	g.credit = min(max(g.credit+g.allowance(load)-g.cost(load), -10*perSecond), perSecond)
	g.untilTrial -= load.Elapsed
	return perSecond
}

// Step takes in the latest load. If it needs to know who made the calls of the
// last so much time, it calls sample, which may return a part of them.
func (g *Governor) Step(load Load, sample func(time.Duration) []Stat) Decision {
	perSecond := g.account(load)
	now := sum(g.recent[len(g.recent)-g.current:])
	switch {
	case g.trial != nil:
		d := g.endTrial(load, sample(load.Elapsed), perSecond)
		if muted := g.muted(); len(d.Mute) == 0 && len(muted) > 0 {
			return g.startTrial(muted) // the load has changed, so the next batch may be quiet too
		}
		return d
	case g.over(now):
		seen, fixed := g.learn(now, sample(now.Elapsed))
		g.sinceShed = 0
		return g.shed(now, seen, fixed)
	case g.credit <= 0 || now.Elapsed < time.Second/4:
		return Decision{Next: Interval}
	}
	now = sum(lastOf(g.recent[len(g.recent)-g.current:], time.Second/2))
	muted := g.muted()
	if len(muted) > 0 && g.untilTrial <= 0 {
		return g.startTrial(muted)
	}
	if g.callsCost(now) < slack*g.room(now) {
		if back, _ := choose(muted, g.work(now)*g.CallCost.Seconds(), target*g.room(now)-g.callsCost(now)); len(back) > 0 {
			return Decision{Unmute: g.set(back, false), Next: afterShed}
		}
	}
	return Decision{Next: Interval}
}

// startTrial unmutes the next batch. Neighbouring ids share pages of code, which
// keeps the change small.
func (g *Governor) startTrial(muted []*function) Decision {
	const mostFunctions, mostSlowdown = 128, 0.25
	slices.SortFunc(muted, func(a, b *function) int { return cmp.Compare(a.id-g.nextTrial, b.id-g.nextTrial) })
	n := 0
	for slowdown := 0.0; n < min(len(muted), mostFunctions) && slowdown < mostSlowdown; n++ {
		slowdown += muted[n].density * g.CallCost.Seconds()
		muted[n].density, muted[n].tried = 0, true
	}
	g.nextTrial, g.trial = muted[n-1].id+1, muted[:n]
	return Decision{Unmute: g.set(g.trial, false), Next: trialSpell}
}

// endTrial judges by the load of the last second, since the trial's own is too short
// to be typical. It spaces trials by their cost, in which muting again will be as
// much as unmuting was.
func (g *Governor) endTrial(load Load, stats []Stat, perSecond float64) Decision {
	g.untilTrial = time.Duration((g.cost(load) + load.Own.Seconds()) / (trialShare * perSecond) * 1e9)
	seen, fixed := g.learn(load, stats)
	d := g.shed(sum(g.recent), seen, fixed)
	for _, f := range g.trial {
		f.tried = false
	}
	g.trial = nil
	return d
}

// over reports whether to shed, given the load since the last change. A short
// burst may spend a whole second's allowance. While shedding is under way or there
// is a debt it may spend a tenth, which is still more than a steady load strays by
// from one Step to the next. A snapshot's cost counts only through that debt: muting
// cannot take it back.
func (g *Governor) over(now Load) bool {
	span := time.Second
	if g.sinceShed < time.Second || g.credit < 0 {
		span /= 10
	}
	return g.callsCost(now) > settled*g.room(now)*max(1, float64(span)/float64(now.Elapsed))
}
