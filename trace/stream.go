package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/contrail/contrail/records"
)

// peekSize is enough of a file to hold its Info.
const peekSize = 256 << 10

// peekInfo returns the Info at the start of a Contrail log, or nil.
func peekInfo(log []byte) *records.Info {
	d, err := records.NewDecoder(log)
	if err != nil || d.Header().Notes() == 0 {
		return nil
	}
	for r, err := range d.All() {
		if err != nil {
			break
		}
		if event, ok := r.(records.CustomEvent); ok {
			note, _ := records.ParseNote(event.Data) // indexing reports the damage
			if info, ok := note.(*records.Info); ok {
				return info
			}
		}
	}
	return nil
}

// orderParts sorts the files of a stream, and drops copies of a part.
func (t *Trace) orderParts() error {
	for _, s := range t.sources {
		if s.info = peekInfo(s.data); s.info == nil || s.info.Part == 0 {
			return fmt.Errorf("%s: not a part of a stream", s.name)
		}
		if first := t.sources[0]; s.info.Run != first.info.Run {
			return fmt.Errorf("%s: not of the same stream as %s", s.name, first.name)
		}
	}
	slices.SortStableFunc(t.sources, func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.info.Part, b.info.Part), cmp.Compare(len(b.data), len(a.data)))
	})
	var parts []*source
	t.Files = nil
	for _, s := range t.sources {
		if len(parts) > 0 && parts[len(parts)-1].info.Part == s.info.Part {
			_ = s.close() // it was only read
			continue
		}
		parts, t.Files = append(parts, s), append(t.Files, s.name)
	}
	t.sources = parts
	return nil
}

// sumParts works out the window and the losses from the notes of all files.
func (t *Trace) sumParts() {
	holes, next := 0, uint32(1)
	for _, s := range t.sources {
		if info := s.info; info != nil {
			if t.Info == nil {
				t.Start = info.Start
			} else if info.Part > next {
				t.Lacks.Unread = append(t.Lacks.Unread, records.Span{From: t.Info.End, To: info.Start})
			}
			t.Info, t.End = info, max(t.End, info.End)
			t.Lacks.Threshold = max(t.Lacks.Threshold, info.Threshold)
			t.Lacks.Unfinished = info.Cause == records.CauseStream
			if info.Part > next {
				t.Lacks.MissingParts += int(info.Part - next)
				holes++
			}
			next = info.Part + 1
		}
		if s.holes = holes; s.damaged {
			holes++
		}
		if tally := s.tally; tally != nil {
			t.Lacks.Overwritten += tally.Overwritten
			t.Lacks.Dropped += tally.Dropped
			t.Lacks.Erased += tally.Erased
			t.Lacks.Gaps = append(t.Lacks.Gaps, tally.Gaps...)
		}
	}
}
