package flush

import (
	"io"

	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/internal/sidecar"
)

// A Saver writes one process's logs into a folder, each with its map.
type Saver struct {
	// Open opens the folder, anew for each log: something may have removed it.
	Open    func() (*folder.Folder, error)
	MaxDisk int64 // 0 for no limit
}

// Save writes a log and returns its path. Its sequence number is the next after
// both last and those in the folder, and is stored in last.
func (s Saver) Save(l *Log, last *uint64) (path string, err error) {
	f := l.flusher
	var draft *folder.Draft
	dir, err := s.Open()
	if err == nil {
		defer dir.Close()
		draft, err = dir.Draft(l.Info.PID, *last)
	}
	if err != nil {
		_, _ = l.WriteTo(io.Discard) // a stream goes on after it
		return "", err
	}
	defer draft.Discard()
	*last = draft.Seq
	if err = draft.Write(l, sidecar.Build(f.names)); err == nil {
		if f.live {
			commit := f.prepare(draft.Seq)
			defer commit()
		}
		path, err = draft.Commit()
	}
	if s.MaxDisk != 0 {
		draft.Discard()
		if trimErr := dir.Trim(s.MaxDisk); err == nil {
			err = trimErr
		}
	}
	return path, err
}

// Fit returns the Limit for a snapshot that is to obey MaxDisk. A goroutine
// with one call takes nearly four times as much in a log as in the ring.
func (s Saver) Fit() int { return int(min(s.MaxDisk/4, 1<<31-1)) }
