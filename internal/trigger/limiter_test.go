package trigger

import (
	"testing"
	"time"
)

func TestLimiter(t *testing.T) {
	l, start := Limiter{Burst: 2, Every: 10 * time.Second}, time.Now()
	for _, c := range []struct {
		second  time.Duration
		allowed bool
	}{{0, true}, {0, true}, {9, false}, {10, true}, {19, false}, {1000, true}, {1000, true}, {1000, false}} {
		if got := l.Allow(start.Add(c.second * time.Second)); got != c.allowed {
			t.Errorf("at %d s: %v", c.second, got)
		}
	}
}
