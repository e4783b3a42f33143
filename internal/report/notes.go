package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// Owner returns what the trace's goroutines are called.
func Owner(t *trace.Trace) string {
	if t.Header.Notes() == 0 {
		return "thread"
	}
	return "goroutine"
}

// Window says in a line whose trace this is and what time it covers. The text is safe to print.
func Window(t *trace.Trace) string {
	line := fmt.Sprintf("%s of %s", display.Ticks(t, t.End-t.Start), display.Plural(len(t.Goroutines), Owner(t)))
	if start, ok := t.Time(t.Start); ok {
		line += " from " + start.Format("2006-01-02 15:04:05.000 MST")
	}
	if t.Info == nil {
		return line
	}
	line = fmt.Sprintf("%s (pid %d): %s", t.Info.Program, t.Info.PID, line)
	switch info := t.Info; {
	case info.Trigger.Function != "":
		line += fmt.Sprintf(", written when %s passed %s in goroutine %d", info.Trigger.Function, info.Trigger.Limit, info.Trigger.Goroutine)
	case info.Cause == records.CauseCrash:
		line += ", up to the death of the process"
	case info.Reason != "":
		line += ", written for: " + info.Reason
	}
	return display.Safe(line)
}

// Muted returns the functions that were not traced for some of the time that f keeps.
func Muted(t *trace.Trace, f trace.Filter) map[uint32]bool {
	muted := make(map[uint32]bool)
	for _, span := range t.Lacks.Muted {
		if span.To >= f.From && (f.To == 0 || span.From <= f.To) {
			muted[span.ID] = true
		}
	}
	return muted
}

// Lacks says, in a sentence each, what a report on t leaves out. Calls may be
// nil. The text is safe to print.
func Lacks(t *trace.Trace, f trace.Filter, calls *Coverage) []string {
	var lines []string
	say := func(when bool, format string, args ...any) {
		if when {
			lines = append(lines, display.Safe(fmt.Sprintf(format, args...)))
		}
	}
	l := &t.Lacks
	if calls != nil {
		say(calls.Incomplete() > 0, "%s in no latency figure: %s.", display.Plural(calls.Incomplete(), "incomplete call"), incomplete(calls))
	}
	say(l.Damaged > 0, "Records are lost at %s.", display.Plural(l.Damaged, "damaged place"))
	say(l.MissingParts > 0, "The stream is missing %s before the last one read.", display.Plural(l.MissingParts, "part"))
	say(l.Unfinished, "The stream goes on after the last part read.")
	say(l.Dropped > 0, "%s lost for want of a free buffer%s. Raise buffer_max, or trace less.", display.Plural(l.Dropped, "record"), gaps(t))
	say(l.Overwritten > 0, "%s from before the window overwritten.", display.Plural(l.Overwritten, "record"))
	say(l.Threshold > 0, "Calls under %s left no record (%s erased); their time counts as their callers' self time.",
		l.Threshold, display.Plural(l.Erased/2, "call"))
	muted := Muted(t, f)
	say(len(muted) > 0, "Partial counts for %s, muted for some of the window: %s.", display.Plural(len(muted), "function"), names(t, muted))
	say(l.BackSteps > 0, "The clock went back %s; the calls around such a step may read too short.", display.Plural(l.BackSteps, "time"))
	say(l.Duplicates > 0, "Read once: %s that the file holds twice.", display.Plural(l.Duplicates, "block"))
	say(t.Header.Frequency == 0, "The log does not give its clock's rate, so times are in ticks.")
	return lines
}

func incomplete(calls *Coverage) string {
	var parts []string
	for state, words := range []string{
		trace.Running: "still open", trace.NoExit: "without an exit", trace.NoEntry: "without an entry", trace.Partial: "reaching into a missing part",
	} {
		if n := calls[state]; n > 0 && words != "" {
			parts = append(parts, display.Count(n)+" "+words)
		}
	}
	return strings.Join(parts, ", ")
}

func gaps(t *trace.Trace) string {
	var first, last uint64
	for i, gap := range t.Lacks.Gaps {
		if last = max(last, gap.To); i == 0 || gap.From < first {
			first = gap.From
		}
	}
	switch {
	case len(t.Lacks.Gaps) == 0:
		return ""
	case last <= t.Start:
		return ", before the window"
	}
	return fmt.Sprintf(", between %s and %s into the window", display.Ticks(t, max(first, t.Start)-t.Start), display.Ticks(t, last-t.Start))
}

func names(t *trace.Trace, ids map[uint32]bool) string {
	const shown = 3
	var list []string
	for id := range ids {
		list = append(list, display.ShortName(t.Function(id).Name))
	}
	if slices.Sort(list); len(list) > shown {
		return fmt.Sprintf("%s and %s more", strings.Join(list[:shown], ", "), display.Count(len(list)-shown))
	}
	return strings.Join(list, ", ")
}
