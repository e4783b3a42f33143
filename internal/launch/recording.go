package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/contrail/contrail/internal/filename"
	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/salvage"
	"github.com/contrail/contrail/internal/settings"
)

// A Recording is what one command leaves in a folder of traces.
type Recording struct {
	Dir string
	// Variable is the entry for the environment of the programs. Its paths are
	// absolute, since each test runs in its package's folder.
	Variable string

	fresh  bool            // the folder was made for this recording
	before map[string]bool // the names that it held already
}

// defaults favour exact counts over speed, since a person is waiting for them.
const defaults = "budget=off"

// NewRecording readies the folder for programs that are to run with the given value
// of CONTRAIL, which may be empty. It returns nil if that turns tracing off.
func NewRecording(text string) (*Recording, error) {
	if text = strings.TrimSpace(text); text == "" {
		text = defaults
	}
	config, err := settings.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.Variable, err)
	}
	if !config.On {
		return nil, nil
	}
	r := &Recording{Dir: config.Dir, fresh: config.Dir == "", before: map[string]bool{}}
	if r.fresh {
		r.Dir, err = freshDir(folder.Default())
	} else {
		err = create(r.Dir)
	}
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(r.Dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		r.before[e.Name()] = true
	}
	config.Dir = r.Dir
	r.Variable = settings.Variable + "=" + config.Encode()
	return r, nil
}

// create makes a folder if need be, and refuses one that another user could tamper with.
func create(dir string) error {
	f, err := folder.Create(dir, "")
	if err != nil {
		return err
	}
	return f.Close()
}

// A Process is one that left traces.
type Process struct {
	PID   int
	Files []string // oldest first
	Size  int64
}

// Collect saves the rings of processes that died, and returns the processes that
// have left traces, the largest first. In a folder that others may write to, it
// takes only the named programs. What it returns is valid even with an error.
func (r *Recording) Collect(programs []string) ([]Process, error) {
	ours := func(name string) bool {
		return !r.before[name] && (r.fresh || slices.ContainsFunc(programs, func(program string) bool {
			return strings.HasPrefix(name, filename.Safe(program)+".")
		}))
	}
	pointers, failed := salvage.Pointers(r.Dir)
	for _, pointer := range pointers {
		if ours(filepath.Base(pointer)) {
			failed = errors.Join(failed, r.saveDead(pointer))
		}
	}
	entries, _ := os.ReadDir(r.Dir) // Pointers has told of a failure
	var processes []Process
	var last string
	for _, e := range entries {
		name, isLog := strings.CutSuffix(e.Name(), folder.LogSuffix)
		name = strings.TrimSuffix(name, filepath.Ext(name)) // PROGRAM.PID
		pid, pidErr := strconv.Atoi(strings.TrimPrefix(filepath.Ext(name), "."))
		info, err := e.Info()
		if !isLog || !ours(e.Name()) || pidErr != nil || err != nil {
			continue
		}
		if name != last {
			processes, last = append(processes, Process{PID: pid}), name
		}
		p := &processes[len(processes)-1]
		p.Files, p.Size = append(p.Files, filepath.Join(r.Dir, e.Name())), p.Size+info.Size()
	}
	slices.SortStableFunc(processes, func(a, b Process) int { return cmp.Compare(b.Size, a.Size) })
	return processes, failed
}

func (r *Recording) saveDead(pointer string) error {
	dead, err := salvage.Open(pointer, true)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ring.ErrNotRing) {
		return nil // another process has saved it, or its own died while making it
	}
	if err != nil {
		return err
	}
	defer dead.Close()
	if !dead.Alive {
		_, err = dead.Save(r.Dir, folder.Create)
	}
	return err
}

// Close removes the folder if it was made for nothing.
func (r *Recording) Close() {
	if r != nil && r.fresh {
		os.Remove(r.Dir) // fails unless it is empty
	}
}
