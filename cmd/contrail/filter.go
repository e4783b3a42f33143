package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// filterFlags holds --match, --goroutine, --from and --to.
type filterFlags struct {
	match      []string
	goroutines []string
	from, to   string
}

func (f *filterFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.match, "match", nil, "keep functions whose whole name fits this `pattern`, where * is any text; repeatable")
	flags.StringSliceVar(&f.goroutines, "goroutine", nil, "keep the goroutines or threads with these `ids`")
	flags.StringVar(&f.from, "from", "", "keep calls running at or after this `time`: 1.5s into the window, -200ms from its end, or 15:04:05.250")
	flags.StringVar(&f.to, "to", "", "keep calls running at or before this `time`")
	addAlias(cmd, "thread", "goroutine")
	for _, name := range []string{"match", "goroutine", "from", "to"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions))
	}
}

// resolve turns the flags into a filter of t.
func (f *filterFlags) resolve(t *trace.Trace) (trace.Filter, error) {
	filter := trace.Filter{Match: f.match}
	for _, text := range f.goroutines {
		id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return filter, fmt.Errorf("--goroutine %s: want ids such as 7 or 7,31", text)
		}
		filter.Goroutines = append(filter.Goroutines, id)
	}
	var err error
	if f.from != "" {
		if filter.From, err = parseTime(t, f.from); err == nil && filter.From > t.End {
			err = fmt.Errorf("that is after the trace, which is %s", report.Window(t))
		}
		if err != nil {
			return filter, fmt.Errorf("--from %s: %w", f.from, err)
		}
	}
	if f.to != "" {
		if filter.To, err = parseTime(t, f.to); err == nil && filter.To < max(filter.From, t.Start) {
			err = fmt.Errorf("that is before --from or before the trace, which is %s", report.Window(t))
		}
		if err != nil {
			return filter, fmt.Errorf("--to %s: %w", f.to, err)
		}
		filter.To = max(filter.To, 1) // 0 would set no limit
	}
	return filter, nil
}

// parseTime returns the tick for a time into the window, a time back from its
// end, or a time on the wall clock.
func parseTime(t *trace.Trace, text string) (uint64, error) {
	move := func(tick uint64, d time.Duration) uint64 {
		if d < 0 {
			return tick - min(tick, t.Ticks(-d))
		}
		return tick + min(^tick, t.Ticks(d))
	}
	if d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", ""))); err == nil {
		if strings.HasPrefix(strings.TrimSpace(text), "-") {
			return move(t.End, d), nil
		}
		return move(t.Start, d), nil
	}
	start, hasClock := t.Time(t.Start)
	wall, ok := parseWallTime(strings.TrimSpace(text), start.Add(t.Duration(t.End-t.Start)/2))
	switch {
	case !ok:
		return 0, errors.New("want a time with a unit (1.5s, -200ms), a time of day (15:04:05.250) or RFC 3339")
	case !hasClock:
		return 0, fmt.Errorf("this log has no wall clock; give a time into its %s, such as 1.5ms", display.Ticks(t, t.End-t.Start))
	}
	return move(t.Start, wall.Sub(start)), nil
}

// parseWallTime reads a time in the local zone unless it names another. A time
// of day is taken on the day that brings it closest to near.
func parseWallTime(text string, near time.Time) (time.Time, bool) {
	for _, layout := range []string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02 15:04", "2006/01/02 15:04:05",
		time.DateTime, time.DateTime + "Z07:00", time.DateTime + " -0700", time.DateTime + " MST",
	} {
		wall, err := time.ParseInLocation(layout, text, time.Local)
		// An abbreviation that the local zone does not use would be taken for UTC.
		if name, _ := wall.Zone(); err == nil && (name == "" || name == "UTC" || wall.Location() == time.Local) {
			return wall, true
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		clock, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		year, month, day := near.Date()
		on := func(day int) time.Time {
			return time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), time.Local)
		}
		return on(day + int(near.Sub(on(day)).Round(24*time.Hour)/(24*time.Hour))), true
	}
	return time.Time{}, false
}
