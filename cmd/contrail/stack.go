package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/report"
)

type stackFlags struct {
	input
	output
	all, perThread, aggregate bool
	format, value             string
	top                       uint
}

func stackCommand() *cobra.Command {
	f := stackFlags{value: "time"}
	cmd := &cobra.Command{
		Use:   "stack TRACE...",
		Short: "Print the call stacks that take the most time, or all for a flame graph",
		Long: `Stack ranks call stacks by their self time and by their number of calls, and
then shows where goroutines were when the trace ended. Each goroutine's stacks
are ranked apart, in one list, unless --aggregate-threads merges them.

With --stack-format=flame it prints a line for every stack, with its self time
in ticks, for flamegraph.pl, inferno or speedscope.`,
		Example: `  contrail stack --aggregate-threads traces/
  contrail stack --goroutine 31 --match '*.checkout' traces/
  contrail stack --aggregate-threads --stack-format=flame traces/ | flamegraph.pl > flame.svg`,
		Args: func(cmd *cobra.Command, args []string) error { return needs("TRACE")(cmd, args[:min(len(args), 1)]) },
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.aggregate, "aggregate-threads", false, "merge the stacks of all goroutines")
	flags.BoolVar(&f.perThread, "per-thread-stacks", false, "print a ranking for each goroutine")
	flags.BoolVar(&f.all, "all-stacks", false, "print every stack; the format is then flame by default")
	flags.UintVarP(&f.top, "top", "p", 10, "rank this `many` stacks; 0 ranks all")
	addAlias(cmd, "all", "all-stacks")
	addChoice(cmd, &f.format, "stack-format", "", "output format", "human", "flame")
	addChoice(cmd, &f.value, "aggregation-type", "", "the value on a flame line", "time", "count")
	f.input.addFlags(cmd)
	f.output.addFlags(cmd)
	return cmd
}

// A stackRun is the traces of one run of the command, and the calls met in each.
type stackRun struct {
	*stackFlags
	cmd    *cobra.Command
	traces []*selection
	calls  []report.Coverage
}

func (f *stackFlags) run(cmd *cobra.Command, args []string) error {
	if f.perThread && f.aggregate {
		return errors.New("--per-thread-stacks and --aggregate-threads exclude each other")
	}
	r := stackRun{stackFlags: f, cmd: cmd, calls: make([]report.Coverage, len(args))}
	var files []string
	for _, arg := range args {
		s, err := f.open(cmd, arg)
		if err != nil {
			return err
		}
		defer s.Close()
		r.traces, files = append(r.traces, s), append(files, s.Files...)
	}
	if f.format == "flame" || f.all && f.format == "" {
		return f.write(cmd, files, r.writeFlame)
	}
	if f.all {
		f.top = 0
	}
	if f.perThread {
		return f.write(cmd, files, r.writeEachGoroutine)
	}
	return f.write(cmd, files, r.writeText)
}

// each runs a walk of each trace under a progress bar, which the walk may stop early.
func (r *stackRun) each(walk func(s *selection, stop func()) report.Coverage) {
	for i, s := range r.traces {
		stop := showProgress(r.cmd, "stacking", s.Trace)
		r.calls[i] = walk(s, stop)
		stop()
	}
}

func (r *stackRun) merged() *report.Profile {
	var m report.Merger
	r.each(func(s *selection, _ func()) report.Coverage { return m.Add(s.Trace, s.filter) })
	return m.Profile()
}

func (r *stackRun) writeFlame(w io.Writer) error {
	flame := report.Flame{Count: r.value == "count"}
	if r.aggregate {
		flame.Write(w, r.merged())
	} else {
		r.each(func(s *selection, stop func()) report.Coverage {
			flame.Scale = float64(r.traces[0].Frequency()) / float64(s.Frequency())
			return flame.WriteGoroutines(w, s.Trace, s.filter, stop)
		})
	}
	for i, s := range r.traces {
		s.warnLacks(r.cmd, &r.calls[i])
	}
	return nil
}

func (r *stackRun) writeText(w io.Writer) error {
	width, top := r.width(r.cmd), r.rank()
	for _, s := range r.traces {
		s.writeHeading(w, width)
	}
	err := top.WriteText(w, r.traces[0].Trace, width)
	for i, s := range r.traces {
		s.writeLacks(w, width, &r.calls[i])
	}
	return err
}

func (r *stackRun) writeEachGoroutine(w io.Writer) error {
	width := r.width(r.cmd)
	for i, s := range r.traces {
		if i > 0 {
			fmt.Fprintln(w)
		}
		s.writeHeading(w, width)
		calls, err := report.WriteEachTop(w, s.Trace, s.filter, int(r.top), width)
		if err != nil {
			return err
		}
		s.writeLacks(w, width, &calls)
	}
	return nil
}

func (r *stackRun) rank() *report.TopStacks {
	all := &report.TopStacks{Limit: int(r.top), Frequency: r.traces[0].Frequency()}
	if r.aggregate {
		all.Offer(r.merged())
		return all
	}
	var tops []*report.TopStacks
	r.each(func(s *selection, _ func()) report.Coverage {
		return report.EachProfile(s.Trace, s.filter, func() func(*report.Profile) {
			top := &report.TopStacks{Limit: all.Limit, Frequency: all.Frequency}
			if len(r.traces) > 1 {
				top.Source = s.Files[0]
			}
			tops = append(tops, top)
			return top.Offer
		})
	})
	for _, top := range tops {
		all.Merge(top)
	}
	return all
}
