// Package folder keeps a folder of traces: it checks that no other user can
// tamper with it, puts files there atomically, and keeps them within a size.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// The suffixes of a trace's two files, and of either while it is being written.
const (
	LogSuffix  = ".xray"
	MapSuffix  = ".map"
	tempSuffix = ".tmp"
)

// A Folder is an open folder, as seen by one program. Holding it open means that
// renaming a parent folder cannot redirect what is written.
type Folder struct {
	*os.Root
	program string
}

// Default returns the folder that traces go to when the settings name none.
func Default() string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("contrail-%d", os.Geteuid()))
}

// Create opens a program's folder, making it if need be, and refuses one that
// another user could tamper with.
func Create(path, program string) (*Folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	f, err := Open(path, program)
	if err != nil {
		return nil, err
	}
	if err := f.checkOwner(path); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Open opens a folder as it is.
func Open(path, program string) (*Folder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Folder{root, SafeName(program)}, nil
}

// SafeName makes a program's name fit to start a file's name.
func SafeName(program string) string {
	const longest = 100
	name := strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(program[:min(len(program), longest)], "_"))
	return cmp.Or(strings.TrimLeft(name, "."), "program")
}

// Name returns the name of a trace's files, without the suffix.
func Name(program string, pid uint32, seq uint64) string {
	return fmt.Sprintf("%s.%d.%04d", SafeName(program), pid, seq)
}

// A file is one of the program's traces, maps or unfinished files.
type file struct {
	name string
	pid  uint32
	seq  uint64
	temp bool
}

func (f *Folder) list() ([]file, error) {
	dir, err := f.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	var files []file
	for _, name := range names {
		rest, temp := strings.CutSuffix(name, tempSuffix)
		if temp {
			rest = strings.TrimPrefix(rest, ".")
		}
		rest, ours := strings.CutPrefix(rest, f.program+".")
		parts := strings.Split(rest, ".")
		if !ours || len(parts) != 3 || "."+parts[2] != LogSuffix && "."+parts[2] != MapSuffix {
			continue
		}
		pid, pidErr := strconv.ParseUint(parts[0], 10, 32)
		seq, seqErr := strconv.ParseUint(parts[1], 10, 63)
		if pidErr == nil && seqErr == nil {
			files = append(files, file{name, uint32(pid), seq, temp})
		}
	}
	return files, err
}

// A Draft is a trace being written. Its files are hidden until Commit.
type Draft struct {
	Seq uint64

	folder *Folder
	name   string
	files  []*os.File // the log and the map, locked so that Trim leaves them alone
}

// Draft starts a trace of a process. Its sequence number is above after, and
// above any in the folder: another process may have had the same pid.
func (f *Folder) Draft(pid uint32, after uint64) (*Draft, error) {
	files, err := f.list()
	if err != nil {
		return nil, err
	}
	for _, other := range files {
		if other.pid == pid {
			after = max(after, other.seq)
		}
	}
	for seq := after + 1; ; seq++ {
		d := &Draft{Seq: seq, folder: f, name: Name(f.program, pid, seq)}
		err := d.create(LogSuffix)
		if _, statErr := f.Lstat(d.name + LogSuffix); err == nil && statErr == nil {
			err = fs.ErrExist
		}
		if err == nil {
			err = d.create(MapSuffix)
		}
		if err == nil {
			return d, nil
		}
		if d.Discard(); !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
}

func (d *Draft) temp(suffix string) string { return "." + d.name + suffix + tempSuffix }

func (d *Draft) create(suffix string) error {
	file, err := d.folder.OpenFile(d.temp(suffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		tryLock(file)
		d.files = append(d.files, file)
	}
	return err
}

// Write fills the draft's two files.
func (d *Draft) Write(log io.WriterTo, sidecar []byte) error {
	if _, err := log.WriteTo(d.files[0]); err != nil {
		return err
	}
	_, err := d.files[1].Write(sidecar)
	return err
}

// Commit puts the map and then the log in place, and returns the log's path.
func (d *Draft) Commit() (string, error) {
	for _, suffix := range []string{MapSuffix, LogSuffix} {
		if err := d.folder.Rename(d.temp(suffix), d.name+suffix); err != nil {
			return "", err
		}
	}
	files := d.files
	d.files = nil
	return filepath.Join(d.folder.Name(), d.name+LogSuffix), errors.Join(files[0].Close(), files[1].Close())
}

// Discard removes a draft that has not been committed.
func (d *Draft) Discard() {
	for i, file := range d.files {
		_ = d.folder.Remove(d.temp([]string{LogSuffix, MapSuffix}[i]))
		file.Close()
	}
	d.files = nil
}

// MaxTraces bounds the number of a program's traces, since each new one costs a look at them all.
const MaxTraces = 2000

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
	for ; len(traces) > 1 && total > limit || len(traces) > MaxTraces; traces = traces[1:] {
		for _, suffix := range []string{LogSuffix, MapSuffix} {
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
