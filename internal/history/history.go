// Package history reads a ring: it copies the buffers while writers go on, cuts
// them to the window in which nothing has been overwritten, and sorts the records
// by goroutine. The flusher, the governor and triggers all read through it.
package history

import (
	"cmp"
	"math"
	"slices"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/records"
)

// A Position is how far a Reader has come in one CPU's records.
type Position struct{ Bytes, Records, Erased, Dropped, LostUntil uint64 }

// A Reader returns a ring's history in consecutive windows.
type Reader struct {
	Ring *ring.Ring
	// Time and Positions are where the last window ended.
	Time      uint64
	Positions []Position

	lostUntil uint64 // it may lie beyond Time

	// Reused from one window to the next.
	window        Window
	words         raw.Scratch[records.Word]
	runs          raw.Scratch[Run]
	order         raw.Scratch[int32]
	numbers       raw.Scratch[int32]
	goroutines    raw.Scratch[Goroutine]
	before, after []bufferqueue.Account
	listed        []bufferqueue.Listing
	copies, byAge []*buffer
	buffers       []buffer
}

// A Request says what the next window should hold.
type Request struct {
	// Ended says that nothing writes to the ring any more.
	Ended bool
	// More says that another window will follow. Calls so young that they may yet
	// be erased are then left for it.
	More bool
	// Drains says that writers reuse only what this Reader has returned.
	Drains bool
	// From and Limit leave out older history: what is before a tick, and what does
	// not fit in so many bytes. Zero means no bound.
	From  uint64
	Limit int
	// Pause, if set, is called after each small piece of work.
	Pause func()
}

// A Window is the records of a stretch of time. It is valid until its Reader's next call.
type Window struct {
	Start, End uint64
	Goroutines []Goroutine
	// Seen tells for each id whether a record has it.
	Seen []bool
	// Tally has the counts that are known before pairing, and ticks as the ring has them.
	Tally records.Tally
	Breaks

	firstRegion uint32
	words       []records.Word
	runs        []Run
	order       []int32 // of runs: by goroutine, and then by time
	warmed      uint64  // keeps the compiler from dropping the loads in warm
}

// Close frees the Reader's working memory. It may be used again.
func (r *Reader) Close() {
	r.words.Free()
	r.runs.Free()
	r.order.Free()
	r.numbers.Free()
	r.goroutines.Free()
}

// buffer is a listed buffer and its copy.
type buffer struct {
	bufferqueue.Listing
	end   uint64 // when its CPU released it
	at    int    // where its copy starts, in words
	words []records.Word
	ok    bool
}

// Next returns the window from the end of the last one up to now.
//
// Of the records that were stamped before now, the only ones that may be missing
// are those of probes that are still running. Their goroutines have written
// nothing later, so each goroutine's history is whole up to its last record.
func (r *Reader) Next(req Request) (*Window, error) {
	w := &r.window
	*w = Window{Seen: w.Seen, firstRegion: r.Ring.FirstRegion()}
	w.Seen = append(w.Seen[:0], make([]bool, r.Ring.IDs())...)
	w.Start, w.End = max(r.Time, r.Ring.Origin()+1), math.MaxUint64
	if !req.Ended {
		if w.End = r.Ring.Clock().Now(); req.More && r.Ring.Threshold() != 0 {
			// The margin is for the writer's store that retracts an entry, which
			// may become visible just after its read of the counter.
			w.End -= min(w.End, r.Ring.Threshold()+r.Ring.Frequency()/10_000)
		}
		raw.Fence()
	}
	r.before = r.Ring.Accounts(r.before[:0])
	r.Positions = append(r.Positions, make([]Position, max(len(r.before)-len(r.Positions), 0))...)
	if err := r.copy(req); err != nil {
		return nil, err
	}
	r.after = r.Ring.Accounts(r.after[:0])

	cpus := make([][]*buffer, len(r.before))
	cut := max(req.From, r.lostUntil)
	for cpu, rest := 0, r.copies; cpu < len(cpus); cpu++ {
		n := 0
		for n < len(rest) && rest[n].CPU == cpu {
			n++
		}
		var whole uint64
		cpus[cpu], whole = r.account(cpu, rest[:n], req.Drains)
		cut, rest = max(cut, whole), rest[n:]
	}
	if r.lostUntil = cut; cut > w.Start {
		if r.Time != 0 {
			w.add(Change{Span: records.Span{From: r.Time, To: cut - 1}})
		}
		w.Start = min(cut, w.End)
	}

	s := scanner{Window: w, cut: cut, latest: w.Start}
	ends := make([]int, len(cpus))
	for cpu, buffers := range cpus {
		s.scanCPU(buffers, &r.Positions[cpu], req.Pause)
		ends[cpu] = len(w.runs)
	}
	if req.Ended {
		w.End = max(s.latest, r.Ring.Heartbeat())
	}
	w.End = max(w.End, w.Start)
	w.finish(s.notices, records.Span{From: w.Start, To: w.End})
	r.Time = w.End
	return w, r.group(ends, req.Pause)
}

