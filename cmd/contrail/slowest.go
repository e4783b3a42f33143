package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/origin"
	"github.com/contrail/contrail/internal/pattern"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/internal/slowest"
	"github.com/contrail/contrail/trace"
)

const mostSlowest = 1000

type slowestFlags struct {
	input
	output
	reportFormat
	top, depth uint
	tags       []string
	min        time.Duration
}

func slowestCommand() *cobra.Command {
	var f slowestFlags
	cmd := &cobra.Command{
		Use:   "slowest [PATTERN] TRACE",
		Short: "Show a function's slowest calls, and what made each slow",
		Long: `Slowest prints the slowest calls of the functions that PATTERN names, as call
trees, and says what each did differently from the function's median call.

In PATTERN, * is any text; if no whole name fits, part of a name will do. Leave
it out to pick calls by --tag, or to see the call that set off a snapshot.`,
		Example: `  contrail slowest checkout traces/
  contrail slowest -n 1 --min 0 'main.(*Shop).checkout' traces/
  contrail slowest --tag request=7f3a9c traces/
  contrail slowest --json '*ServeHTTP' traces/ | jq '.calls[0].differences'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return nil
			}
			return needs("TRACE", "TRACE")(cmd, args)
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.UintVarP(&f.top, "top", "n", 3, "show `n` calls")
	flags.StringArrayVarP(&f.tags, "tag", "t", nil, "keep calls tagged `key=value`, where * is any text; repeatable")
	flags.DurationVar(&f.min, "min", 0, "hide callees that took less than this `time` (default 1% of the call; 0 shows all)")
	flags.UintVar(&f.depth, "depth", 0, "show only `n` levels of callees")
	f.reportFormat.addFlags(cmd)
	addDemangleFlags(cmd, &f.mangled)
	f.input.addFlags(cmd)
	f.output.addFlags(cmd)
	return cmd
}

func (f *slowestFlags) run(cmd *cobra.Command, args []string) error {
	query := slowest.Query{Top: int(f.top)}
	if f.top < 1 || f.top > mostSlowest {
		return fmt.Errorf("--top %d: want 1 to %d", f.top, mostSlowest)
	}
	for _, text := range f.tags {
		tag, err := slowest.ParseTag(text)
		if err != nil {
			return fmt.Errorf("--tag %s: %w", text, err)
		}
		query.Tags = append(query.Tags, tag)
	}
	path := args[len(args)-1]
	if len(args) == 2 {
		f.match = append(f.match, strings.TrimSpace(args[0]))
	}
	s, err := f.open(cmd, path)
	if errors.Is(err, os.ErrNotExist) {
		if _, statErr := os.Stat(args[0]); statErr == nil && len(args) == 2 || path == args[0] && len(f.tags) == 0 {
			err = fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
		}
	}
	if err != nil {
		return err
	}
	defer s.Close()
	stop := showProgress(cmd, "searching", s.Trace)
	result, err := f.find(s, query)
	if stop(); err != nil {
		return err
	}
	style := slowest.Style{Width: f.width(cmd), MinTicks: s.Ticks(f.min), Depth: int(f.depth)}
	if !cmd.Flags().Changed("min") && !f.isJSON() {
		style.Share = 0.01
	}
	return f.write(cmd, s.Files, func(w io.Writer) error {
		if f.isJSON() {
			return result.WriteJSON(w, style)
		}
		s.writeHeading(w, style.Width)
		result.WriteText(w, style)
		s.writeLacks(w, style.Width, &result.Coverage)
		return nil
	})
}

// find runs the query, with looser patterns if it must, and says why if it finds nothing.
func (f *slowestFlags) find(s *selection, query slowest.Query) (*slowest.Result, error) {
	if len(s.filter.Match) == 0 && len(query.Tags) == 0 {
		if s.Info == nil || s.Info.Trigger.Function == "" {
			return nil, fmt.Errorf("no trigger set off this trace, so give a PATTERN before it, or a --tag%s", suggestFunctions(s))
		}
		s.filter.Match, query.TriggerFirst = []string{s.Info.Trigger.Function}, true
	}
	var result *slowest.Result
	for _, patterns := range loosen(s.Trace, s.filter.Match) {
		query.Filter = s.filter
		query.Filter.Match = patterns
		if result = slowest.Find(s.Trace, query); len(result.Calls) > 0 {
			return result, nil
		} else if len(result.Functions) > 0 {
			break
		}
	}
	asked := strings.Join(s.filter.Match, " or ")
	switch {
	case len(query.Tags) > 0 && asked == "":
		return nil, fmt.Errorf("no call is tagged %s in %s", strings.Join(f.tags, " and "), report.Window(s.Trace))
	case len(result.Functions) == 0:
		return nil, fmt.Errorf("found no call of %s%s", asked, suggestFunctions(s))
	case len(query.Tags) > 0:
		return nil, fmt.Errorf("no call of %s is tagged %s in %s", asked, strings.Join(f.tags, " and "), report.Window(s.Trace))
	}
	return nil, fmt.Errorf("the trace holds only one end of each call of %s (%s)", asked, display.Plural(result.Coverage.Incomplete(), "call"))
}

// loosen returns the patterns to try in turn: as given, as the end of a name, and
// as any part of one. It leaves out those that the trace's names show to be in vain.
func loosen(t *trace.Trace, patterns []string) [][]string {
	tries := [][]string{patterns}
	if len(patterns) == 0 {
		return tries
	}
	var ends, parts []string
	for _, p := range patterns {
		ends, parts = append(ends, "*."+p, "*/"+p), append(parts, "*"+p+"*")
	}
	tries = append(tries, ends, parts)
	names := t.Functions()
	for len(tries) > 1 && len(names) > 0 && t.Symbolize == nil &&
		!slices.ContainsFunc(names, func(f trace.Function) bool { return pattern.MatchFunction(tries[0], f.Name) }) {
		tries = tries[1:]
	}
	return tries
}

// suggestFunctions names, for the end of an error, the functions whose slowest calls stand out the most.
func suggestFunctions(s *selection) string {
	filter := s.filter
	filter.Match = nil
	rows := report.NewAccount(s.Trace, filter, false).Rows
	rows = slices.DeleteFunc(rows, func(r report.AccountRow) bool { return r.Count == 0 })
	if len(rows) == 0 {
		return "; there is no complete call in " + report.Window(s.Trace)
	}
	// The program's own functions say more than the libraries' that they call.
	isOwn := func(r report.AccountRow) bool { return origin.IsOwn(s.Info, r.Name) }
	if slices.ContainsFunc(rows, isOwn) {
		rows = slices.DeleteFunc(rows, func(r report.AccountRow) bool { return !isOwn(r) })
	}
	slices.SortStableFunc(rows, func(a, b report.AccountRow) int {
		return cmp.Or(cmp.Compare(b.Max-b.Median, a.Max-a.Median), cmp.Compare(b.Max, a.Max))
	})
	var names []string
	for _, r := range rows[:min(len(rows), 3)] {
		names = append(names, fmt.Sprintf("'%s' (up to %s)", display.ShortName(r.Name), display.Ticks(s.Trace, r.Max)))
	}
	return "; try " + oneOf(names)
}

// reportFormat holds -f and its short form, --json.
type reportFormat struct {
	format string
	json   bool
}

func (r *reportFormat) addFlags(cmd *cobra.Command) {
	r.format = "text"
	addChoice(cmd, &r.format, "format", "f", "output format", "text", "json")
	cmd.Flags().BoolVar(&r.json, "json", false, "the same as -f json")
}

func (r *reportFormat) isJSON() bool { return r.json || r.format == "json" }
