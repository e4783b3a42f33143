package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/internal/governor"
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/settings"
	"github.com/contrail/contrail/internal/trigger"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

// A session is one spell of recording, from a start to a stop.
type session struct {
	// Fixed.
	config   *settings.Settings
	info     records.Info
	dir      string
	saver    flush.Saver
	ring     *ring.Ring
	queue    *bufferqueue.Queue
	writer   *logwriter.Session
	callCost time.Duration
	began    time.Time
	beganCPU time.Duration

	done     chan struct{} // closed to end the goroutines
	workers  sync.WaitGroup
	requests chan flush.Request // for the goroutine that saves snapshots

	// mu guards the patcher and these.
	mu               sync.Mutex
	stopped          bool
	include, exclude []string
	arguments        map[uint32]bool
	governor         *governor.Governor // nil if the budget is off
	watcher          *trigger.Watcher
	monitoring       bool
	monitorFailed    bool
	watchedRegions   int
	limiters         [2]trigger.Limiter // of snapshots from triggers, and from anything else

	// mapped is held to read the ring, and exclusively to unmap it.
	mapped   sync.RWMutex
	unmapped bool

	// saving orders writes to the folder, and guards these.
	saving     sync.Mutex
	seq        uint64
	complained time.Time      // when a line last told of a failed write
	streamer   *flush.Flusher // nil in ring mode
	recorded   bool           // some log held a call or an event

	// counting guards the room that totals works in.
	counting sync.Mutex
	accounts []bufferqueue.Account
	listed   []bufferqueue.Listing

	ownCPU atomic.Duration // spent outside probes
}

func newSession(config *settings.Settings, pause func()) (_ *session, err error) {
	defer logwriter.Hide()()
	clock, distrust := tsc.Best()
	if config.Monotonic {
		clock = tsc.Monotonic
	}
	calibration := clock.Calibrate()
	s := &session{
		config: config, info: describe(config, clock), done: make(chan struct{}), requests: make(chan flush.Request, 1),
		dir:     cmp.Or(config.Dir, folder.Default()),
		include: config.Include, exclude: config.Exclude, arguments: map[uint32]bool{},
		limiters: [2]trigger.Limiter{{Burst: 3, Every: 10 * time.Second}, {Burst: 10, Every: time.Second}},
	}
	s.saver = flush.Saver{Open: func() (*folder.Folder, error) { return folder.Create(s.dir, s.info.Program) }, MaxDisk: config.MaxDisk}
	if err := s.checkDir(); err != nil {
		return nil, fmt.Errorf("dir=%s: %w", s.dir, err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.unpatch())
			s.release(true)
		}
	}()

	// The kernel clears the ring's pages while this goroutine plans.
	made := make(chan error, 1)
	var notes []string
	go func() {
		var err error
		defer func() { made <- err }()
		defer guard(&err)
		notes, err = s.makeRing()
	}()
	wanted, selections := s.selectFunctions()
	asked := len(wanted)
	if wanted, err = patcher.Prepare(wanted, s.wantsArgument, pause); err == nil {
		if err = patcher.Hook(atExit); err == nil {
			err = patcher.Set(wanted, true, pause)
		}
	}
	if err = cmp.Or(err, <-made); err != nil {
		return nil, err
	}
	s.noteStates(wanted, ring.Patched)
	notes = append(notes, unmatched(selections)...)
	// Ordinary builds have one in two hundred.
	if refused := asked - len(wanted); refused > 10 && refused > asked/10 {
		notes = append(notes, fmt.Sprintf("%d of %d functions have code of an unknown shape, and are not traced (see contrail list)", refused, asked))
	}
	if err := s.begin(clock, calibration.Frequency()); err != nil {
		return nil, err
	}

	if distrust != "" && !config.Monotonic {
		notes = append(notes, distrust+", so calls are timed by the slower monotonic clock")
	}
	if config.Dir == "" {
		notes = append(notes, "tracing; files go to "+s.dir)
	}
	for _, note := range notes {
		say("%s", note)
	}
	return s, nil
}

