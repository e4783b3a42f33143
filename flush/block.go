package flush

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/pairing"
	"github.com/contrail/contrail/records"
)

// A place is where an open call's entry stands: its offset in the output or, if
// it is negative, the complement of its index in the block's Resume note.
type place int

type frame = pairing.Frame[place]

// blockWriter writes goroutines' blocks.
type blockWriter struct {
	*Log
	sink
	out []byte

	// Of the block being written. Times are the ring's.
	stack pairing.Stack[place]
	lost  []frame // entries already written whose exits turned out to be missing
	base  uint64  // what the next delta counts from
	floor uint64  // the time of the last record or event
	cpu   uint16
	spare []byte

	sincePause int // work done, in records
}

// goroutine writes g's block, under a thread id.
func (b *blockWriter) goroutine(g *history.Goroutine, thread uint32) {
	w, open := b.window, b.flusher.open
	b.base, b.floor, b.cpu, b.lost = w.Start, w.Start, w.First(g).CPU(), b.lost[:0]
	start := b.preamble(thread, b.cpu)
	var anchor records.Anchor
	if uint64(thread) != g.ID {
		anchor.Goroutine = g.ID
	}
	b.note(w.Start, &anchor)
	b.resume(open[g.ID])
	for run, words := range w.Runs(g) {
		b.run(run, words)
	}
	left := history.Sift(w, b.stack.Take(), b.lose)
	if b.flusher.stream {
		open.Keep(g.ID, left)
	}
	b.replaceLost()
	b.seal(start)
}

// resume reopens the calls that the stream's last part left open, and lists them in a note.
func (b *blockWriter) resume(open []frame) {
	if len(open) == 0 {
		return
	}
	var resume records.Resume
	for i, f := range open {
		b.stack.Enter(f.ID, f.Start, ^place(i))
		resume.Open = append(resume.Open, records.OpenCall{ID: b.flusher.ids[f.ID], Start: b.tick(f.Start)})
	}
	b.note(b.window.Start, &resume)
}

// run writes one run's records and events. Brake records are left out.
func (b *blockWriter) run(run *history.Run, words []records.Word) {
	now := run.Base
	if run.CPU() != b.cpu {
		b.cpu, b.base = run.CPU(), max(now, b.floor)
		b.floor = b.base
		b.out = records.PackNewCPUID(b.cpu, b.tick(b.base)).Append(b.out)
	}
	for len(words) > 0 {
		var n int
		n, now = b.plain(words, now)
		if b.sincePause += n + 8; b.sincePause > 16<<10 {
			b.sincePause = 0
			b.Log.pause()
		}
		if words = words[n:]; len(words) == 0 {
			break
		}
		if word := words[0]; !word.IsMetadata() {
			now += uint64(word.Delta())
			words = words[b.function(words, max(now, b.floor)):]
			continue
		}
		p, size := history.Metadata(words)
		switch p.Lo.MetadataKind() {
		case records.KindTSCWrap:
			now = p.Uint64(1)
		case records.KindCustomEvent:
			at, payload := history.Event(words)
			b.floor = max(at, b.floor)
			b.out = append(records.PackCustomEvent(uint32(len(payload)), b.tick(b.floor), b.cpu).Append(b.out), payload...)
		}
		words = words[size:]
	}
}

// plain does the work of the method function for the common case, with its state
// in registers: entries, and exits that match them with no change of patches or loss
// in between. It returns how many it has written and the time of the last.
func (b *blockWriter) plain(words []records.Word, now uint64) (int, uint64) {
	if now < b.floor || b.threshold != 0 {
		return 0, now
	}
	start, ids, stack := len(b.out), b.flusher.ids, &b.stack
	words = words[:min(len(words), (cap(b.out)-start)/8)]
	out := b.out[start : start+8*len(words)]
	n, base := 0, b.base
	for ; n < len(words); n++ {
		word := words[n]
		id, at := word.FuncID(), now+uint64(word.Delta())
		if low := word & 15; at-base > math.MaxUint32 {
			break
		} else if low == records.Word(records.Entry)<<1 {
			stack.Enter(id, at, place(start+8*n))
		} else if top := len(stack.Frames) - 1; low != records.Word(records.Exit)<<1 || top < 0 ||
			stack.Frames[top].Data < 0 || !b.window.Calm(stack.Frames[top].Start, at) || stack.Pop(id) == nil {
			break
		}
		binary.LittleEndian.PutUint64(out[8*n:], uint64(records.FunctionWord(word.Kind(), ids[id], uint32(at-base))))
		now, base = at, at
	}
	b.out, b.base, b.floor = b.out[:start+8*n], base, max(b.floor, base)
	b.tally.Read += uint64(n)
	return n, now
}

