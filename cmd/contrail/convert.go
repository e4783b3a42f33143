package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/convert"
	"github.com/contrail/contrail/trace"
)

// A format is one that convert writes.
type format struct {
	name, about string
	// An output file whose name ends in one of these gets this format by default.
	endings []string
	binary  bool // not for a terminal
	write   func(io.Writer, *convert.Job) error
}

// formats has the default first.
var formats = []format{
	{name: "raw", about: "a basic-mode XRay log", binary: true, write: convert.Raw},
	{name: "yaml", about: "llvm-xray's YAML, a record to a line", endings: []string{".yaml", ".yml"}, write: convert.YAML},
	{name: "trace_event", about: "JSON for Perfetto and chrome://tracing", endings: []string{".json"}, write: convert.TraceEvent},
	{name: "pprof", about: "calls and wall time by stack, for go tool pprof", endings: []string{".pprof", ".prof", ".pb.gz"}, binary: true, write: convert.Pprof},
	{name: "folded", about: "self time by stack, for flame-graph tools", endings: []string{".folded"}, write: convert.Folded},
}

type convertFlags struct {
	input
	output
	format          string
	sort, symbolize bool
}

func convertCommand() *cobra.Command {
	var f convertFlags
	var names []string
	var list strings.Builder
	for _, format := range formats {
		names = append(names, format.name)
		fmt.Fprintf(&list, "\n  %-12s %s", format.name, format.about)
	}
	cmd := &cobra.Command{
		Use:   "convert TRACE",
		Short: "Write a trace in another tool's format",
		Long:  "Convert writes a trace in another format. Without -f, the output file's ending\nchooses it, or else it is raw.\n" + list.String(),
		Example: `  contrail convert -o trace.json traces/    # open it in Perfetto
  contrail convert -f trace_event --goroutine 31 --from -1s traces/ | gzip > slow.json.gz
  contrail convert -f yaml -y -m ./server xray-log.server.k3Fq9z`,
		Args: needs("TRACE"),
		RunE: f.run,
	}
	addChoice(cmd, &f.format, "output-format", "f", "output format", names...)
	addAlias(cmd, "format", "output-format")
	cmd.Flags().BoolVarP(&f.sort, "sort", "s", true, "merge all goroutines in order of time")
	cmd.Flags().BoolVarP(&f.symbolize, "symbolize", "y", false, "write names, as happens anyway when they are known; =false writes ids")
	addDemangleFlags(cmd, &f.mangled)
	f.input.addFlags(cmd)
	f.output.addFlags(cmd)
	return cmd
}

func (f *convertFlags) chosenFormat() format {
	hasEnding := func(ending string) bool { return strings.HasSuffix(strings.ToLower(f.path), ending) }
	return formats[max(0, slices.IndexFunc(formats, func(c format) bool {
		return c.name == f.format || f.format == "" && slices.ContainsFunc(c.endings, hasEnding)
	}))]
}

func (f *convertFlags) run(cmd *cobra.Command, args []string) error {
	format := f.chosenFormat()
	if format.binary && f.isTerminal(cmd) {
		return fmt.Errorf("%s is binary, and will not go to a terminal; give -o FILE, or another format with -f", format.name)
	}
	s, err := f.open(cmd, args[0])
	if err != nil {
		return err
	}
	defer s.Close()
	job := &convert.Job{Trace: s.Trace, Filter: s.filter, Symbolize: f.symbolize, Numbers: !f.symbolize && cmd.Flags().Changed("symbolize")}
	if !f.sort {
		job.Order = trace.AsStored
	}
	err = f.write(cmd, s.Files, func(w io.Writer) error {
		if !f.isTerminal(cmd) {
			defer showProgress(cmd, "converting", s.Trace)()
		}
		return format.write(w, job)
	})
	if err == nil {
		s.warnLacks(cmd, &job.Calls)
	}
	return err
}
