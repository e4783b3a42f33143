package report

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPercentilesAreExact(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	shapes := map[string]func() uint64{
		"zero":             func() uint64 { return 0 },
		"short":            func() uint64 { return rng.Uint64N(50) },
		"about the limit":  func() uint64 { return shortLimit - 2 + rng.Uint64N(4) },
		"about 32 bits":    func() uint64 { return 1<<32 - 2 + rng.Uint64N(4) },
		"of every size":    func() uint64 { return rng.Uint64() >> rng.UintN(64) },
		"with a long tail": func() uint64 { return uint64(rng.ExpFloat64() * rng.ExpFloat64() * 900) },
	}
	for name, length := range shapes {
		for _, n := range []int{1, 2, 10, 100, 3 * busy, 50_000} {
			p, all := pool{newLatencies(), newLatencies(), newLatencies()}, make([]uint64, n)
			for i := range all {
				all[i] = length()
				p[i%2].add(all[i], 0)
			}
			slices.Sort(all)
			s := p.stats()
			got, want := [...]uint64{s.Count, s.Min, s.Median, s.P90, s.P99, s.Max}, [...]uint64{uint64(n), all[0], all[n/2], all[n*9/10], all[n*99/100], all[n-1]}
			if got != want {
				t.Errorf("%d lengths, %s: got %v, want %v", n, name, got, want)
			}
		}
	}
}

func TestNumbering(t *testing.T) {
	var n Numbering
	for range 2 {
		for i := range 200_000 {
			key := uint64(i/500)<<32 | uint64(i%500)
			if got := n.Number(key); got != i || n.Keys[i] != key {
				t.Fatalf("key %#x has number %d, want %d", key, got, i)
			}
		}
	}
}
