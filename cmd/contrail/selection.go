package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/instrmap"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// A selection is an open trace with the user's filter.
type selection struct {
	*trace.Trace
	filter trace.Filter
	names  *instrmap.Map
}

// Close releases the trace and its map.
func (s *selection) Close() error {
	var err error
	if s.names != nil {
		err = s.names.Close()
	}
	return cmp.Or(s.Trace.Close(), err)
}

// writeHeading opens a report for people with whose trace it is and the window's length.
func (s *selection) writeHeading(w io.Writer, width int) {
	fmt.Fprintln(w, display.Wrap(report.Window(s.Trace), width, "  "))
	if f := s.filter; f.From != 0 || f.To != 0 {
		into := func(tick uint64) string { return display.Ticks(s.Trace, min(max(tick, s.Start), s.End)-s.Start) }
		fmt.Fprintf(w, "Calls running between %s and %s into the window\n", into(f.From), into(cmp.Or(f.To, s.End)))
	}
}

// writeLacks closes a report for people with what it leaves out. Calls may be nil.
func (s *selection) writeLacks(w io.Writer, width int, calls *report.Coverage) {
	for i, line := range s.lacks(calls) {
		if i == 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, display.Wrap("Note: "+line, width, "      "))
	}
}

// warnLacks says on standard error what a report for programs leaves out. Calls may be nil.
func (s *selection) warnLacks(cmd *cobra.Command, calls *report.Coverage) {
	lines := s.lacks(calls)
	if len(lines) > 0 || s.Info != nil {
		warn(cmd, "%s", report.Window(s.Trace))
	}
	for _, line := range lines {
		warn(cmd, "note: %s", line)
	}
}

func (s *selection) lacks(calls *report.Coverage) []string {
	lines := report.Lacks(s.Trace, s.filter, calls)
	for _, id := range s.filter.Goroutines {
		if s.Goroutine(id) == nil {
			lines = append(lines, fmt.Sprintf("The trace has no %s %d.", report.Owner(s.Trace), id))
		}
	}
	if calls != nil && *calls == (report.Coverage{}) && len(s.filter.Match) > 0 {
		lines = append(lines, "No call matches. A pattern must fit the whole name, so try it between stars: '*Handler*'.")
	}
	return lines
}
