package governor

import (
	"slices"
	"testing"
	"time"
)

const callCost = 40 * time.Nanosecond

// A simulated function is called rate times in each second of the service's own CPU.
type simulated struct {
	rate          float64
	mean, longest time.Duration
	main, fixed   bool
}

// A simulation runs a governor on a service that would keep some cores busy.
type simulation struct {
	*Governor
	functions []simulated
	cores     float64
	muted     map[uint32]bool
	next      time.Duration
}

func simulate(cores float64, functions ...simulated) *simulation {
	s := &simulation{functions: functions, cores: cores, muted: map[uint32]bool{}, next: Interval}
	s.Governor = New(Config{Budget: 0.02, CallCost: callCost, Main: func(id uint32) bool { return s.functions[id].main }})
	return s
}

// run returns the share of the budget's base that tracing took in a span of time.
func (s *simulation) run(span time.Duration) float64 {
	var total Load
	for total.Elapsed < span {
		var rate float64
		for id, f := range s.functions {
			if !s.muted[uint32(id)] {
				rate += f.rate
			}
		}
		cpu := time.Duration(s.cores * float64(s.next))
		work := cpu.Seconds() / (1 + rate*callCost.Seconds())
		load := Load{Elapsed: s.next, CPU: cpu, Own: 20 * time.Microsecond, Calls: uint64(rate * work)}
		d := s.Step(load, func(time.Duration) (stats []Stat) {
			for id, f := range s.functions {
				if calls := uint64(f.rate * work); calls > 0 && !s.muted[uint32(id)] {
					stats = append(stats, Stat{uint32(id), calls, float64(calls) / s.next.Seconds(), f.mean * time.Duration(calls), f.mean * time.Duration(calls), max(f.mean, f.longest), f.fixed})
				}
			}
			return stats
		})
		for _, id := range d.Mute {
			s.muted[id] = true
		}
		for _, id := range d.Unmute {
			delete(s.muted, id)
		}
		total, s.next = sum([]Load{total, load}), d.Next
	}
	if s.trial != nil {
		s.run(1)
	}
	return s.cost(total) / max(total.CPU, total.Elapsed).Seconds()
}

func (s *simulation) want(t *testing.T, muted ...uint32) {
	t.Helper()
	var got []uint32
	for id := range s.functions {
		if s.muted[uint32(id)] {
			got = append(got, uint32(id))
		}
	}
	if !slices.Equal(got, muted) {
		t.Errorf("it has muted %v, want %v", got, muted)
	}
}

// At 40 ns a call, the target of 1.2% is 300,000 calls a second.
func TestWhoGoesFirst(t *testing.T) {
	for name, c := range map[string]struct {
		functions []simulated
		muted     []uint32
	}{
		"the frequent":      {[]simulated{{rate: 5e6, mean: 50}, {rate: 1e5, mean: 50}, {rate: 100, mean: 5}}, []uint32{0}},
		"the short":         {[]simulated{{rate: 25e4, mean: 2000}, {rate: 25e4, mean: 20}}, []uint32{1}},
		"the library's":     {[]simulated{{rate: 25e4, mean: 2000}, {rate: 25e4, mean: 20, main: true}}, []uint32{0}},
		"the always quick":  {[]simulated{{rate: 25e4, mean: 400}, {rate: 25e4, mean: 200, longest: 20 * time.Millisecond}}, []uint32{0}},
		"what cannot fit":   {[]simulated{{rate: 1e5, mean: 20}, {rate: 5e6, mean: 20, main: true}}, []uint32{1}},
		"never a trigger's": {[]simulated{{rate: 5e6, mean: 5, fixed: true}, {rate: 2e5, mean: 900}, {rate: 100, mean: 900}}, []uint32{1}},
		"none":              {[]simulated{{rate: 3e5, mean: 5}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := simulate(1, c.functions...)
			s.run(time.Second)
			s.want(t, c.muted...)
			s.run(10 * time.Second)
			s.want(t, c.muted...)
		})
	}
}

func many(n int, rate float64) (functions []simulated) {
	for i := range n {
		functions = append(functions, simulated{rate: rate / float64(i+1), mean: time.Duration(10 * (i + 1))})
	}
	return functions
}

func TestSettlesWithinASecondAndKeepsTheBudget(t *testing.T) {
	for _, cores := range []float64{0.3, 1, 16} {
		s := simulate(0.001, many(500, 5e6)...)
		s.run(3 * time.Second)
		s.want(t)
		s.cores = cores
		s.run(time.Second)
		if share := s.run(time.Minute); share > 0.02 || share < 0.005 {
			t.Errorf("on %v cores it takes %.2f%%", cores, 100*share)
		}
	}
}

func TestGivesBack(t *testing.T) {
	s := simulate(2, many(50, 5e6)...)
	s.run(5 * time.Second)
	s.cores = 0.001
	s.run(time.Second)
	s.want(t)

	s.cores = 2
	s.run(5 * time.Second)
	s.functions = many(50, 1e3) // as busy, with other work
	s.run(3 * time.Second)
	s.want(t)
}

func TestBurstsAreChargedOverTime(t *testing.T) {
	s := simulate(0, many(50, 5e6)...)
	var share float64
	for range 30 {
		s.cores = 1
		share += s.run(time.Second/2) / 2
		s.cores = 0.001
		share += s.run(3*time.Second/2) * 3 / 2
	}
	if share /= 60; share > 0.02 {
		t.Errorf("it takes %.2f%%", 100*share)
	}
}

func TestAShortBurstMutesNothing(t *testing.T) {
	s := simulate(0.001, simulated{rate: 5e6, mean: 10})
	s.run(2 * time.Second)
	s.cores = 1
	s.run(Interval) // 8 ms of tracing, once
	s.want(t)
}

func TestMaxRate(t *testing.T) {
	s := simulate(16, many(50, 1e5)...)
	s.MaxRate = 1e6
	s.run(time.Second)
	if rate := s.run(10*time.Second) * 16 / callCost.Seconds(); rate > s.MaxRate {
		t.Errorf("%.0f calls a second", rate)
	}
}
