package report

import (
	"math"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Stats sums up the lengths of calls, in ticks. Of n lengths in rising order,
// counted from 0, the percentiles are exactly those at n/2, 9n/10 and 99n/100.
type Stats struct {
	Count                      uint64
	Min, Median, P90, P99, Max uint64
	Sum, Self                  float64
	// Incomplete counts the calls that are in none of the above.
	Incomplete uint64
}

// Statistics lists the names that llvm-xray gives to the fields of Stats.
var Statistics = []string{"count", "min", "med", "90p", "99p", "max", "sum", "self"}

// Get returns the field with one of the names in Statistics, or 0.
func (s *Stats) Get(name string) float64 {
	if i := slices.Index(Statistics, name); i >= 0 {
		return [...]float64{float64(s.Count), float64(s.Min), float64(s.Median), float64(s.P90), float64(s.P99), float64(s.Max), s.Sum, s.Self}[i]
	}
	return 0
}

// latencies gathers lengths so that exact percentiles can be had from them. A
// busy function is nearly always quick, and its short lengths are only counted.
// The others take four bytes each, in chunks that are never copied.
type latencies struct {
	chunk []uint32
	// short counts each length below shortLimit, or none. Its last element takes
	// the counts of all others, and means nothing.
	short []uint64
	Stats
	chunks [][]uint32
	long   []uint64 // those that need more than 32 bits
}

const (
	shortLimit = 1024
	// busy is the count from which the table of short lengths costs no more than what is already stored.
	busy     = 2048
	maxChunk = 4096
)

func newLatencies() *latencies {
	return &latencies{short: make([]uint64, 1), Stats: Stats{Min: math.MaxUint64}}
}

func (l *latencies) add(ticks, self uint64) {
	l.Count++
	l.Min, l.Max = min(l.Min, ticks), max(l.Max, ticks)
	if ticks > math.MaxUint32 {
		l.Sum, l.Self, l.long = l.Sum+float64(ticks), l.Self+float64(self), append(l.long, ticks)
		return
	}
	l.Sum, l.Self = l.Sum+float64(uint32(ticks)), l.Self+float64(uint32(self))
	if len(l.chunk) == cap(l.chunk) {
		l.nextChunk()
	}
	// Whether a call is short cannot be predicted, so it goes to both places
	// without a branch, and counts in one.
	others, n := uint64(len(l.short)-1), len(l.chunk)
	isShort := (ticks - others) >> 63
	l.short[others+(ticks-others)*isShort]++
	l.chunk[:n+1][n] = uint32(ticks)
	l.chunk = l.chunk[:n+1-int(isShort)]
}

func (l *latencies) nextChunk() {
	if l.chunk != nil {
		l.chunks = append(l.chunks, l.chunk)
	}
	l.chunk = make([]uint32, 0, min(max(l.Count, 8), maxChunk))
	if l.Count >= busy && len(l.short) == 1 && l.Min < shortLimit {
		l.short = make([]uint64, shortLimit+1)
	}
}

// A pool is the calls of several latencies, taken together.
type pool []*latencies

func (p pool) stats() Stats {
	s := Stats{Min: math.MaxUint64}
	for _, l := range p {
		s.Incomplete += l.Incomplete
		if l.Count > 0 {
			s.Count, s.Sum, s.Self = s.Count+l.Count, s.Sum+l.Sum, s.Self+l.Self
			s.Min, s.Max = min(s.Min, l.Min), max(s.Max, l.Max)
		}
	}
	if s.Count == 0 {
		return Stats{Incomplete: s.Incomplete}
	}
	// Each pass counts the lengths into bins, and narrows each search to the bin that holds its rank.
	var searches [3]search
	bins := min(max(bits.Len64(s.Count), 4), 12)
	counts := make([]uint64, len(searches)<<bins)
	for i, rank := range [...]uint64{s.Count / 2, s.Count * 9 / 10, s.Count * 99 / 100} {
		searches[i] = search{rank: rank, low: s.Min, span: s.Max - s.Min, counts: counts[i<<bins:][:1<<bins]}
	}
	for searches[0].span|searches[1].span|searches[2].span != 0 {
		clear(counts)
		for i := range searches {
			searches[i].shift = max(bits.Len64(searches[i].span)-bins, 0)
		}
		for i := range searches {
			if q := &searches[i]; i > 0 && q.low == searches[i-1].low && q.span == searches[i-1].span {
				copy(q.counts, searches[i-1].counts)
			} else if q.span != 0 {
				p.count(q)
			}
		}
		for i := range searches {
			searches[i].narrow()
		}
	}
	s.Median, s.P90, s.P99 = searches[0].low, searches[1].low, searches[2].low
	return s
}

// A search looks for the length of some rank among those from low to low+span.
type search struct {
	rank, low, span uint64
	shift           int // of the width of a bin
	counts          []uint64
}

func (p pool) count(q *search) {
	for _, l := range p {
		for _, chunk := range l.chunks {
			countEach(q, chunk)
		}
		countEach(q, l.chunk)
		countEach(q, l.long)
		for ticks := q.low; ticks < uint64(len(l.short)-1) && ticks-q.low <= q.span; ticks++ {
			q.counts[(ticks-q.low)>>q.shift] += l.short[ticks]
		}
	}
}

func countEach[T uint32 | uint64](q *search, lengths []T) {
	low, span, shift, counts := q.low, q.span, q.shift&63, q.counts
	for _, ticks := range lengths {
		if above := uint64(ticks) - low; above <= span {
			counts[above>>shift]++
		}
	}
}

func (q *search) narrow() {
	if q.span == 0 {
		return
	}
	bin := uint64(0)
	for ; q.rank >= q.counts[bin]; bin++ {
		q.rank -= q.counts[bin]
	}
	skipped := bin << q.shift
	q.low, q.span = q.low+skipped, min(q.span-skipped, 1<<q.shift-1)
}

// allStats works out the statistics of pools on all cores.
func allStats[K comparable](pools map[K]pool) map[K]*Stats {
	type job struct {
		pool  pool
		stats Stats
	}
	jobs, result := make([]job, 0, len(pools)), make(map[K]*Stats, len(pools))
	for key, p := range pools {
		jobs = append(jobs, job{pool: p})
		result[key] = &jobs[len(jobs)-1].stats
	}
	var next atomic.Int64
	var wg sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for i := next.Add(1); i <= int64(len(jobs)); i = next.Add(1) {
				jobs[i-1].stats = jobs[i-1].pool.stats()
			}
		})
	}
	wg.Wait()
	return result
}
