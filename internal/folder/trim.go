package folder

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxTraces bounds the number of a program's traces, since each new one costs a look at them all.
const maxTraces = 2000

// Trim deletes the program's oldest traces until they take at most limit bytes,
// and at most half of the room that they could take. It spares the newest. It also
// removes what dead processes left unfinished.
func (f *Folder) Trim(limit int64) error {
	files, err := f.list()
	if err != nil {
		return err
	}
	type trace struct {
		file
		size int64
		time time.Time
	}
	byName := map[string]*trace{}
	var traces []*trace
	var total int64
	for _, each := range files {
		info, err := f.Lstat(each.name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if each.temp {
			f.removeAbandoned(each.name, info)
			continue
		}
		each.name = strings.TrimSuffix(each.name, filepath.Ext(each.name))
		t := byName[each.name]
		if t == nil {
			t = &trace{file: each, time: info.ModTime()}
			byName[each.name], traces = t, append(traces, t)
		}
		t.size, total = t.size+info.Size(), total+info.Size()
	}
	if free, known := freeSpace(f.Name()); known {
		limit = min(limit, (free+total)/2)
	}
	slices.SortFunc(traces, func(a, b *trace) int { return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.seq, b.seq)) })
	for ; len(traces) > 1 && total > limit || len(traces) > maxTraces; traces = traces[1:] {
		for _, suffix := range []string{LogSuffix, mapSuffix} {
			if err := f.Remove(traces[0].name + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		total -= traces[0].size
	}
	return nil
}

func (f *Folder) removeAbandoned(name string, info fs.FileInfo) {
	// An empty file may be one whose writer is about to lock it.
	if info.Size() == 0 && time.Since(info.ModTime()) < time.Minute {
		return
	}
	if file, err := f.Open(name); err == nil {
		defer file.Close()
		if tryLock(file) {
			_ = f.Remove(name)
		}
	}
}
