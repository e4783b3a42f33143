// Package salvage turns the rings of other processes, dead or alive, into
// traces, and keeps dead rings from piling up in memory.
package salvage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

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

// Pointers returns the files in dir that name rings.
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
			if _, err := os.Lstat(filepath.Join(dir, ring.FileName(&r.Info))); err != nil && r.Dir == dir && r.Local() {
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

func (r *Ring) free(dir string) error {
	os.Remove(filepath.Join(dir, ring.FileName(&r.Info)))
	return os.Remove(r.Path)
}

// A Sweep is what a starting process does about the dead rings of its user.
type Sweep struct {
	RingDir, Dir, Program string
	// Report is told of each trace of this program that is saved, and of each failure.
	// Alone is false if another process of the program records in Dir.
	Report func(path string, alone bool, err error)
}

// Dead rings of other programs, or of other folders, wait for their own next
// start or for a reader. Past this number the oldest are dealt with here.
const patience = 2

// Run saves the rings of this program's dead predecessors into Dir. Any other
// dead ring whose pointer is gone has been given up with its folder, and is freed.
func (s Sweep) Run() {
	var others, failed []*Ring
	dead, alone := s.claim()
	for _, r := range dead {
		defer r.Close()
		_, err := os.Lstat(filepath.Join(r.Dir, ring.FileName(&r.Info)))
		_, errHere := os.Lstat(filepath.Join(s.Dir, ring.FileName(&r.Info)))
		switch gone := errors.Is(err, fs.ErrNotExist); {
		// The folder may have been lost with a container, or be mounted elsewhere now.
		case r.Info.Program == s.Program && (r.Dir == s.Dir || errHere == nil):
			path, err := r.Save(s.Dir, folder.Create)
			if s.Report(path, alone, err); path == "" {
				failed = append(failed, r)
			}
		case gone && r.Local():
			_ = r.free(r.Dir)
		default:
			others = append(others, r)
		}
	}
	// On a full disk, keep only the latest evidence.
	for _, r := range failed[min(1, len(failed)):] {
		_ = r.free(s.Dir)
	}
	for _, r := range others[min(patience, len(others)):] {
		if _, err := os.Lstat(filepath.Join(r.Dir, ring.FileName(&r.Info))); err == nil {
			_, _ = r.Save(r.Dir, folder.Create) // its own folder is where its user will look
		}
		_ = r.free(r.Dir)
	}
}

// claim opens and locks the dead rings, the newest first. It removes what is left
// of rings that were never finished or that a reboot took.
func (s Sweep) claim() (dead []*Ring, alone bool) {
	alone = true
	paths := map[string]bool{}
	pointers, _ := Pointers(s.Dir)
	for _, pointer := range pointers {
		name := filepath.Base(pointer)
		if !strings.HasPrefix(name, folder.SafeName(s.Program)+".") || ring.IsFile(name) && s.Dir == s.RingDir {
			continue
		}
		text, _ := os.ReadFile(pointer)
		path := strings.TrimSpace(string(text))
		if _, err := os.Lstat(path); err == nil && ring.IsFile(filepath.Base(path)) {
			paths[path] = true
		} else if stale(pointer, 24*time.Hour) { // younger ones may be another container's
			os.Remove(pointer)
		}
	}
	inRingDir, _ := Pointers(s.RingDir)
	for _, path := range inRingDir {
		paths[path] = ring.IsFile(filepath.Base(path))
	}
	for path, isRing := range paths {
		if !isRing {
			continue
		}
		switch r, alive, err := ring.Open(path, os.Geteuid(), true); {
		case err == nil && alive:
			alone = alone && (r.Info.Program != s.Program || r.Dir != s.Dir)
			r.Close()
		case err == nil:
			dead = append(dead, &Ring{Ring: r})
		case !alive && (errors.Is(err, ring.ErrNotRing) || errors.Is(err, ring.ErrEmpty) && stale(path, time.Minute)):
			os.Remove(path) // its writer died while making it
		}
	}
	slices.SortFunc(dead, func(a, b *Ring) int { return int(int64(b.Wall(b.Heartbeat())-a.Wall(a.Heartbeat())) / 1e6) })
	return dead, alone
}

func stale(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
}
