package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/launch"
	"github.com/contrail/contrail/internal/origin"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// A summary is short: this many functions of one trace, or this many traces.
const (
	summaryFunctions = 8
	summaryTraces    = 20
)

// tellOfTraces tells on standard error what the programs recorded, starting with the
// process pid. Recording may be nil. A failure here does not change the exit status.
func tellOfTraces(cmd *cobra.Command, recording *launch.Recording, programs []string, pid int) {
	if recording == nil {
		return
	}
	processes, err := recording.Collect(programs)
	if err != nil {
		warn(cmd, "%v", err)
	}
	if i := slices.IndexFunc(processes, func(p launch.Process) bool { return p.PID == pid }); i > 0 {
		processes[0], processes[i] = processes[i], processes[0]
	}
	w, shown := cmd.ErrOrStderr(), 1
	switch {
	case len(processes) == 0:
		warn(cmd, "no trace was written")
		return
	case len(programs) == 1:
		fmt.Fprintln(w)
		err = writeSummary(w, processes[0])
	default:
		fmt.Fprintln(w)
		shown = min(len(processes), summaryTraces)
		err = writeTraceList(w, processes[:shown])
	}
	if err != nil {
		warn(cmd, "%v", err)
	}
	if more := len(processes) - shown; more > 0 {
		warn(cmd, "and traces of %s in %s", display.Plural(more, "more run"), recording.Dir)
	}
}

// openProcess opens the last trace that a process wrote, with all its parts if it is a stream.
func openProcess(p launch.Process) (*trace.Trace, error) {
	last, err := trace.Open(p.Files[len(p.Files)-1])
	if err != nil || last.Info == nil || last.Info.Part <= 1 {
		return last, err
	}
	defer last.Close()
	return trace.OpenParts(slices.DeleteFunc(slices.Clone(p.Files), func(path string) bool {
		t, err := trace.Open(path)
		if err != nil {
			return true
		}
		defer t.Close()
		return t.Info == nil || t.Info.Part == 0 || t.Info.Run != last.Info.Run
	})...)
}

// argument returns the path that a user would give a command to read t.
func argument(t *trace.Trace) string {
	if len(t.Files) > 1 {
		return filepath.Dir(t.Files[0])
	}
	return t.Files[0]
}

func writeSummary(w io.Writer, p launch.Process) error {
	t, err := openProcess(p)
	if err != nil {
		return err
	}
	defer t.Close()
	width, s := terminalWidth(w), &selection{Trace: t}
	fmt.Fprintln(w, display.Wrap("contrail: "+report.Window(t), width, "  "))
	account := report.NewAccount(t, s.filter, false)
	account.Sort("sum", true)
	// The user's own functions say more than the library's beneath them.
	own := slices.DeleteFunc(slices.Clone(account.Rows), func(r report.AccountRow) bool { return !origin.IsOwn(t.Info, r.Name) })
	account.Rows = append(own, slices.DeleteFunc(account.Rows, func(r report.AccountRow) bool { return origin.IsOwn(t.Info, r.Name) })...)
	if err := account.WriteText(w, min(cmp.Or(len(own), summaryFunctions), summaryFunctions), width, ""); err != nil {
		return err
	}
	s.writeLacks(w, width, &account.Calls)
	writeAdvice(w, t.Lacks.Overwritten > 0, len(t.Lacks.Muted) > 0)
	fmt.Fprintf(w, "\ncontrail: trace in %s\n", display.Safe(argument(t)))
	return nil
}

func writeTraceList(w io.Writer, processes []launch.Process) error {
	var wrapped, muted bool
	var failed error
	slices.SortFunc(processes, func(a, b launch.Process) int { return strings.Compare(a.Files[0], b.Files[0]) })
	for _, p := range processes {
		t, err := openProcess(p)
		if err != nil {
			failed = err
			continue
		}
		calls := report.NewAccount(t, trace.Filter{}, false).Calls
		facts := fmt.Sprintf("%s in %s", display.Plural(calls.Complete(), "complete call"), display.Ticks(t, t.End-t.Start))
		if t.Lacks.Overwritten > 0 {
			facts, wrapped = facts+", ring wrapped", true
		}
		if len(t.Lacks.Muted) > 0 {
			facts, muted = facts+", functions muted", true
		}
		if t.Lacks.Dropped > 0 {
			facts += ", records lost"
		}
		if t.Info != nil && t.Info.Cause == records.CauseCrash {
			facts += ", died"
		}
		fmt.Fprintf(w, "contrail: trace in %s (%s)\n", display.Safe(argument(t)), facts)
		t.Close()
	}
	writeAdvice(w, wrapped, muted)
	return failed
}

// writeAdvice says why counts are not exact, and what would make them so.
func writeAdvice(w io.Writer, wrapped, muted bool) {
	say := func(text string) { fmt.Fprintln(w, display.Wrap("Note: "+text, terminalWidth(w), "      ")) }
	if wrapped {
		say("The ring wrapped, so counts cover only the end of the run. For all of it, use CONTRAIL=mode=stream,budget=off, or trace less with include=PATTERN.")
	}
	if muted {
		say("Muted functions are not counted in full. Add budget=off to CONTRAIL for exact counts.")
	}
}
