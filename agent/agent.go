package agent

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"

	"go.uber.org/atomic"

	"github.com/contrail/contrail/internal/bridge"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/patch"
	"github.com/contrail/contrail/internal/settings"
	"github.com/contrail/contrail/records"
)

// Errors that the functions of this package return.
var (
	ErrRecording    = errors.New("already recording")
	ErrNotRecording = errors.New("not recording")
	ErrRateLimited  = errors.New("too many snapshots in a short time")
)

// Locks are taken in this order: life, session.saving, session.mu, regions.mu.
var (
	// life orders starts and stops, and guards the next two.
	life sync.Mutex
	// patcher is made by the first start. A session's mu guards its use.
	patcher      *patch.Patcher
	lastSettings *settings.Settings

	active atomic.Pointer[session]

	// Counts for the life of the process.
	flushes, failures, suppressed atomic.Uint64
)

func init() {
	bridge.Snapshot, bridge.Record, bridge.Observe, bridge.OnListen = snapshotForHTTP, record, observe, onListen
	text := os.Getenv(settings.Variable)
	if text == "" {
		return
	}
	config, err := settings.Parse(text)
	switch {
	case err == nil && !config.On && config.Listen == "":
		return
	case host.Privileged():
		err = errors.New("ignored, since the program is set-uid, set-gid or has file capabilities")
	}
	if err != nil {
		fail("%s: %v; running untraced", settings.Variable, err)
	} else if _, err := start(config, nil); err != nil {
		fail("%v; running untraced", err)
	}
}

// Start starts recording with the given settings, written as for CONTRAIL. Empty
// settings mean the defaults. If it returns an error, nothing is recording that
// was not before. After Stop it can be called again.
func Start(text string) error {
	if strings.TrimSpace(text) == "" {
		text = "on"
	}
	config, err := settings.Parse(text)
	if err == nil {
		_, err = start(config, unmetered.courtesy(patchTurn))
	}
	return err
}

// start calls pause between the steps of patching; nil says that the program is waiting to begin.
func start(config *settings.Settings, pause func()) (s *session, err error) {
	life.Lock()
	defer life.Unlock()
	if active.Load() != nil {
		return nil, ErrRecording
	}
	defer guard(&err)
	lastSettings = config
	if config.On {
		if patcher == nil {
			if patcher, err = patch.New(); err != nil {
				return nil, err
			}
		}
		if s, err = newSession(config, pause); err != nil {
			return nil, err
		}
	}
	listen(config)
	return s, nil
}

// Stop stops recording, writes the last trace into the folder, and puts the
// program's code back as it was.
func Stop() error { return stop(nil, records.CauseStop) }

// stop ends the session only, if that is not nil. With no cause it writes no trace.
func stop(only *session, cause string) (err error) {
	life.Lock()
	defer life.Unlock()
	s := active.Load()
	if s == nil || only != nil && s != only {
		return ErrNotRecording
	}
	defer guard(&err)
	active.Store(nil)
	return s.end(cause)
}

// guard turns a panic in the recorder into an error, so that the host runs on.
func guard(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("internal error: %v", p)
	}
}

// say prints one line on standard error.
func say(format string, args ...any) {
	host.WriteError("contrail: " + strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...)) + "\n")
}

func fail(format string, args ...any) {
	failures.Inc()
	say(format, args...)
}
