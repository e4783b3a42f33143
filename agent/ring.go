package agent

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/salvage"
	"github.com/contrail/contrail/internal/settings"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

// describe returns what every file of a new session says about it.
func describe(config *settings.Settings, clock tsc.Clock) records.Info {
	info := records.Info{
		PID: uint32(os.Getpid()), Run: rand.Uint64(), GoVersion: runtime.Version(),
		Settings: config.String(), Clock: clock.String(), Threshold: config.Threshold,
	}
	path, _ := os.Executable() // the patcher has just read it
	info.Program = filepath.Base(strings.TrimSuffix(path, " (deleted)"))
	info.Host, _ = os.Hostname()
	if build, ok := debug.ReadBuildInfo(); ok {
		info.Module = build.Main.Path
	}
	return info
}

// defaultRing is the most that a ring takes unasked, names and all, with up to 16 CPUs.
const defaultRing = 64 << 20

// makeRing saves the rings of dead predecessors and makes the session's own. It
// returns the lines to print if the session starts.
func (s *session) makeRing() (notes []string, err error) {
	ringDir := cmp.Or(s.config.RingDir, ring.DefaultDir)
	salvage.Sweep{RingDir: ringDir, Dir: s.dir, Program: s.info.Program, Report: func(path string, alone bool, err error) {
		if path == "" {
			failures.Inc()
			notes = append(notes, fmt.Sprintf("cannot save the ring of an earlier run: %v", err))
		} else if flushes.Inc(); alone { // a child's output may be its parent's input
			notes = append(notes, "an earlier run died; its last calls are in "+path)
		}
	}}.Run()

	o := ring.Options{Stream: s.config.Stream, Info: s.info, Dir: s.dir, MaxDisk: s.config.MaxDisk, Names: ring.NewNames(patcher.Len())}
	for id := uint32(1); int(id) < patcher.Len(); id++ {
		f := patcher.Func(id)
		o.Names.Add(f.Name(), f.File(), f.Line())
	}
	size := int64(defaultRing) * int64(max(runtime.GOMAXPROCS(0), 16)) / 16
	if limit := host.MemoryLimit(); limit != 0 {
		size = min(size, limit/16) // a snapshot takes up to twice as much again
	}
	if s.config.RingDir != "" {
		_ = os.MkdirAll(ringDir, 0o700) // Room reports a failure
	}
	room, inMemory, err := ring.Room(ringDir)
	s.fit(&o, min(size, room))
	if err == nil && int64(o.Size()) > 2*room {
		err = fmt.Errorf("the ring needs %d KiB, and %s has %d KiB free", o.Size()>>10, ringDir, 2*room>>10)
	}
	if err == nil {
		if err = s.createRing(ringDir, o); err == nil && !inMemory {
			notes = append(notes, fmt.Sprintf("ring_dir=%s is not a tmpfs, so traced calls may wait for the disk", ringDir))
		}
	}
	if err != nil {
		notes = append(notes, fmt.Sprintf("%v; the ring is in private memory, and will not survive a crash", err))
		s.fit(&o, size)
		s.ring, err = ring.Private(o)
	}
	return notes, err
}

// fit sets the geometry. What the settings leave open makes the ring about size bytes.
func (s *session) fit(o *ring.Options, size int64) {
	g := &o.Geometry
	*g = bufferqueue.Geometry{BufferSize: cmp.Or(s.config.BufferSize, settings.DefaultBufferSize), Buffers: s.config.BufferMax}
	if g.Buffers != 0 {
		return
	}
	// Each P holds a buffer, and as many again must hold history.
	least := min(4*runtime.GOMAXPROCS(0), bufferqueue.MaxBuffers)
	space := size - int64(o.Size()) - 4096
	for s.config.BufferSize == 0 && g.BufferSize > 4096 && space/int64(g.BufferSize) < int64(4*least) {
		g.BufferSize /= 2
	}
	const descriptor = 128
	g.Buffers = int(min(max(space/int64(g.BufferSize+descriptor), int64(least)), bufferqueue.MaxBuffers))
}

// createRing makes the ring's file, and the file in dir that names it.
func (s *session) createRing(ringDir string, o ring.Options) error {
	r, err := ring.Create(ringDir, o)
	if err != nil {
		return err
	}
	dir, err := s.saver.Open()
	if err == nil {
		defer dir.Close()
		if err = dir.WriteFile(ring.FileName(&s.info), []byte(r.Path+"\n"), 0o600); err == nil {
			s.ring = r
			return nil
		}
		_ = dir.Remove(ring.FileName(&s.info))
	}
	os.Remove(r.Path)
	r.Close()
	return err
}
