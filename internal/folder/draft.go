package folder

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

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
			err = d.create(mapSuffix)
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
	for _, suffix := range []string{mapSuffix, LogSuffix} {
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
		_ = d.folder.Remove(d.temp([]string{LogSuffix, mapSuffix}[i]))
		file.Close()
	}
	d.files = nil
}
