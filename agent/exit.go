package agent

import (
	"errors"
	"sync"
	"time"

	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
)

// exitPatience bounds how long a slow disk may hold up the end of the process.
const exitPatience = 10 * time.Second

var exiting sync.Mutex

// atExit runs in place of the runtime's exit hooks, when main returns and in os.Exit.
//
// Untraced, the other goroutines would be gone by now. They run on while the trace
// is written, so what they print is dropped, and one that exits or panics waits for
// ever: the program's output and exit status are what they would have been.
func atExit(code int) {
	exiting.Lock()
	logwriter.Hide()
	restore := host.Silence()
	done := make(chan error, 1)
	go func() {
		logwriter.Hide()
		_ = withSession(func(*session) error { return patcher.HoldPanics(waitForEver) }) // the trace matters more
		done <- stop(nil, records.CauseExit)
	}()
	select {
	case err := <-done:
		if err != nil && !errors.Is(err, ErrNotRecording) {
			fail("%v", err)
		}
		patcher.Exit(code, restore)
	case <-time.After(exitPatience):
		fail("gave up waiting for the disk at exit; the ring is kept for the next start or contrail snapshot")
	}
}

func waitForEver() { select {} }
