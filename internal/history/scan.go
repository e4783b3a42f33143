package history

import (
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
)

// Metadata takes apart the metadata record that words starts with. It returns the
// record and the number of words that it takes with its payload, which is 0 if
// they are not all there.
func Metadata(words []records.Word) (p records.Packed, size int) {
	if len(words) < 2 {
		return p, 0
	}
	p, n := records.Packed{Lo: words[0], Hi: words[1]}, uint64(2)
	if p.Lo.MetadataKind() == records.KindCustomEvent {
		n += (uint64(uint32(p.Uint64(1))) + 7) / 8
	}
	if n > uint64(len(words)) {
		return p, 0
	}
	return p, int(n)
}

// Event returns the time and payload of the whole custom event that words starts with.
func Event(words []records.Word) (tsc uint64, payload []byte) {
	p := records.Packed{Lo: words[0], Hi: words[1]}
	return p.Uint64(5), raw.BytesOf(words[2:])[:uint32(p.Uint64(1))]
}

// scanner cuts buffers into runs.
type scanner struct {
	*Window
	cut     uint64 // records before this tick are from a time that is no longer whole
	latest  uint64
	notices []notice
	inside  bool // the CPU being scanned has passed the cut
}

// scanCPU scans one CPU's buffers, oldest first, from pos on, and advances pos.
func (s *scanner) scanCPU(buffers []*buffer, pos *Position, pause func()) {
	s.inside = false
	for _, b := range buffers {
		if b.Before.Bytes > pos.Bytes {
			return // the buffer before stopped short, at the window's end
		}
		if skip := (pos.Bytes - b.Before.Bytes) / 8; skip < uint64(len(b.words)) {
			end, count := s.scan(b, int(skip))
			pos.Bytes, pos.Records = b.Before.Bytes+8*uint64(max(end, int(skip))), pos.Records+count
		}
		if pause != nil {
			pause()
		}
	}
}

// scan reads a buffer, of which an earlier window had the first skip words. It
// stops at the window's end or at damage, and returns where, with the number of
// function records that it has passed.
func (s *scanner) scan(b *buffer, skip int) (end int, count uint64) {
	words := b.words
	var now, goroutine uint64
	var run *Run
	// open makes sure that the words from i on go into a run.
	open := func(i int) {
		if s.inside = true; run == nil {
			s.runs = append(s.runs, Run{Base: now, from: uint32(b.at + i), owner: goroutine<<16 | uint64(b.CPU)})
			run = &s.runs[len(s.runs)-1]
		}
	}
	for i := 0; i < len(words); end = i {
		if w := words[i]; !w.IsMetadata() {
			at := now + uint64(w.Delta())
			switch {
			case goroutine == 0 || !s.valid(w):
				return end, count
			case i < skip:
				now, i = at, i+1
			case at >= s.End:
				return end, count
			case !s.inside && at < s.cut:
				s.Tally.Overwritten++
				now, i, count = at, i+1, count+1
			default:
				open(i)
				var n int
				n, now = s.functions(words[i:], now)
				i, count = i+n, count+uint64(n)
				run.to, s.latest = uint32(b.at+i), max(s.latest, now)
			}
			continue
		}
		p, size := Metadata(words[i:])
		if size == 0 {
			return end, count
		}
		switch p.Lo.MetadataKind() {
		case records.KindNewBuffer:
			goroutine, now = logwriter.UnpackSwitch(p)
			run, goroutine = nil, goroutine&(1<<48-1)
		case records.KindTSCWrap:
			now = p.Uint64(1)
		case records.KindCallArg:
		case records.KindPID: // a brake record
			if id := uint32(p.Uint64(1)); i >= skip && (s.inside || now >= s.cut) {
				s.add(Change{Span: records.Span{From: now, To: now}, Was: ring.Patched, State: ring.Muted, Ranges: []uint32{id, id + 1}})
			}
		case records.KindCustomEvent:
			switch at, payload := Event(words[i:]); {
			case goroutine == 0 || len(payload) == 0 || i >= skip && at >= s.End:
				return end, count
			case i < skip || !s.inside && at < s.cut:
			case goroutine == logwriter.ControlGoroutine:
				s.notices = append(s.notices, notice{at, string(payload)})
			default:
				open(i)
				s.latest = max(s.latest, at)
			}
		default:
			return end, count
		}
		if i += size; run != nil {
			run.to = uint32(b.at + i)
		}
	}
	return end, count
}

func (s *scanner) valid(w records.Word) bool {
	return int(w.FuncID()) < len(s.Seen) && w.Kind() <= records.EntryArg
}

// functions passes over the valid function records at the start of words that
// are within the window. It returns their number and the time of the last.
func (s *scanner) functions(words []records.Word, now uint64) (int, uint64) {
	const metadataOrBadKind = 1 | 8
	seen, end := s.Seen, s.End
	for i, w := range words {
		id, at := int(w.FuncID()), now+uint64(w.Delta())
		if w&metadataOrBadKind != 0 || id >= len(seen) || at >= end {
			return i, now
		}
		seen[id], now = true, at
	}
	return len(words), now
}