// checkDir finds out now, not at exit, whether traces can be written.
func (s *session) checkDir() error {
	dir, err := s.saver.Open()
	if err != nil {
		return err
	}
	defer dir.Close()
	draft, err := dir.Draft(s.info.PID, 0)
	if err == nil {
		draft.Discard()
	}
	return err
}

// begin lets the probes write, and starts whatever goroutines the settings need.
func (s *session) begin(clock tsc.Clock, frequency uint64) (err error) {
	mode := bufferqueue.Overwrite
	if s.config.Stream {
		mode = bufferqueue.Drain
	}
	if s.queue, err = bufferqueue.New(s.ring.Buffers(), s.ring.Geometry(), mode, runtime.GOMAXPROCS(0)); err != nil {
		return err
	}
	s.ring.Begin(clock, frequency)
	s.began, s.beganCPU, s.callCost = time.Now(), host.ProcessCPU(), callCost(clock, frequency)
	s.watcher = trigger.New(s.ring)
	if s.config.Stream {
		s.streamer = flush.Stream(s.ring)
	}
	regions.attach(s.ring)
	s.writer, err = logwriter.Start(logwriter.Config{
		Queue: s.queue, Clock: clock, Threshold: s.ring.Threshold(), Functions: s.ring.IDs(), Frames: patcher.Frames(), Brake: s.brake(),
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	active.Store(s)
	s.startMonitor()
	if s.config.Stream {
		s.spawn(s.drain)
	}
	if s.config.Signal != "" || len(s.config.Triggers) > 0 {
		s.spawn(s.serveSnapshots(s.config.Signal))
	}
	return nil
}

// spawn runs work in a goroutine that is not traced, and that end waits for.
func (s *session) spawn(work func()) {
	s.workers.Add(1)
	go func() {
		show := logwriter.Hide()
		var err error
		func() {
			defer guard(&err)
			work()
		}()
		if err != nil {
			fail("%v", err)
		}
		s.workers.Done()
		show()
	}()
}

// end stops the session and, given a cause, writes its last trace.
func (s *session) end(cause string) (err error) {
	defer logwriter.Hide()()
	s.mu.Lock()
	s.stopped = true
	s.writer.Stop()
	s.ring.Beat()
	s.mu.Unlock()
	close(s.done)
	s.workers.Wait()
	if cause != records.CauseExit { // the process is about to take its patches with it
		err = s.unpatch()
	}
	var path string
	if cause != "" {
		req := flush.Request{Request: history.Request{Ended: true}, Cause: cause}
		if !s.watcher.Idle() {
			req.Trigger, _ = s.watcher.Scan(true) // without it the trace only lacks a pointer to the call
		}
		var saveErr error
		if path, saveErr = s.save(s.streamer, req); saveErr != nil && (!errors.Is(saveErr, errRepeated) || cause != records.CauseExit) {
			err = cmp.Or(err, saveErr)
		}
		if path != "" && !s.recorded {
			say("nothing was recorded: %s", s.whyEmpty())
		}
	}
	s.release(path != "" || cause == "")
	return err
}

func (s *session) whyEmpty() string {
	if s.totals().erased > 0 {
		return fmt.Sprintf("every call was shorter than func_duration_threshold_us, which is %v", s.config.Threshold)
	}
	for _, state := range s.ring.States() {
		if state == ring.Patched {
			return "none of the patched functions was called; the compiler may have inlined them (see contrail list)"
		}
	}
	return "no function was patched; check include and exclude (see contrail list)"
}

// release frees the session's memory. A ring that could not be saved is left for
// the next start, or for contrail snapshot.
func (s *session) release(removeRing bool) {
	regions.attach(nil)
	s.mapped.Lock()
	defer s.mapped.Unlock()
	s.unmapped = true
	if s.watcher != nil {
		s.watcher.Close()
	}
	if s.streamer != nil {
		s.streamer.Close()
	}
	if s.queue != nil {
		s.queue.Close()
	}
	if s.ring == nil {
		return
	}
	if removeRing && s.ring.Path != "" {
		os.Remove(s.ring.Path)
		os.Remove(filepath.Join(s.dir, ring.FileName(&s.info)))
	}
	s.ring.Close()
}
