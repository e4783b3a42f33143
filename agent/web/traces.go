package web

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/internal/bridge"
	"github.com/contrail/contrail/internal/filename"
	"github.com/contrail/contrail/internal/folder"
)

const (
	defaultSpan = 5 * time.Second
	maxSpan     = 5 * time.Minute
	// sendTime bounds how long a client that stops reading holds a trace in memory.
	// It lets 64 MiB through at 2 Mbit/s.
	sendTime = 5 * time.Minute
)

// Each of these holds a copy of the ring, so a process serves one of each at a time.
var snapshotting, recording sync.Mutex

var errNotRecording = refuse(http.StatusConflict, "not recording; POST to record traces the next few seconds")

func (*handler) snapshot(w http.ResponseWriter, _ *http.Request) error {
	if !snapshotting.TryLock() {
		return refuse(http.StatusTooManyRequests, "another snapshot is being sent; try again when it is done")
	}
	defer snapshotting.Unlock()
	return sendTrace(w, 0, bridge.Snapshot)
}

func (*handler) record(w http.ResponseWriter, r *http.Request) error {
	span := defaultSpan
	if given := r.Form["seconds"]; len(given) > 0 {
		seconds, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(given[0]), "s"), 64)
		if valid := err == nil && seconds > 0 && seconds <= maxSpan.Seconds(); !valid || len(given) > 1 {
			return refuse(http.StatusBadRequest, "seconds=%.100q: want one number above 0 and up to %g", strings.Join(given, ","), maxSpan.Seconds())
		}
		span = time.Duration(seconds * float64(time.Second))
	}
	if !recording.TryLock() {
		return refuse(http.StatusTooManyRequests, "another recording is under way; try again when it is done")
	}
	defer recording.Unlock()
	return sendTrace(w, span, func(w io.Writer) error { return bridge.Record(r.Context(), span, w) })
}

// sendTrace answers with what write writes, after about wait.
func sendTrace(w http.ResponseWriter, wait time.Duration, write func(io.Writer) error) error {
	// It also lifts a shorter limit of the host's server. Under middleware that hides the connection, that limit holds.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wait + sendTime))
	name := fmt.Sprintf("%s.%d.%s%s", program(), os.Getpid(), time.Now().UTC().Format("20060102T150405Z"), folder.LogSuffix)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	body := &startedWriter{Writer: w}
	switch err := write(body); {
	case err != nil && body.started:
		panic(http.ErrAbortHandler) // breaks the connection, so that half a trace does not pass for a whole one
	case errors.Is(err, agent.ErrNotRecording):
		return errNotRecording
	default:
		return err
	}
}

// A startedWriter knows whether it is too late to answer with an error.
type startedWriter struct {
	io.Writer
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.Writer.Write(p)
}

func program() string {
	path, _ := os.Executable() // filename.Safe has a name for none
	return filename.Safe(filepath.Base(path))
}
