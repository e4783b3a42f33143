package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/internal/viewer"
)

type viewFlags struct {
	input
	port uint16
}

func viewCommand() *cobra.Command {
	var f viewFlags
	cmd := &cobra.Command{
		Use:   "view TRACE",
		Short: "Explore a trace in the browser",
		Long: `View serves a timeline, a function table and a flame graph of a trace, and
prints the address to open. It runs until interrupted.

It listens on 127.0.0.1 only. The address holds a secret, which is new at each
start: whoever has it on this machine can read the trace.`,
		Example: `  contrail view traces/
  contrail view --port 7070 traces/   # for ssh -L 7070:127.0.0.1:7070
  contrail view -m ./server xray-log.server.k3Fq9z`,
		Args: needs("TRACE"),
		RunE: f.run,
	}
	cmd.Flags().Uint16Var(&f.port, "port", 0, "listen on this `port`; 0 takes a free one")
	// The page does its own filtering, so only the flags that say how to read a trace are taken.
	var all cobra.Command
	f.addFlags(&all)
	for _, name := range []string{"instr-map", "deduce-sibling-calls"} {
		cmd.Flags().AddFlag(all.Flags().Lookup(name))
	}
	return cmd
}

func (f *viewFlags) run(cmd *cobra.Command, args []string) error {
	s, err := f.open(cmd, args[0])
	if err != nil {
		return err
	}
	defer s.Close()
	stop := showProgress(cmd, "indexing", s.Trace)
	server, err := viewer.Listen(s.Trace, f.port)
	if stop(); err != nil {
		return fmt.Errorf("%w; leave out --port to take a free one", err)
	}
	ctx, cancel := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	warn(cmd, "%s", report.Window(s.Trace))
	warn(cmd, "open this address in a browser; Ctrl-C stops the viewer")
	// No browser is started: its command line would show the secret to other users.
	fmt.Fprintln(cmd.OutOrStdout(), server.URL())
	return server.Serve(ctx)
}
