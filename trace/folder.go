package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/contrail/contrail/records"
)

// A candidate is a trace in a folder.
type candidate struct {
	files []string
	end   time.Time
}

// newest returns the files of the newest trace in a folder, and the number of other traces.
func newest(dir string) (files []string, others int, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, 0, err
	}
	var all []*candidate
	streams := make(map[uint64]*candidate)
	head := make([]byte, peekSize)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".xray") && !strings.HasPrefix(entry.Name(), "xray-log.") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		stat, err := os.Stat(path)
		if err != nil || !stat.Mode().IsRegular() {
			continue // the recorder may just have deleted it
		}
		info, end := peekFile(path, stat.ModTime(), head)
		c := new(candidate)
		if info != nil && info.Part > 0 {
			c = cmp.Or(streams[info.Run], c)
			streams[info.Run] = c
		}
		if c.files = append(c.files, path); len(c.files) == 1 {
			all = append(all, c)
		}
		if end.After(c.end) {
			c.end = end
		}
	}
	if len(all) == 0 {
		return nil, 0, fmt.Errorf("%s: the folder holds no trace (*.xray or xray-log.*)", dir)
	}
	slices.Reverse(all) // so that a tie goes to the last name
	return slices.MaxFunc(all, func(a, b *candidate) int { return a.end.Compare(b.end) }).files, len(all) - 1, nil
}

// peekFile returns a file's Info, if it has one, and the time at which it ends.
// A file whose very start is damaged gets the zero time, so that it hides no sound trace.
func peekFile(path string, modified time.Time, buffer []byte) (*records.Info, time.Time) {
	f, err := os.Open(path)
	if err != nil {
		return nil, modified // if it is chosen, the user learns why it cannot be read
	}
	defer f.Close()
	n, _ := io.ReadFull(f, buffer)
	t := Trace{Info: peekInfo(buffer[:n])}
	t.Header, _, err = records.ParseHeader(buffer[:n])
	if end, ok := t.Time(cmp.Or(t.Info, new(records.Info)).End); ok {
		return t.Info, end
	}
	if err != nil && !errors.Is(err, records.ErrNewer) || t.Info == nil && t.Header.Notes() != 0 {
		return nil, time.Time{}
	}
	return t.Info, modified
}
