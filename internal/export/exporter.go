package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// The waits between tries double from the first to the last, unless the receiver asks for longer.
const firstWait, lastWait, longestWait = 250 * time.Millisecond, 30 * time.Second, 10 * time.Minute

// An Exporter moves the slow calls of traces through an outbox to a receiver.
type Exporter struct {
	config *Config
	outbox *Outbox
	client *client
	say    func(format string, args ...any)

	// sent and rejected count spans.
	sent, rejected int
	// failed is the latest failure, if nothing has been sent since.
	failed  *failure
	wait    time.Duration
	retryAt time.Time
}

// New returns an exporter that tells a person what it does through say.
func New(c *Config, o *Outbox, say func(format string, args ...any)) *Exporter {
	return &Exporter{config: c, outbox: o, client: newClient(c), say: say}
}

// Check says why a trace cannot be exported, if it cannot.
func Check(t *trace.Trace) error {
	if _, ok := t.Time(t.Start); !ok {
		return fmt.Errorf("%s has no wall clock, which spans need; only Contrail's own traces have one", t.Files[0])
	}
	return nil
}

// Print writes the requests that a trace would give, as OTLP's JSON, one to a
// line, and says how many spans that is. The trace must pass Check.
func Print(w io.Writer, c *Config, t *trace.Trace, s Selection) (summary string, err error) {
	picked := choose(t, s, nil)
	batches, err := speller{c, t}.batches(picked)
	for _, b := range batches {
		if _, err := w.Write(report.SafeJSON(b.data)); err != nil {
			return "", err
		}
	}
	return picked.String(), err
}

func (c *choice) String() string {
	text := fmt.Sprintf("%s of %s or more", display.Plural(c.chosen, "call"), c.min)
	if c.known > 0 {
		text += ", besides " + display.Count(c.known) + " exported before"
	}
	if c.overLimit > 0 {
		text += "; the limit leaves out " + display.Count(c.overLimit) + " more"
	}
	if c.misnamed {
		text += "; --match must fit a whole name, as '*Handler*' does, and fits none here"
	}
	return text
}

// stamp changes if the file is replaced, or is to be read in another way.
func stamp(info fs.FileInfo, s Selection) string {
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), s)
}

// Queue puts a trace's slow calls into the outbox, but for those that were put
// there before. The trace must pass Check.
func (e *Exporter) Queue(t *trace.Trace, s Selection) error {
	name := t.Files[len(t.Files)-1]
	path, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil { // standard input, or the recorder has just deleted it
		return e.queue(t, s, "", "")
	}
	// Without this, each run would send as many more as the limit allows.
	mark := stamp(info, s)
	if len(t.Files) > 1 {
		mark += " with the parts before it"
	}
	if e.outbox.state.Files[path].Stamp == mark {
		e.say("%s was exported before; --again sends it again", name)
		return nil
	}
	e.outbox.prune()
	return e.queue(t, s, path, mark)
}

func (e *Exporter) queue(t *trace.Trace, s Selection, path, stamp string) error {
	picked := choose(t, s, e.outbox.sent(t.Info.Run))
	batches, err := speller{e.config, t}.batches(picked)
	if err == nil {
		file := readFile{Stamp: stamp, Run: t.Info.Run, Start: t.Start, Part: t.Info.Part}
		err = e.outbox.commit(path, file, picked, batches)
	}
	if err != nil {
		return fmt.Errorf("queue spans in %s: %w", e.outbox.Path, err)
	}
	e.say("%s: %s", filepath.Base(t.Files[len(t.Files)-1]), picked)
	return nil
}

// Drain sends all that is in the outbox. It keeps trying a receiver that is down
// for as long as patience. What it could not send stays for the next time.
func (e *Exporter) Drain(ctx context.Context, patience time.Duration) error {
	defer e.client.http.CloseIdleConnections()
	for giveUp := time.Now().Add(patience); len(e.outbox.queue) > 0; {
		if err := e.sendOne(ctx); err != nil {
			return err
		}
		if e.failed == nil {
			giveUp = time.Now().Add(patience)
		} else if e.failed.fault == settings || e.retryAt.After(giveUp) || !sleep(ctx, time.Until(e.retryAt)) {
			e.tellSent()
			waiting, _ := e.outbox.Waiting()
			return fmt.Errorf("could not send to %s: %s; the next export will send the %s kept in %s",
				e.config.Receiver(), e.failed.reason, display.Plural(waiting, "span"), e.outbox.Path)
		} else if e.wait == firstWait {
			e.say("%s: %s; trying again for up to %s", e.config.Receiver(), e.failed.reason, patience)
		}
	}
	if e.tellSent(); e.rejected > 0 {
		return fmt.Errorf("the receiver rejected %s", display.Plural(e.rejected, "span"))
	}
	return nil
}

func (e *Exporter) tellSent() {
	if e.sent > 0 {
		e.say("sent %s to %s", display.Plural(e.sent, "span"), e.config.Receiver())
	}
	e.sent = 0
}

// sendOne tries the oldest batch once. Its error is the outbox's; the receiver's goes in e.failed.
func (e *Exporter) sendOne(ctx context.Context) error {
	q := e.outbox.queue[0]
	data, err := e.outbox.dir.ReadFile(q.name())
	if errors.Is(err, fs.ErrNotExist) { // someone has chosen to drop it
		e.outbox.queue = e.outbox.queue[1:]
		return nil
	} else if err != nil {
		return err
	}
	// A request that is under way is seen through. Cut short, it might arrive, and then be sent again.
	if e.config.Timeout > 0 {
		ctx = context.WithoutCancel(ctx)
	}
	taken, f := e.client.send(ctx, data)
	if f != nil && f.fault != content {
		e.failed, e.wait = f, min(max(2*e.wait, firstWait), lastWait)
		// Jitter keeps a fleet from coming back all at once.
		e.retryAt = time.Now().Add(max(e.wait/2+rand.N(e.wait/2), min(f.wait, longestWait)))
		return nil
	}
	if e.failed, e.wait = nil, 0; f != nil {
		e.rejected += q.spans
		e.say("%s rejected, and kept in %s: %s", display.Plural(q.spans, "span"), filepath.Join(e.outbox.Path, q.name()+rejectedSuffix), f.reason)
		return e.outbox.pop(true)
	}
	rejected := min(max(taken.rejected, 0), q.spans)
	if e.sent, e.rejected = e.sent+q.spans-rejected, e.rejected+rejected; rejected > 0 || taken.reason != "" {
		e.say("the receiver rejected %d of %s: %s", rejected, display.Plural(q.spans, "span"), display.Fit(taken.reason, 200))
	}
	return e.outbox.pop(false)
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
