package main

import (
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/contrail/contrail/trace"
)

// showProgress draws a bar for the next walk of t, or a spinner if t is nil,
// until stop is called. It shows only on a terminal, and only for long work.
func showProgress(cmd *cobra.Command, doing string, t *trace.Trace) (stop func()) {
	const patience, interval = 400 * time.Millisecond, 100 * time.Millisecond
	if terminalWidth(cmd.ErrOrStderr()) == 0 {
		return func() {}
	}
	before, size := int64(0), int64(-1)
	if t != nil {
		before, size = t.Progress()
	}
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		var bar *progressbar.ProgressBar
		// A bar that cannot be drawn is no reason to stop the work, so its errors are dropped.
		for wait := patience; ; wait = interval {
			select {
			case <-done:
				if bar != nil {
					_ = bar.Finish()
				}
				return
			case <-time.After(wait):
			}
			if bar == nil {
				bar = progressbar.NewOptions64(size, progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetDescription(doing),
					progressbar.OptionSetWidth(30), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
			}
			if t == nil {
				_ = bar.Add(1)
			} else if walked, _ := t.Progress(); walked-before < size {
				_ = bar.Set64(walked - before)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		wg.Wait()
	})
}
