package export

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/contrail/contrail/trace"
)

const (
	// A batch's file has its number and its count of spans in its name.
	batchName      = "%012d-%d.json"
	rejectedSuffix = ".rejected"
)

// An Outbox is a folder that holds the batches not yet sent, and remembers what has been put in it.
type Outbox struct {
	Path string

	dir   *os.Root
	lock  *flock.Flock
	state state
	room  int      // the bytes that may be appended to the state's file
	queue []queued // oldest first
}

// A queued batch is a file in the outbox.
type queued struct {
	number uint64
	spans  int
	size   int64
}

func (q queued) name() string { return fmt.Sprintf(batchName, q.number, q.spans) }

// OpenOutbox opens an outbox, making it if need be. Only one process can have it open.
func OpenOutbox(path string) (_ *Outbox, err error) {
	o := &Outbox{Path: path, lock: flock.New(filepath.Join(path, "lock")), state: newState()}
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
	err := o.readState()
	isNew := errors.Is(err, fs.ErrNotExist) // whatever batches there are have no other record, so keep them
	if err != nil && !isNew {
		return err
	}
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
		case q.number > o.state.Batches && !isNew:
			err = cmp.Or(err, o.dir.Remove(q.name()))
		default:
			q.size, last = info.Size(), max(last, q.number)
			o.queue = append(o.queue, q)
		}
	}
	if err == nil && isNew {
		err = o.record(state{Batches: last})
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

// commit queues a trace's batches and records their calls: all of it or, on error, none.
func (o *Outbox) commit(path string, file readFile, c *choice, batches []batch) (err error) {
	r := &run{time.Now(), make(map[spanID]sentCall)}
	for _, call := range c.calls {
		if end := call.End; call.chosen {
			if call.State == trace.Running {
				end = math.MaxUint64 // any later trace may hold it
			}
			r.Calls[call.id] = sentCall{call.traceID, end}
		}
	}
	more := state{Batches: o.state.Batches, Runs: map[uint64]*run{file.Run: r}}
	if path != "" {
		more.Files = map[string]readFile{path: file}
	}
	var added []queued
	for _, b := range batches {
		more.Batches++
		added = append(added, queued{more.Batches, b.spans, int64(len(b.data))})
		if err = o.writeFile(added[len(added)-1].name(), b.data); err != nil {
			break
		}
	}
	if err == nil {
		err = o.record(more)
	}
	if err != nil {
		for _, q := range added {
			_ = o.dir.Remove(q.name()) // the first error says more
		}
		return err
	}
	o.queue = append(o.queue, added...)
	return nil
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
