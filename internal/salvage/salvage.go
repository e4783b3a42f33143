// Package salvage turns the rings of other processes, dead or alive, into
// traces, and keeps dead rings from piling up in memory.
package salvage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/records"
)

// A Ring is another process's ring, opened for reading.
type Ring struct {
	*ring.Ring
	Alive bool
}

// Pointers returns the files in dir that are rings or hold the path of one.
func Pointers(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ring.Suffix) && e.Type().IsRegular() {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths, err
}

// Strays returns the rings in the default ring_dir that belong to dir but have lost
// their pointers there, as to a cleaner of temporary files.
func Strays(dir string) (strays []string) {
	dir, _ = filepath.Abs(dir) // on failure nothing matches
	paths, _ := Pointers(ring.DefaultDir)
	for _, path := range paths {
		if r, err := Open(path, false); err == nil {
			if r.findPointer(dir) != nil && r.Dir == dir && r.Local() {
				strays = append(strays, path)
			}
			r.Close()
		}
	}
	return strays
}

// Open opens the ring that a pointer names, or that is at that path itself.
// With claim, no other process saves a dead ring until Close.
func Open(pointer string, claim bool) (*Ring, error) {
	info, err := os.Lstat(pointer)
	if err != nil {
		return nil, err
	}
	path := pointer
	const longestPath = 4096
	if info.Size() <= longestPath {
		text, err := os.ReadFile(pointer)
		if err != nil {
			return nil, err
		}
		if path = strings.TrimSpace(string(text)); !ring.IsFile(filepath.Base(path)) {
			return nil, fmt.Errorf("%s: %w", pointer, ring.ErrNotRing)
		}
	}
	r, alive, err := ring.Open(path, folder.Owner(info), claim)
	if err != nil {
		return nil, err
	}
	return &Ring{r, alive}, nil
}

// Capture returns the log of all that the ring holds, within limit bytes if that
// is not 0. For a dead stream that is the part after those in dir. Close the flusher after use.
func (r *Ring) Capture(dir string, limit int) (*flush.Log, *flush.Flusher, error) {
	req := flush.Request{Request: history.Request{Ended: !r.Alive, Limit: limit}, Cause: records.CauseCrash}
	f := flush.Snapshot(r.Ring)
	if r.Alive {
		req.Cause = records.CauseLive
	} else if r.Stream() {
		f = flush.Resume(r.Ring, func(seq uint64) bool {
			_, err := os.Lstat(filepath.Join(dir, folder.Name(r.Info.Program, r.Info.PID, seq)+folder.LogSuffix))
			return err == nil
		})
	}
	log, err := f.Capture(req)
	return log, f, err
}

// Save writes a trace into dir, through open. A dead ring, which the caller has
// claimed, is then freed.
func (r *Ring) Save(dir string, open func(path, program string) (*folder.Folder, error)) (path string, err error) {
	saver := flush.Saver{Open: func() (*folder.Folder, error) { return open(dir, r.Info.Program) }, MaxDisk: r.MaxDisk()}
	log, f, err := r.Capture(dir, saver.Fit())
	defer f.Close()
	if err != nil {
		return "", err
	}
	if path, err = saver.Save(log, new(uint64)); path != "" && !r.Alive {
		err = errors.Join(err, r.free(dir))
	}
	return path, err
}

// findPointer returns nil if the ring's pointer is in dir.
func (r *Ring) findPointer(dir string) error {
	_, err := os.Lstat(filepath.Join(dir, ring.FileName(&r.Info)))
	return err
}

// free removes the ring and its pointer in dir.
func (r *Ring) free(dir string) error {
	os.Remove(filepath.Join(dir, ring.FileName(&r.Info)))
	return os.Remove(r.Path)
}
