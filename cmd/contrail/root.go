package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/launch"
)

// commands makes the subcommands, in the order of the help text. Each lives in a file of its own.
func commands() []*cobra.Command {
	return []*cobra.Command{
		slowestCommand(),
		viewCommand(),
		diffCommand(),
		runCommand(),
		testCommand(),
		buildCommand(),
		toolexecCommand(),
		accountCommand(),
		stackCommand(),
		graphCommand(),
		graphDiffCommand(),
		convertCommand(),
		exportCommand(),
		fdrDumpCommand(),
		extractCommand(),
		listCommand(),
		snapshotCommand(),
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "contrail",
		Short: "Read traces of function calls",
		Long: `Contrail reads the traces that its agent records in a Go program, and the logs
of LLVM XRay. A TRACE is a file, a folder (for the newest trace in it), or - for
standard input.`,
		Example: `  CONTRAIL=dir=traces ./service   # record
  contrail account traces         # where did the time go?`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(commands()...)
	root.SetGlobalNormalizationFunc(dashes)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	return root
}

func init() { cobra.EnableCommandSorting = false }

// run is the whole program, and returns its exit status.
func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(respell(root, args))
	cmd, err := root.ExecuteContextC(context.Background())
	switch status, ended := errors.AsType[launch.Status](err); {
	case err == nil:
		return 0
	case ended: // as the wrapped program did
		status.Raise()
		return status.Code
	case cmd == root: // its message may suggest a command, on lines of their own
		fmt.Fprintln(stderr, "contrail:", err)
	default:
		warn(cmd, "%v", err)
	}
	return 1
}

// warn prints a line on standard error, made safe for a terminal.
func warn(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "contrail:", display.Safe(fmt.Sprintf(format, args...)))
}

// version returns the module's version, which the go command derives from the commit.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return fmt.Sprintf("%s (%s)", info.Main.Version, info.GoVersion)
}
