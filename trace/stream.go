package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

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

// A candidate is a trace in a folder.
type candidate struct {
	files []string
	end   time.Time
}

// newest returns the files of the newest trace in a folder, and the number of other traces.
func newest(dir string) (files []string, others int, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, 0, err
	}
	var all []*candidate
	streams := make(map[uint64]*candidate)
	head := make([]byte, peekSize)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".xray") && !strings.HasPrefix(entry.Name(), "xray-log.") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		stat, err := os.Stat(path)
		if err != nil || !stat.Mode().IsRegular() {
			continue // the recorder may just have deleted it
		}
		info, end := peekFile(path, stat.ModTime(), head)
		c := new(candidate)
		if info != nil && info.Part > 0 {
			c = cmp.Or(streams[info.Run], c)
			streams[info.Run] = c
		}
		if c.files = append(c.files, path); len(c.files) == 1 {
			all = append(all, c)
		}
		if end.After(c.end) {
			c.end = end
		}
	}
	if len(all) == 0 {
		return nil, 0, fmt.Errorf("%s: the folder holds no trace (*.xray or xray-log.*)", dir)
	}
	slices.Reverse(all) // so that a tie goes to the last name
	return slices.MaxFunc(all, func(a, b *candidate) int { return a.end.Compare(b.end) }).files, len(all) - 1, nil
}

// peekFile returns a file's Info, if it has one, and the time at which it ends.
// A file whose very start is damaged gets the zero time, so that it hides no sound trace.
func peekFile(path string, modified time.Time, buffer []byte) (*records.Info, time.Time) {
	f, err := os.Open(path)
	if err != nil {
		return nil, modified // if it is chosen, the user learns why it cannot be read
	}
	defer f.Close()
	n, _ := io.ReadFull(f, buffer)
	t := Trace{Info: peekInfo(buffer[:n])}
	t.Header, _, err = records.ParseHeader(buffer[:n])
	if end, ok := t.Time(cmp.Or(t.Info, new(records.Info)).End); ok {
		return t.Info, end
	}
	if err != nil && !errors.Is(err, records.ErrNewer) || t.Info == nil && t.Header.Notes() != 0 {
		return nil, time.Time{}
	}
	return t.Info, modified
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
