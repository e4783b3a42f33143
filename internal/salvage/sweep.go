package salvage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/contrail/contrail/internal/filename"
	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/internal/ring"
)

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
		switch {
		// The folder may have been lost with a container, or be mounted elsewhere now.
		case r.Info.Program == s.Program && (r.Dir == s.Dir || r.findPointer(s.Dir) == nil):
			path, err := r.Save(s.Dir, folder.Create)
			if s.Report(path, alone, err); path == "" {
				failed = append(failed, r)
			}
		case errors.Is(r.findPointer(r.Dir), fs.ErrNotExist) && r.Local():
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
		if r.findPointer(r.Dir) == nil {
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
		if !strings.HasPrefix(name, filename.Safe(s.Program)+".") || ring.IsFile(name) && s.Dir == s.RingDir {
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
