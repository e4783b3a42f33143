package history

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/contrail/contrail/records"
)

// A Goroutine is one goroutine's part of a window.
type Goroutine struct {
	ID       uint64
	Words    int
	from, to int32 // in Window.order
}

// A Run is an unbroken stretch of one goroutine's records on one CPU. It holds
// function records, TSCWraps, CallArgs and events, all whole.
type Run struct {
	Base uint64 // the time that the first delta counts from

	from, to uint32
	// owner is the goroutine << 16 | the CPU. Group changes the goroutine's id into
	// its index in Window.Goroutines.
	owner uint64
}

// CPU returns where the run took place.
func (r *Run) CPU() uint16 { return uint16(r.owner) }

// First returns a goroutine's first run.
func (w *Window) First(g *Goroutine) *Run { return &w.runs[w.order[g.from]] }

// Runs yields a goroutine's runs in order of time, each with its records.
func (w *Window) Runs(g *Goroutine) iter.Seq2[*Run, []records.Word] {
	return func(yield func(*Run, []records.Word) bool) {
		for i := int(g.from); i < int(g.to); i++ {
			if i%warmBatch == 0 {
				w.warm(i)
			}
			if run := &w.runs[w.order[i]]; !yield(run, w.words[run.from:run.to]) {
				return
			}
		}
	}
}

const warmBatch = 64

// warm pulls the next runs into the cache. Where goroutines take turns, theirs lie
// far apart, and the misses of this loop overlap as those of the real work cannot.
func (w *Window) warm(from int) {
	var sum records.Word
	for _, index := range w.order[from:min(from+warmBatch, len(w.order))] {
		run := &w.runs[index]
		sum += w.words[min(int(run.from), len(w.words)-1)]
	}
	w.warmed = uint64(sum)
}

// group sorts the runs by goroutine and time. Those of CPU i end at ends[i], and
// are in order among themselves.
func (r *Reader) group(ends []int, pause func()) error {
	w := &r.window
	indexes, err := r.order.Take(2 * len(w.runs))
	table, tableErr := r.numbers.Take(1 << bits.Len(uint(len(w.runs)+len(w.runs)/4)))
	goroutines, goroutinesErr := r.goroutines.Take(len(w.runs))
	if err := cmp.Or(err, tableErr, goroutinesErr); err != nil {
		return err
	}
	clear(table)
	w.Goroutines = goroutines[:0]
	byTime := indexes[len(w.runs):]
	w.order = indexes[:len(w.runs)]

	type stretch struct {
		at, end int
		time    uint64 // of its next run, but never before an earlier one's
	}
	var left []stretch
	for cpu, at := 0, 0; cpu < len(ends); cpu++ {
		if ends[cpu] > at {
			left = append(left, stretch{at, ends[cpu], w.runs[at].Base})
		}
		at = ends[cpu]
	}
	for done := range byTime {
		next := 0
		for i := 1; i < len(left); i++ {
			if left[i].time < left[next].time {
				next = i
			}
		}
		byTime[done] = int32(left[next].at)
		if s := &left[next]; s.at+1 == s.end {
			left = slices.Delete(left, next, next+1)
		} else {
			s.at, s.time = s.at+1, max(s.time, w.runs[s.at+1].Base)
		}
		run := &w.runs[byTime[done]]
		run.owner = uint64(w.number(table, run.owner>>16))<<16 | uint64(run.CPU())
		g := &w.Goroutines[run.owner>>16]
		g.to, g.Words = g.to+1, g.Words+int(run.to-run.from)
		if pause != nil && done%4096 == 0 {
			pause()
		}
	}

	var start int32
	for i := range w.Goroutines {
		g := &w.Goroutines[i]
		g.from, g.to, start = start, start, start+g.to
	}
	for done, index := range byTime {
		g := &w.Goroutines[w.runs[index].owner>>16]
		w.order[g.to] = index
		if g.to++; pause != nil && done%16384 == 0 {
			pause()
		}
	}
	return nil
}

// number returns a goroutine's index in the window. Table, whose size is a power of
// two, holds each index plus one. Ids are handed out in order, so their low bits
// spread them well and keep neighbours in one cache line.
func (w *Window) number(table []int32, id uint64) int32 {
	for at, step := id, id*0x9e3779b97f4a7c15>>32|1; ; at += step {
		slot := &table[at&uint64(len(table)-1)]
		if *slot == 0 {
			w.Goroutines = append(w.Goroutines, Goroutine{ID: id})
			*slot = int32(len(w.Goroutines))
		}
		if w.Goroutines[*slot-1].ID == id {
			return *slot - 1
		}
	}
}
