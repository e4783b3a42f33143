// Package flush turns a ring's buffers into FDR version 3 logs that stock
// llvm-xray reads without rescue flags. To that end a log has one block for each
// goroutine, every block starts at one shared time, time never goes back within a
// block, and every exit matches the entry on top of its stack. Half of a call
// whose other half is missing becomes a note, so that no tool can time it.
//
// It is not meant for users, and its API may change in any release. A service
// writes logs with agent.Snapshot and agent.SaveSnapshot.
package flush

import (
	"slices"

	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/records"
)

// A Flusher makes logs from one ring: a snapshot, or the parts of a stream.
type Flusher struct {
	reader history.Reader
	stream bool   // its logs are parts
	live   bool   // it runs in the ring's own process, and saves its state there
	part   uint32 // the number of the last

	// A log numbers only the functions that it holds.
	ids   []uint32 // by the ring's id; 0 until it is seen
	names []records.FunctionName
	named map[records.FunctionName]uint32

	open    history.Open[place] // at the end of the last part
	scratch raw.Scratch[byte]
}

// Snapshot returns a flusher whose log is all that the ring holds.
func Snapshot(r *ring.Ring) *Flusher {
	return &Flusher{
		reader: history.Reader{Ring: r}, ids: make([]uint32, r.IDs()),
		named: map[records.FunctionName]uint32{}, open: history.Open[place]{},
	}
}

// Stream returns a flusher whose logs follow on from each other.
func Stream(r *ring.Ring) *Flusher {
	f := Snapshot(r)
	f.stream, f.live = true, true
	return f
}

// Close frees the flusher's working memory, and with it the last Log.
func (f *Flusher) Close() {
	f.reader.Close()
	f.scratch.Free()
}

// Positions returns how far the logs so far reach in each CPU's records.
func (f *Flusher) Positions() []history.Position { return f.reader.Positions }

// A Request describes the log to make.
type Request struct {
	history.Request
	Cause, Reason string
	Trigger       records.Trigger // with ticks as the ring has them
}

// A Log is captured history that is ready to be written. It no longer needs the ring.
type Log struct {
	Info records.Info

	tally     records.Tally // whole once the log has been written
	flusher   *Flusher
	window    *history.Window
	header    records.Header
	muted     records.Muted
	origin    uint64
	threshold uint64
	pause     func()
}

// Capture copies history out of the ring. Writers do not wait for it. A stream's
// log must be written before the next is captured.
func (f *Flusher) Capture(req Request) (*Log, error) {
	r := f.reader.Ring
	// Read before the window ends, so that any change since is in the window.
	states := slices.Clone(r.States()[:r.FirstRegion()])
	req.Drains = f.live
	w, err := f.reader.Next(req.Request)
	if err != nil {
		return nil, err
	}
	l := &Log{Info: r.Info, flusher: f, window: w, header: r.Header(), origin: r.Origin(), threshold: r.Threshold(), pause: req.Pause}
	if l.pause == nil {
		l.pause = func() {}
	}
	if f.stream {
		f.part++
	}
	l.Info.Part, l.Info.Cause, l.Info.Reason = f.part, req.Cause, req.Reason
	l.Info.Start, l.Info.End = l.tick(w.Start), l.tick(w.End)
	l.Info.WallTick, l.Info.WallNanos = l.Info.End, r.Wall(w.End)
	l.Info.Trigger = req.Trigger
	l.Info.Trigger.Start, l.Info.Trigger.End = l.tick(req.Trigger.Start), l.tick(req.Trigger.End)
	for id, seen := range w.Seen {
		if seen && id != 0 {
			f.number(uint32(id))
		}
	}
	for _, m := range mutedSpans(w, states) {
		m.ID, m.From, m.To = f.number(m.ID), l.tick(m.From), l.tick(m.To)
		l.muted.List = append(l.muted.List, m)
	}
	l.tally = w.Tally
	l.tally.Gaps = nil
	for _, gap := range w.Tally.Gaps {
		if gap.To >= w.Start {
			l.tally.Gaps = append(l.tally.Gaps, records.Span{From: l.tick(max(gap.From, w.Start)), To: l.tick(gap.To)})
		}
	}
	return l, nil
}

// tick moves a time to the log's scale, which starts with the recording: stock
// tools lose precision on large values.
func (l *Log) tick(t uint64) uint64 { return max(t, l.origin) - l.origin }

// number returns the log's id for one of the ring's. The instances of a generic
// function share one.
func (f *Flusher) number(id uint32) uint32 {
	if f.ids[id] == 0 {
		name := f.reader.Ring.Name(id)
		if f.ids[id] = f.named[name]; f.ids[id] == 0 {
			f.ids[id] = uint32(len(f.names) + 1)
			f.named[name] = f.ids[id]
			name.ID = f.ids[id]
			f.names = append(f.names, name)
		}
	}
	return f.ids[id]
}

// Empty reports whether the log has no record, and none was lost.
func (l *Log) Empty() bool {
	return len(l.window.Goroutines) == 0 && l.tally.Dropped+l.tally.Overwritten == 0
}
