package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const (
	// The state's file has a whole state on its first line, and what one trace added
	// on each later one. It is written anew once it has doubled, so that the cost of a
	// trace does not grow with the number before it.
	stateName = "state.json"

	// runMemory is how long the calls of a run are remembered once all its traces are gone.
	runMemory = 7 * 24 * time.Hour
	// Up to callMemory calls of a run are all remembered, in case an old trace comes back.
	callMemory = 10_000
)

// A state is the record of what has been put in an outbox.
type state struct {
	// Batches counts those committed. A file with a higher number is the leftover of a crash.
	Batches uint64
	// Files has the traces that were read, by absolute path.
	Files map[string]readFile
	Runs  map[uint64]*run
}

type readFile struct {
	// Stamp tells the file and the settings that it was read with.
	Stamp      string
	Run, Start uint64
	Part       uint32
}

// A run is what was queued from one start of a recorder.
type run struct {
	Seen  time.Time
	Calls map[spanID]sentCall
}

type sentCall struct {
	Trace traceID
	End   uint64 // a tick
}

func newState() state { return state{Files: make(map[string]readFile), Runs: make(map[uint64]*run)} }

func (s *state) add(more state) {
	s.Batches = more.Batches
	maps.Copy(s.Files, more.Files)
	for id, r := range more.Runs {
		if r == nil {
			continue
		}
		if s.Runs[id] == nil {
			s.Runs[id] = &run{Calls: make(map[spanID]sentCall, len(r.Calls))}
		}
		s.Runs[id].Seen = r.Seen
		maps.Copy(s.Runs[id].Calls, r.Calls)
	}
}

// readState returns an error that is fs.ErrNotExist if there is no state yet.
func (o *Outbox) readState() error {
	data, err := o.dir.ReadFile(stateName)
	if err != nil {
		return err
	}
	lines := bytes.Split(bytes.TrimSpace(data), []byte("\n"))
	o.room = 2*len(lines[0]) - len(data)
	for i, line := range lines {
		var more state
		if err := json.Unmarshal(line, &more); err == nil {
			o.state.add(more)
		} else if i > 0 && i == len(lines)-1 { // a crash cut it short, so it was never committed
			o.room = 0
		} else {
			return fmt.Errorf("%s is damaged (%w); delete it to go on, and calls may be sent again", filepath.Join(o.Path, stateName), err)
		}
	}
	return nil
}

// record adds to the state, on the disk and then in memory.
func (o *Outbox) record(more state) error {
	line, err := json.Marshal(more)
	if err != nil {
		return err
	}
	line = append([]byte("\n"), line...)
	if len(line) > o.room || o.appendState(line) != nil {
		o.room = 0
		whole, err := json.Marshal(o.state)
		if err == nil {
			err = o.writeFile(stateName+".new", append(whole, line...))
		}
		if err == nil {
			err = o.dir.Rename(stateName+".new", stateName)
		}
		if err != nil {
			return err
		}
		o.room = len(whole)
	}
	o.room -= len(line)
	o.state.add(more)
	return nil
}

// appendState returns once the line is on the disk. If it fails, it takes the line back.
func (o *Outbox) appendState(line []byte) error {
	f, err := o.dir.OpenFile(stateName, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	end, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err = f.Write(line); err == nil {
		err = f.Sync()
	}
	if err != nil {
		return errors.Join(err, f.Truncate(end))
	}
	return nil
}

// Forget drops the record of what was queued, so that it can be again.
func (o *Outbox) Forget() {
	clear(o.state.Files)
	clear(o.state.Runs)
	o.room = 0
}

// sent returns the calls of a run that have been queued.
func (o *Outbox) sent(id uint64) map[spanID]sentCall {
	if r := o.state.Runs[id]; r != nil {
		return r.Calls
	}
	return nil
}

// prune forgets the traces that are gone, and the calls that no later trace can
// hold: a run's window only moves forward. That is saved when the file is next
// written anew.
func (o *Outbox) prune() {
	oldest := make(map[uint64]uint64) // by run, the earliest start of a trace that is left
	for path, file := range o.state.Files {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			delete(o.state.Files, path)
		} else if start, ok := oldest[file.Run]; !ok || file.Start < start {
			oldest[file.Run] = file.Start
		}
	}
	for id, r := range o.state.Runs {
		if start, left := oldest[id]; left && len(r.Calls) > callMemory {
			maps.DeleteFunc(r.Calls, func(_ spanID, c sentCall) bool { return c.End < start })
		} else if !left && time.Since(r.Seen) > runMemory {
			delete(o.state.Runs, id)
		}
	}
}