// function writes the function record that words starts with, at a time, and
// returns how many words it has used.
func (b *blockWriter) function(words []records.Word, at uint64) int {
	id, kind := words[0].FuncID(), words[0].Kind()
	if kind == records.Exit || kind == records.TailExit {
		b.exit(id, kind, at)
		return 1
	}
	if kind == records.EntryArg && (len(words) < 3 || words[1]&0xff != records.PackCallArg(0).Lo) {
		kind = records.Entry // damage
	}
	b.record(kind, id, at)
	b.stack.Enter(id, at, place(len(b.out)-records.FunctionSize))
	if kind == records.Entry {
		return 1
	}
	b.out = records.Packed{Lo: words[1], Hi: words[2]}.Append(b.out)
	return 3
}

func (b *blockWriter) exit(id uint32, kind records.FunctionKind, at uint64) {
	f := b.stack.Pop(id)
	if f == nil || !b.window.Calm(f.Start, at) {
		f = history.Settle(b.window, &b.stack, f, id, at, b.lose)
	}
	switch {
	case f == nil:
		if b.tally.Unpaired++; id != 0 {
			b.note(at, &records.ExitOnly{ID: b.flusher.ids[id]})
		}
	case f.Data < 0:
		b.tally.Read++
		b.note(at, &records.Return{Depth: uint32(^f.Data), Unwound: kind == records.TailExit})
	case at-f.Start < b.threshold && int(f.Data)+records.FunctionSize == len(b.out) && kind == records.Exit:
		// The probe could not erase it, since the buffer or the P changed in between.
		b.base -= uint64(b.wordAt(f.Data).Delta())
		b.out = b.out[:f.Data]
		b.tally.Read, b.tally.Erased = b.tally.Read-1, b.tally.Erased+2
	default:
		b.record(kind, id, at)
	}
}

func (b *blockWriter) record(kind records.FunctionKind, id uint32, at uint64) {
	if at-b.base > math.MaxUint32 {
		b.out, b.base = records.PackTSCWrap(b.tick(at)).Append(b.out), at
	}
	b.out = records.FunctionWord(kind, b.flusher.ids[id], uint32(at-b.base)).Append(b.out)
	b.base, b.floor = at, at
	b.tally.Read++
}

func (b *blockWriter) note(at uint64, n records.Note) {
	b.out, b.floor = records.AppendNoteEvent(b.out, b.tick(at), b.cpu, n), at
}

func (b *blockWriter) wordAt(p place) records.Word {
	return records.Word(binary.LittleEndian.Uint64(b.out[p:]))
}

// lose notes that a call's exit is missing. If its entry is in an earlier part,
// the reader infers that from the next Return or Resume note.
func (b *blockWriter) lose(f frame) {
	if f.Data >= 0 {
		b.lost = append(b.lost, f)
	}
}

// replaceLost replaces each lost entry with a note, and a TSCWrap that keeps the
// deltas after it right.
func (b *blockWriter) replaceLost() {
	b.tally.Read -= uint64(len(b.lost))
	b.tally.Unpaired += uint64(len(b.lost))
	if len(b.lost) == 0 {
		return
	}
	sort.Slice(b.lost, func(i, j int) bool { return b.lost[i].Data < b.lost[j].Data })
	replace := func(f frame) (with []byte, size int) {
		b.spare = records.AppendNoteEvent(b.spare[:0], b.tick(f.Start), 0, &records.EntryOnly{ID: b.flusher.ids[f.ID]})
		if size = records.FunctionSize; b.wordAt(f.Data).Kind() == records.EntryArg {
			size += records.MetadataSize
		}
		b.spare = records.PackTSCWrap(b.tick(f.Start)).Append(b.spare)
		return b.spare, size
	}
	extra := 0
	for _, f := range b.lost {
		with, size := replace(f)
		extra += len(with) - size
	}
	// Open the gaps from the back, so that each byte moves once.
	end := len(b.out)
	b.out = append(b.out, make([]byte, extra)...)
	for _, f := range slices.Backward(b.lost) {
		with, size := replace(f)
		after := int(f.Data) + size
		copy(b.out[after+extra:], b.out[after:end])
		extra -= len(with) - size
		copy(b.out[int(f.Data)+extra:], with)
		end = int(f.Data)
	}
}
