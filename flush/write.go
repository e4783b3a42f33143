package flush

import (
	"io"
	"math"
	"slices"

	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/records"
)

// chunk is how many bytes gather before a write, and the most that one write takes.
// Larger writes get larger folios from the page cache, and in a virtual machine that
// reports free pages those have first to be faulted back in: 380 MB/s against 4 GB/s.
const chunk = 64 << 10

// WriteTo writes the log. Call it once. After an error it still goes through all
// the records, so that a stream's next part finds the right calls open.
func (l *Log) WriteTo(w io.Writer) (int64, error) {
	f, window := l.flusher, l.window
	largest := 0
	for _, g := range window.Goroutines {
		largest = max(largest, g.Words)
	}
	// Should a block outgrow this, append moves it to the heap.
	scratch, err := f.scratch.Take(2*chunk + 16*largest)
	b := blockWriter{Log: l, sink: sink{w: w, err: err, pause: l.pause}, out: scratch[:0]}

	b.out = l.header.Append(b.out)
	notes := []records.Note{&l.Info}
	for names := range slices.Chunk(f.names, 1024) {
		notes = append(notes, &records.Functions{List: names})
	}
	b.describe(append(notes, &l.muted)...)

	f.open.Sift(window)
	threads := threadIDs{window: window}
	for i := range window.Goroutines {
		b.goroutine(&window.Goroutines[i], threads.of(window.Goroutines[i].ID))
		if len(b.out) >= chunk {
			b.write(b.out)
			b.out = b.out[:0]
		}
	}
	t := &l.tally
	t.Written = t.Read + t.Unpaired + t.Overwritten + t.Dropped + t.Erased
	b.describe(t)
	b.write(b.out)
	return b.written, b.err
}

// sink is a writer that remembers its first error.
type sink struct {
	w       io.Writer
	pause   func()
	written int64
	err     error
}

func (s *sink) write(p []byte) {
	for ; len(p) > 0 && s.err == nil; s.pause() {
		var n int
		n, s.err = s.w.Write(p[:min(len(p), chunk)])
		p, s.written = p[min(len(p), chunk):], s.written+int64(n)
	}
}

// preamble opens a block at the window's start, and returns where.
func (b *blockWriter) preamble(thread uint32, cpu uint16) (start int) {
	start = len(b.out)
	info := &b.Info
	wall := info.WallNanos - uint64(float64(info.End-info.Start)/float64(b.header.Frequency)*1e9)
	for _, p := range [...]records.Packed{
		records.PackBufferExtents(0), records.PackNewBuffer(thread), records.PackWallclock(wall/1e9, uint32(wall%1e9/1e3)),
		records.PackPID(info.PID), records.PackNewCPUID(cpu, info.Start),
	} {
		b.out = p.Append(b.out)
	}
	return start
}

// seal fills in the size of the block at start.
func (b *blockWriter) seal(start int) {
	records.PackBufferExtents(uint64(len(b.out) - start - records.MetadataSize)).Append(b.out[:start])
}

// describe writes a block of thread 0 with notes about the whole log.
func (b *blockWriter) describe(notes ...records.Note) {
	start := b.preamble(0, 0)
	for _, n := range notes {
		b.out = records.AppendNoteEvent(b.out, b.Info.Start, 0, n)
	}
	b.seal(start)
}

// threadIDs fits goroutine ids into the format's 32 bits.
type threadIDs struct {
	window *history.Window
	taken  map[uint32]bool
}

// maxThread is the last id that llvm-xray's hash tables accept.
const maxThread = math.MaxUint32 - 2

func (t *threadIDs) of(goroutine uint64) uint32 {
	if goroutine <= maxThread {
		return uint32(goroutine)
	}
	if t.taken == nil {
		t.taken = map[uint32]bool{0: true}
		for _, g := range t.window.Goroutines {
			if g.ID <= maxThread {
				t.taken[uint32(g.ID)] = true
			}
		}
	}
	id := uint32(goroutine)
	for t.taken[id] || id > maxThread {
		id += 0x9e3779b1 // odd, so it visits every id; large, so it leaves a crowd
	}
	t.taken[id] = true
	return id
}
