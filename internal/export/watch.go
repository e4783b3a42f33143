package export

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/trace"
)

const (
	// mostWaiting bounds the outbox. While it is full, new traces wait in their folder.
	mostWaiting = 256 << 20
	// earlierParts is how many parts of a stream are read again with a new one, for
	// the tags and callees of the calls that began in them.
	earlierParts = 2
)

// A watcher follows a folder. It polls, which also works on shared and mounted volumes.
type watcher struct {
	*Exporter
	dir       string
	selection Selection
	// unreadable has the stamps of the files that are no traces of ours, by path.
	unreadable map[string]string
	// trouble is the latest complaint about the folder or the outbox, which is not repeated.
	trouble string
}

// Watch exports each trace that is or appears in a folder, until ctx ends. It outlasts any failure.
func (e *Exporter) Watch(ctx context.Context, dir string, s Selection, interval time.Duration) error {
	defer e.client.http.CloseIdleConnections()
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	w := &watcher{Exporter: e, dir: dir, selection: s, unreadable: make(map[string]string)}
	for pause := time.Duration(0); sleep(ctx, pause); {
		trouble := ""
		if err := cmp.Or(w.scan(ctx), w.send(ctx, interval)); err != nil {
			trouble = err.Error()
		}
		if trouble != "" && trouble != w.trouble {
			e.say("%s", trouble)
		}
		if w.trouble, pause = trouble, interval; len(e.outbox.queue) > 0 && trouble == "" {
			pause = min(pause, time.Until(e.retryAt))
		}
	}
	if waiting, _ := e.outbox.Waiting(); waiting > 0 {
		e.say("the next export will send the %s kept in %s", display.Plural(waiting, "span"), e.outbox.Path)
	}
	return nil
}

// send works on the queue for about one interval, so that a backlog does not keep new traces unread.
func (w *watcher) send(ctx context.Context, interval time.Duration) error {
	defer w.tellSent()
	for until := time.Now().Add(interval); len(w.outbox.queue) > 0 && ctx.Err() == nil && !time.Now().Before(w.retryAt); {
		before := w.failed
		if err := w.sendOne(ctx); err != nil {
			return err
		}
		if w.failed != nil && (before == nil || before.fault != w.failed.fault) {
			w.say("%s: %s; keeping the spans, and trying again", w.config.Receiver(), w.failed.reason)
		}
		if time.Now().After(until) {
			break
		}
	}
	return nil
}

type newFile struct {
	path, stamp string
	modified    time.Time
}

// scan queues the traces not yet read, oldest first: the recorder deletes in that order.
func (w *watcher) scan(ctx context.Context) error {
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		return err
	}
	var files []newFile
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), folder.LogSuffix) {
			continue
		}
		path := filepath.Join(w.dir, entry.Name())
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if mark := stamp(info, w.selection); mark != w.outbox.state.Files[path].Stamp && mark != w.unreadable[path] {
				files = append(files, newFile{path, mark, info.ModTime()})
			}
		}
	}
	slices.SortStableFunc(files, func(a, b newFile) int { return a.modified.Compare(b.modified) })
	for _, f := range files {
		if _, size := w.outbox.Waiting(); size >= mostWaiting {
			return errors.New(w.outbox.Path + " is full, so new traces are left unread until the receiver takes some of it")
		}
		if ctx.Err() != nil {
			return nil
		}
		if err := w.read(f); err != nil {
			return err
		}
	}
	if len(files) > 0 {
		w.outbox.prune()
	}
	return nil
}

func (w *watcher) read(f newFile) error {
	t, err := trace.Open(f.path)
	if err == nil {
		defer t.Close()
		err = Check(t)
	}
	if err != nil {
		w.unreadable[f.path] = f.stamp
		w.say("skipping a file: %v", err)
		return nil
	}
	if t.Lacks.Damaged > 0 {
		w.say("warning: %v", t.Lacks.Damage[0])
	}
	if parts := w.partsBefore(t); len(parts) > 0 {
		// They may be deleted at any moment, and the new part can stand alone.
		if joined, err := trace.OpenParts(append(parts, f.path)...); err == nil {
			defer joined.Close()
			s := w.selection
			s.Filter.From = t.Start
			return w.queue(joined, s, f.path, f.stamp)
		}
	}
	return w.queue(t, w.selection, f.path, f.stamp)
}

// partsBefore returns the files that hold the last few parts before t, if t is a part of a stream.
func (w *watcher) partsBefore(t *trace.Trace) (paths []string) {
	for path, file := range w.outbox.state.Files {
		if file.Run == t.Info.Run && file.Part > 0 && file.Part < t.Info.Part && t.Info.Part-file.Part <= earlierParts {
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
