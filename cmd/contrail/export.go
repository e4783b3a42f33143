package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/export"
)

const (
	// outboxName is the folder, beside the traces, in which export keeps its state.
	outboxName = ".contrail-export"
	mostSpans  = 100_000
)

type exportFlags struct {
	input
	export.Selection
	endpoint, protocol, state string
	watch, dryRun, again      bool
	interval, patience        time.Duration
}

func exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export TRACE",
		Short: "Send slow calls to an OpenTelemetry receiver, as spans",
		Long: `Export sends the slow calls of a trace, or with --watch of each trace in a folder,
as OTLP spans. A call tagged with a W3C traceparent lands in that distributed trace.

It sends only to the endpoint that --endpoint or OTEL_EXPORTER_OTLP_ENDPOINT names,
and honours the other OTEL_ variables. Spans wait on disk until the receiver takes
them, and no call is sent twice.`,
		Example: `  contrail export --dry-run traces/
  contrail export --endpoint http://collector:4318 --min 50ms traces/
  OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318 contrail export --watch --match 'main.*Handler' traces/`,
		Args: needs("TRACE"),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.endpoint, "endpoint", "", "the receiver's `URL`, such as http://collector:4318")
	addChoice(cmd, &f.protocol, "protocol", "", "protocol", export.Protobuf, export.JSON, export.GRPC)
	flags.DurationVar(&f.Min, "min", 0, "send calls that took at least this `time` (default 10ms, or a trigger's lower limit)")
	flags.IntVarP(&f.Limit, "limit", "n", 1000, "send at most `n` spans of one trace")
	flags.BoolVarP(&f.watch, "watch", "w", false, "send each trace that is or appears in the folder, until interrupted")
	flags.DurationVar(&f.interval, "interval", time.Second, "with --watch, look for new traces this `often`")
	flags.DurationVar(&f.patience, "retry", 15*time.Second, "without --watch, keep trying a receiver that is down for this `time`")
	flags.StringVar(&f.state, "state", "", "keep unsent spans, and the record of those sent, in this `folder` (default "+outboxName+" beside the traces)")
	flags.BoolVar(&f.again, "again", false, "forget what was sent before")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the requests as JSON, and send nothing")
	f.filterFlags.addFlags(cmd)
	for _, other := range []string{"dry-run", "from", "to", "goroutine"} {
		cmd.MarkFlagsMutuallyExclusive("watch", other)
	}
	return cmd
}

func (f *exportFlags) run(cmd *cobra.Command, args []string) error {
	config, err := export.ReadConfig(os.Getenv, f.endpoint, f.protocol)
	switch {
	case err != nil:
		return err
	case f.Limit < 1 || f.Limit > mostSpans:
		return fmt.Errorf("--limit %d: want 1 to %d", f.Limit, mostSpans)
	case f.Min < 0 || f.interval <= 0:
		return errors.New("--min cannot be negative, and --interval must be above 0")
	case f.dryRun:
	case config.Disabled != "":
		warn(cmd, "%s, so nothing is sent", config.Disabled)
		return nil
	case config.URL == nil:
		return errors.New("no endpoint, so nothing is sent; give --endpoint URL or set OTEL_EXPORTER_OTLP_ENDPOINT, or see the spans with --dry-run")
	}
	if !cmd.Flags().Changed("min") {
		f.Min = -1
	}
	if f.watch {
		return f.runWatch(cmd, config, args[0])
	}
	return f.runOnce(cmd, config, args[0])
}

func (f *exportFlags) runOnce(cmd *cobra.Command, config *export.Config, arg string) error {
	s, err := f.open(cmd, arg)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := export.Check(s.Trace); err != nil {
		return err
	}
	if f.Filter = s.filter; f.dryRun {
		summary, err := export.Print(cmd.OutOrStdout(), config, s.Trace, f.Selection)
		warn(cmd, "would send %s", summary)
		return err
	}
	if arg == "-" && f.state == "" {
		return errors.New("a trace from standard input has no folder to keep unsent spans in; give --state FOLDER")
	}
	return f.withExporter(cmd, config, filepath.Dir(s.Files[0]), func(ctx context.Context, e *export.Exporter) error {
		if err := e.Queue(s.Trace, f.Selection); err != nil {
			return err
		}
		return e.Drain(ctx, f.patience)
	})
}

func (f *exportFlags) runWatch(cmd *cobra.Command, config *export.Config, dir string) error {
	// Making the folder would hide a slip of the pen, and the service may refuse one that another user made.
	if info, err := os.Stat(dir); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("--watch needs a folder, and %s is a file", dir)
	}
	f.Filter.Match = f.match
	return f.withExporter(cmd, config, dir, func(ctx context.Context, e *export.Exporter) error {
		warn(cmd, "watching %s, and sending to %s", dir, config.Receiver())
		return e.Watch(ctx, dir, f.Selection, f.interval)
	})
}

// withExporter opens the outbox for the traces in dir, and runs body until it ends or a signal asks it to.
func (f *exportFlags) withExporter(cmd *cobra.Command, config *export.Config, dir string, body func(context.Context, *export.Exporter) error) error {
	outbox, err := export.OpenOutbox(cmp.Or(f.state, filepath.Join(dir, outboxName)))
	if err != nil {
		return fmt.Errorf("%w; --state names another folder for export's state", err)
	}
	defer outbox.Close()
	if f.again {
		outbox.Forget()
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return body(ctx, export.New(config, outbox, func(format string, args ...any) { warn(cmd, format, args...) }))
}
