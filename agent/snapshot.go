package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/settings"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
)

// Snapshot writes the history in the ring to w, as a complete log with its own
// function names. Recording goes on meanwhile, and traced code never waits for it.
func Snapshot(w io.Writer) error {
	return active.Load().snapshot(w, flush.Request{Cause: records.CauseAPI})
}

func snapshotForHTTP(w io.Writer) error {
	return active.Load().snapshot(w, flush.Request{Cause: records.CauseHTTP})
}

// SaveSnapshot writes the history in the ring into the folder, with a map for
// llvm-xray, and returns the log's path. Reports show the reason. After ten
// snapshots in quick succession it allows one a second, and otherwise returns
// ErrRateLimited.
func SaveSnapshot(reason string) (path string, err error) {
	var s *session
	if err := withSession(func(locked *session) error { s = locked; return s.admit(records.CauseAPI) }); err != nil {
		return "", err
	}
	defer logwriter.Hide()()
	defer guard(&err)
	return s.save(nil, flush.Request{Cause: records.CauseAPI, Reason: reason[:min(len(reason), MaxEventSize)]})
}

// admit applies the rate limits. The caller holds mu.
func (s *session) admit(cause string) error {
	limiter := &s.limiters[1]
	if cause == records.CauseTrigger {
		limiter = &s.limiters[0]
	}
	if limiter.Allow(time.Now()) {
		return nil
	}
	suppressed.Inc()
	return ErrRateLimited
}

func (s *session) snapshot(w io.Writer, req flush.Request) error {
	if s == nil {
		return ErrNotRecording
	}
	defer logwriter.Hide()()
	m := s.meter()
	defer m.stop()
	log, f, err := s.capture(nil, req, m)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err = log.WriteTo(w); err == nil {
		flushes.Inc()
	}
	return err
}

// capture takes the next part of a stream or, if that is nil, a snapshot.
func (s *session) capture(stream *flush.Flusher, req flush.Request, m *meter) (_ *flush.Log, f *flush.Flusher, err error) {
	s.mapped.RLock()
	defer s.mapped.RUnlock()
	if s.unmapped {
		return nil, nil, ErrNotRecording
	}
	defer guard(&err)
	if f = stream; f == nil {
		if f = flush.Snapshot(s.ring); !req.Ended {
			req.Pause = m.courtesy(snapshotTurn)
		}
	}
	if s.writer.Overrun() {
		return nil, nil, errors.New("GOMAXPROCS has passed 1024, so records are missing")
	}
	log, err := f.Capture(req)
	if err != nil && stream == nil {
		f.Close()
	}
	return log, f, err
}

const complaintGap = 10 * time.Minute

// errRepeated marks a failure to write that a line has already told of.
var errRepeated = errors.New("again")

// save writes the next part of a stream or, if that is nil, a snapshot into the folder.
func (s *session) save(stream *flush.Flusher, req flush.Request) (path string, err error) {
	if stream == nil {
		req.Limit = s.saver.Fit()
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot write a trace in %s: %w", s.dir, err)
		}
	}()
	m := s.meter()
	defer m.stop()
	log, f, err := s.capture(stream, req, m)
	if err != nil {
		return "", err
	}
	if stream == nil {
		defer f.Close()
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	s.recorded = s.recorded || !log.Empty()
	if path, err = s.saver.Save(log, &s.seq); path != "" {
		flushes.Inc()
	} else if time.Since(s.complained) < complaintGap {
		err = fmt.Errorf("%w (%w)", err, errRepeated)
	}
	return path, err
}

// saveInBackground is save for the agent's own goroutines, which have nobody to
// return an error to. Failures that follow a line closely get none.
func (s *session) saveInBackground(stream *flush.Flusher, req flush.Request) string {
	path, err := s.save(stream, req)
	if errors.Is(err, errRepeated) {
		failures.Inc()
	} else if err != nil {
		fail("%v", err)
		s.saving.Lock()
		s.complained = time.Now()
		s.saving.Unlock()
	}
	return path
}

// serveSnapshots returns the loop that saves snapshots for triggers and for the
// named signal, so that a slow disk holds up nothing else.
func (s *session) serveSnapshots(name string) func() {
	signals := make(chan os.Signal, 1)
	if name != "" {
		signal.Notify(signals, host.Signal(name))
	}
	return func() {
		defer signal.Stop(signals)
		for {
			select {
			case req := <-s.requests:
				if path := s.saveInBackground(nil, req); path != "" {
					say("%s passed its limit of %v; see %s", req.Trigger.Function, req.Trigger.Limit, path)
				}
			case <-signals:
				if withSession(func(*session) error { return s.admit(records.CauseSignal) }) == nil {
					s.saveInBackground(nil, flush.Request{Cause: records.CauseSignal, Reason: "SIG" + name})
				}
			case <-s.done:
				select {
				case req := <-s.requests:
					s.saveInBackground(nil, req)
				default:
				}
				return
			}
		}
	}
}

// record is bridge.Record.
func record(ctx context.Context, span time.Duration, w io.Writer) error {
	s := active.Load()
	if s == nil {
		life.Lock()
		config, _ := settings.Parse("on")
		if lastSettings != nil {
			*config = *lastSettings
		}
		life.Unlock()
		config.On, config.Stream = true, false
		var err error
		if s, err = start(config, unmetered.courtesy(patchTurn)); err != nil {
			return err
		}
		defer stop(s, "") //nolint:errcheck // the program may have stopped it
	}
	s.mapped.RLock()
	var from uint64
	if !s.unmapped {
		from = s.ring.Clock().Now()
	}
	s.mapped.RUnlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(span):
		return s.snapshot(w, flush.Request{Request: history.Request{From: from}, Cause: records.CauseHTTP})
	}
}
