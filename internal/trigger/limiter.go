package trigger

import "time"

// A Limiter allows Burst events at once and one more for each Every that passes.
type Limiter struct {
	Burst int
	Every time.Duration

	paidUntil time.Time
}

// Allow reports whether an event may happen now, and if so counts it.
func (l *Limiter) Allow(now time.Time) bool {
	if l.paidUntil.Before(now) {
		l.paidUntil = now
	}
	if l.paidUntil.Sub(now) > time.Duration(l.Burst-1)*l.Every {
		return false
	}
	l.paidUntil = l.paidUntil.Add(l.Every)
	return true
}
