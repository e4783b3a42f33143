// Package bridge gives agent/web what it needs of package agent beyond the public
// API. The agent fills it in when it is initialised, which is before agent/web is.
package bridge

import (
	"context"
	"io"
	"time"

	"github.com/contrail/contrail/internal/settings"
)

var (
	// Snapshot is agent.Snapshot for an HTTP endpoint.
	Snapshot func(w io.Writer) error

	// Record writes a trace of the next span of time. If nothing is recording, it
	// records for that span only, with the settings that were last given, and leaves
	// no file. Nothing is written if ctx ends first.
	Record func(ctx context.Context, span time.Duration, w io.Writer) error

	// Observe passes observe the length of each complete call of the functions and
	// regions that match patterns, in this recording and all later ones. They are
	// never muted. For each name it calls observer once for each recording; a nil
	// result skips that name. All calls come from one goroutine at a time, and must
	// not call the agent.
	Observe func(patterns []string, observer func(name string) (observe func(time.Duration)))

	// OnListen registers what serves the listen setting. The agent calls it at most
	// once in a process: at once if CONTRAIL has the setting, or else from Start.
	// It reports the error, or the address, in a line on standard error.
	OnListen func(listen func(*settings.Settings) (bound string, err error))
)