// copy copies the buffers that hold anything new. The newest come first, so that
// writers that lap the ring meanwhile cost only the oldest history.
func (r *Reader) copy(req Request) error {
	r.listed = r.Ring.List(r.listed[:0])
	r.buffers, r.copies = r.buffers[:0], r.copies[:0]
	for _, l := range r.listed {
		if l.CPU >= len(r.before) || l.Number > r.before[l.CPU].Begun {
			continue // begun since the window's end
		}
		if l.Number == r.before[l.CPU].Begun || l.Before.Bytes+uint64(l.Size) > r.Positions[l.CPU].Bytes {
			r.buffers = append(r.buffers, buffer{Listing: l, end: math.MaxUint64})
		}
	}
	for i := range r.buffers {
		r.copies = append(r.copies, &r.buffers[i])
	}
	slices.SortFunc(r.copies, func(a, b *buffer) int { return cmp.Or(a.CPU-b.CPU, cmp.Compare(a.Number, b.Number)) })
	for i := 1; i < len(r.copies); i++ {
		if r.copies[i].CPU == r.copies[i-1].CPU {
			r.copies[i-1].end = r.copies[i].Before.End
		}
	}
	r.byAge = append(r.byAge[:0], r.copies...)
	slices.SortFunc(r.byAge, func(a, b *buffer) int { return cmp.Compare(b.end, a.end) })
	size := 0
	for i, b := range r.byAge {
		if b.end != math.MaxUint64 && (b.end < req.From || req.Limit != 0 && 8*size+b.Size > req.Limit) {
			r.byAge = r.byAge[:i]
			break
		}
		b.at, size = size, size+b.Size/8
	}
	w := &r.window
	var err error
	if w.words, err = r.words.Take(size); err != nil {
		return err
	}
	// A run takes a switch record and one more, unless it opens the window.
	if w.runs, err = r.runs.Take(size/3 + len(r.byAge)); err != nil {
		return err
	}
	w.runs = w.runs[:0]
	var paused uint64
	for i, b := range r.byAge {
		if b.words, b.ok = r.Ring.Copy(w.words[b.at:], b.Listing); req.Pause != nil {
			paused += r.giveWay(r.lap(b, i+1), paused, req.Pause)
		}
	}
	return nil
}

// lap returns the ticks in which writers would go round the ring, at the rate at which
// they filled the buffers after the nth newest. It is 0 for one that a writer holds.
func (r *Reader) lap(nth *buffer, n int) uint64 {
	age := r.window.End - min(r.window.End, nth.end)
	return age / uint64(n) * uint64(r.Ring.Geometry().Buffers)
}

// giveWay lets others run during a copy that has paused for some ticks already, and
// returns how many more. Writers overwrite the oldest history meanwhile, so pauses may
// take a sixteenth of a lap. Go's scheduler can draw one out to a second, so without
// that to spare only other threads get a turn.
func (r *Reader) giveWay(lap, paused uint64, pause func()) uint64 {
	if lap <= 16*paused {
		return 0
	}
	if lap-16*paused < r.Ring.Frequency() {
		pause = host.Yield
	}
	before := r.Ring.Clock().Now()
	pause()
	return max(r.Ring.Clock().Now(), before) - before
}

// account enters in the tally what a CPU has lost. It returns the buffers that
// follow on without a hole up to its newest, and the tick from which on they hold
// all that it wrote.
func (r *Reader) account(cpu int, all []*buffer, drains bool) (usable []*buffer, whole uint64) {
	w, a, pos := &r.window, r.before[cpu], &r.Positions[cpu]
	first := len(all)
	for first > 0 && all[first-1].ok && all[first-1].Number == a.Begun-uint64(len(all)-first) {
		first--
	}
	usable = all[first:]
	var head bufferqueue.Totals
	var erased uint64
	if len(usable) > 0 {
		last := usable[len(usable)-1]
		head, erased = usable[0].Before, last.Before.Erased+last.Erased
	} else if a.Begun > 0 && cpu < len(r.after) {
		if head = r.after[cpu].Released; drains {
			head = a.Released
		}
		erased = head.Erased
	}
	if head.Bytes > pos.Bytes {
		w.Tally.Overwritten += head.Records - min(pos.Records, head.Records)
		pos.Bytes, pos.Records, whole = head.Bytes, head.Records, head.End+1
	}
	w.Tally.Erased += 2 * (max(erased, pos.Erased) - pos.Erased)
	w.Tally.Dropped += max(a.Dropped, pos.Dropped) - pos.Dropped
	pos.Erased, pos.Dropped = max(erased, pos.Erased), max(a.Dropped, pos.Dropped)

	gap := func(t bufferqueue.Totals) {
		if t.LostUntil > pos.LostUntil && t.LostUntil >= t.End && t.End < w.End {
			span := records.Span{From: t.End, To: min(t.LostUntil, w.End-1)}
			w.Tally.Gaps = append(w.Tally.Gaps, span)
			w.add(Change{Span: span})
			pos.LostUntil = span.To
		}
	}
	for _, b := range usable {
		gap(b.Before)
	}
	gap(a.Released)
	return usable, whole
}
