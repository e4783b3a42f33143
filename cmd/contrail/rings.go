package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/salvage"
	"github.com/contrail/contrail/trace"
)

// openPath is trace.Open, but a ring counts among the traces of its folder, and
// can be named itself. Reading one changes nothing.
func openPath(cmd *cobra.Command, path string) (*trace.Trace, error) {
	if stat, err := os.Stat(path); err == nil && !stat.IsDir() && strings.HasSuffix(path, ring.Suffix) {
		r, err := captureRing(path)
		if err != nil {
			return nil, err
		}
		defer r.flusher.Close()
		return r.open(nil)
	}
	saved, err := trace.Open(path)
	newest, rings := newestRing(cmd, path)
	if newest == nil {
		return saved, err
	}
	defer newest.flusher.Close()
	others := rings - 1
	var parts []string // of the ring's stream
	if err == nil {
		others += saved.Others
		info := newest.log.Info
		sameStream := saved.Info != nil && saved.Info.Run == info.Run && saved.Info.Part != 0
		switch {
		case sameStream && info.Part == 0: // the stream goes on, and its files hold more than its ring
			saved.Others = others
			return saved, nil
		case sameStream: // it died, and the ring is its last part
			parts = saved.Files
		case saved.Info != nil && saved.Info.WallNanos > info.WallNanos:
			saved.Others = others + 1
			return saved, nil
		default:
			others++
		}
		saved.Close()
	}
	t, err := newest.open(parts)
	if err == nil {
		t.Others = others
	}
	return t, err
}

// newestRing returns the newest of the rings that a folder names, or nil, and their
// number. It warns of those that it cannot read.
func newestRing(cmd *cobra.Command, dir string) (newest *capturedRing, rings int) {
	pointers, _ := salvage.Pointers(dir) // a file has none
	for _, pointer := range pointers {
		r, err := captureRing(pointer)
		if err != nil {
			warn(cmd, "warning: %v", err)
			continue
		}
		if rings++; newest == nil || r.log.Info.WallNanos > newest.log.Info.WallNanos {
			r, newest = newest, r
		}
		if r != nil { // the older of the two
			r.flusher.Close()
		}
	}
	return newest, rings
}

// A capturedRing is a copy of a ring's history. Its log is valid until its flusher is closed.
type capturedRing struct {
	pointer string
	log     *flush.Log
	flusher *flush.Flusher
}

func captureRing(pointer string) (*capturedRing, error) {
	r, err := salvage.Open(pointer, false)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	log, flusher, err := r.Capture(r.Dir, 0)
	if err != nil {
		flusher.Close()
		return nil, err
	}
	return &capturedRing{pointer, log, flusher}, nil
}

// open reads the ring's log, after the earlier parts of its stream. It goes
// through a temporary file, whose mapping outlives its name.
func (r *capturedRing) open(parts []string) (*trace.Trace, error) {
	file, err := os.CreateTemp("", "contrail-ring")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = r.log.WriteTo(file)
	if err := cmp.Or(err, file.Close()); err != nil {
		return nil, err
	}
	t, err := trace.OpenParts(append(parts, file.Name())...)
	if err == nil {
		t.Files[len(t.Files)-1] = r.pointer
	}
	return t, err
}
