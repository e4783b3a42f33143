package export

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/contrail/contrail/trace"
)

const (
	stateName = "state.json"
	// A batch's file has its number and its count of spans in its name.
	batchName      = "%012d-%d.json"
	rejectedSuffix = ".rejected"

	// runMemory is how long the calls of a run are remembered once all its traces are gone.
	runMemory = 7 * 24 * time.Hour
	// Up to callMemory calls of a run are all remembered, in case an old trace comes back.
	callMemory = 10_000
)

// An Outbox is a folder that holds the batches not yet sent, and remembers what has been put in it.
type Outbox struct {
	Path string

	dir   *os.Root
	lock  *flock.Flock
	state state
	queue []queued // oldest first
}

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

type queued struct {
	number uint64
	spans  int
	size   int64
}

func (q queued) name() string { return fmt.Sprintf(batchName, q.number, q.spans) }

// OpenOutbox opens an outbox, making it if need be. Only one process can have it open.
func OpenOutbox(path string) (_ *Outbox, err error) {
	o := &Outbox{Path: path, lock: flock.New(filepath.Join(path, "lock"))}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if o.dir, err = os.OpenRoot(path); err != nil {
		return nil, err
	}
	if locked, lockErr := o.lock.TryLock(); !locked {
		err = cmp.Or(lockErr, fmt.Errorf("another contrail export is using %s", path))
	} else {
		err = o.load()
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// Close lets another process open the outbox.
func (o *Outbox) Close() error { return cmp.Or(o.lock.Unlock(), o.dir.Close()) }

func (o *Outbox) load() error {
	data, err := o.dir.ReadFile(stateName)
	switch {
	case errors.Is(err, fs.ErrNotExist): // whatever batches there are have no other record, so keep them
		o.state.Batches = math.MaxUint64
	case err != nil:
		return err
	default:
		if err := json.Unmarshal(data, &o.state); err != nil {
			return fmt.Errorf("%s is damaged (%w); delete it to go on, and calls may be sent again", filepath.Join(o.Path, stateName), err)
		}
	}
	if o.state.Files == nil || o.state.Runs == nil {
		o.state.Files, o.state.Runs = make(map[string]readFile), make(map[uint64]*run)
	}
	maps.DeleteFunc(o.state.Runs, func(_ uint64, r *run) bool { return r == nil || r.Calls == nil })
	entries, err := fs.ReadDir(o.dir.FS(), ".")
	var last uint64
	for _, entry := range entries {
		var q queued
		if _, scanErr := fmt.Sscanf(entry.Name(), "%d-%d.json", &q.number, &q.spans); scanErr != nil {
			continue
		}
		info, statErr := entry.Info()
		switch {
		case statErr != nil || entry.Name() != q.name():
			last = max(last, q.number)
		case q.number > o.state.Batches:
			err = cmp.Or(err, o.dir.Remove(q.name()))
		default:
			q.size, last = info.Size(), max(last, q.number)
			o.queue = append(o.queue, q)
		}
	}
	if err == nil && o.state.Batches == math.MaxUint64 {
		o.state.Batches = last
		err = o.save()
	}
	return err
}

// Waiting returns the spans not yet sent, and the bytes that they take.
func (o *Outbox) Waiting() (spans int, size int64) {
	for _, q := range o.queue {
		spans, size = spans+q.spans, size+q.size
	}
	return spans, size
}

// Forget drops the record of what was queued, so that it can be again.
func (o *Outbox) Forget() {
	clear(o.state.Files)
	clear(o.state.Runs)
}

// sent returns the calls of a run that have been queued.
func (o *Outbox) sent(id uint64) map[spanID]sentCall {
	if r := o.state.Runs[id]; r != nil {
		return r.Calls
	}
	return nil
}

// commit queues a trace's batches and records their calls: all of it or, on error, none.
func (o *Outbox) commit(path string, file readFile, c *choice, batches []batch) (err error) {
	before := o.state
	o.state.Files, o.state.Runs = maps.Clone(before.Files), maps.Clone(before.Runs)
	r := &run{time.Now(), make(map[spanID]sentCall)}
	maps.Copy(r.Calls, o.sent(file.Run))
	for _, call := range c.calls {
		if end := call.End; call.chosen {
			if call.State == trace.Running {
				end = math.MaxUint64 // any later trace may hold it
			}
			r.Calls[call.id] = sentCall{call.traceID, end}
		}
	}
	if o.state.Runs[file.Run] = r; path != "" {
		o.state.Files[path] = file
	}
	var added []queued
	for _, b := range batches {
		o.state.Batches++
		added = append(added, queued{o.state.Batches, b.spans, int64(len(b.data))})
		if err = o.writeFile(added[len(added)-1].name(), b.data); err != nil {
			break
		}
	}
	if err == nil {
		err = o.save()
	}
	if err != nil {
		for _, q := range added {
			_ = o.dir.Remove(q.name()) // the first error says more
		}
		o.state = before
		return err
	}
	o.queue = append(o.queue, added...)
	return nil
}

// prune forgets the traces that are gone, and the calls that no later trace can
// hold: a run's window only moves forward. The next commit saves that.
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

func (o *Outbox) save() error {
	data, err := json.Marshal(&o.state)
	if err == nil {
		err = o.writeFile(stateName+".new", data)
	}
	if err == nil {
		err = o.dir.Rename(stateName+".new", stateName)
	}
	return err
}

// writeFile returns once the data is on the disk.
func (o *Outbox) writeFile(name string, data []byte) error {
	f, err := o.dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return cmp.Or(err, f.Sync(), f.Close())
}

// pop takes the oldest batch off the queue. If it was rejected, its file is kept under another name.
func (o *Outbox) pop(rejected bool) error {
	name := o.queue[0].name()
	if o.queue = o.queue[1:]; rejected {
		return o.dir.Rename(name, name+rejectedSuffix)
	}
	return o.dir.Remove(name)
}
