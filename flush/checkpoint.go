package flush

import (
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/internal/ring"
)

// A stream's flusher saves its state in the ring with each part, so that another
// process can write the last part if this one dies. The ring has two areas, so
// that the newer state stands while the older is replaced. An area holds these words:
//
//	the part's number, stored last; 0 if the area is not valid
//	the sequence number of the part's file, while that is yet to be renamed
//	the time at which the part ends
//	the number of CPUs, and each one's history.Position
//	the number of ids, and for each: the log's id << 32 | the ring's id
//	for as many goroutines as fit: its id, the number of its open calls, and each
//	one's id and start; then 0
//
// A goroutine's open calls are saved all or none. If none, the last part has their
// exits alone, and readers show both halves as incomplete.

// prepare saves the state after the log just written, whose file will get the
// sequence number seq. Call commit once the file is in place or given up: it makes
// this state the one to resume from, whatever becomes of the file.
func (f *Flusher) prepare(seq uint64) (commit func()) {
	areas := f.reader.Ring.Checkpoints()
	area := areas[0]
	if areas[1][0] < area[0] {
		area = areas[1]
	}
	raw.Store(&area[0], 0)
	raw.Fence()
	out := append(area[1:1:len(area)], seq, f.reader.Time, uint64(len(f.reader.Positions)))
	for _, p := range f.reader.Positions {
		out = append(out, p.Bytes, p.Records, p.Erased, p.Dropped, p.LostUntil)
	}
	count := len(out)
	out = append(out, 0)
	for id, number := range f.ids {
		if number != 0 {
			out = append(out, uint64(number)<<32|uint64(id))
			out[count]++
		}
	}
	for goroutine, frames := range f.open {
		if len(out)+3+2*len(frames) > cap(out) {
			continue
		}
		out = append(out, goroutine, uint64(len(frames)))
		for _, call := range frames {
			out = append(out, uint64(call.ID), call.Start)
		}
	}
	area[1+len(out)] = 0
	raw.Store(&area[0], uint64(f.part))
	return func() { raw.Store(&area[1], 0) }
}

// Resume returns a flusher that goes on with the stream of a dead ring. Exists
// says whether the file with a sequence number is in place.
func Resume(r *ring.Ring, exists func(seq uint64) bool) *Flusher {
	f := Snapshot(r)
	f.stream = true
	var in words
	for _, area := range r.Checkpoints() {
		if len(area) > 2 && area[0] > uint64(f.part) && (area[1] == 0 || exists(area[1])) {
			f.part, in = uint32(area[0]), area[2:]
		}
	}
	f.reader.Time = in.next()
	for range in.count(5) {
		f.reader.Positions = append(f.reader.Positions, history.Position{
			Bytes: in.next(), Records: in.next(), Erased: in.next(), Dropped: in.next(), LostUntil: in.next(),
		})
	}
	byNumber := map[uint32][]uint32{}
	for range in.count(1) {
		if pair := in.next(); int64(uint32(pair)) < int64(len(f.ids)) {
			byNumber[uint32(pair>>32)] = append(byNumber[uint32(pair>>32)], uint32(pair))
		}
	}
	for number := uint32(1); byNumber[number] != nil; number++ {
		for _, id := range byNumber[number] {
			f.number(id)
		}
	}
	for goroutine := in.next(); goroutine != 0; goroutine = in.next() {
		for range in.count(2) {
			if id, start := in.next(), in.next(); id < uint64(len(f.ids)) && f.ids[id] != 0 {
				f.open[goroutine] = append(f.open[goroutine], frame{ID: uint32(id), Start: start})
			}
		}
	}
	return f
}

// words reads an area. Past its end it yields zeros.
type words []uint64

func (w *words) next() (v uint64) {
	if len(*w) > 0 {
		v, *w = (*w)[0], (*w)[1:]
	}
	return v
}

// count reads the number of items that follow, each of size words.
func (w *words) count(size int) uint64 {
	n := w.next()
	return min(n, uint64(len(*w)/size))
}
