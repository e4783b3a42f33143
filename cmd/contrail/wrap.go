package main

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/inject"
	"github.com/contrail/contrail/internal/launch"
	"github.com/contrail/contrail/internal/settings"
)

const settingsHelp = `With CONTRAIL unset nothing is muted (budget=off), and traces go to a new folder
under the system's temporary one. A CONTRAIL that is set is used as it is.`

// wrapper makes cmd stand for the go command of the same name, whose flags it takes.
func wrapper(cmd *cobra.Command, work func(*cobra.Command, *inject.Build) error) *cobra.Command {
	cmd.DisableFlagParsing, cmd.DisableFlagsInUseLine = true, true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		line, err := inject.Parse(cmd.Name(), args)
		if err != nil {
			return err
		}
		if line.Is("h") || line.Is("help") {
			return cmd.Help()
		}
		b, err := inject.Prepare(line, cmd.ErrOrStderr())
		if errors.Is(err, inject.ErrReported) {
			return launch.Status{Code: 1}
		}
		if err != nil {
			return err
		}
		defer b.Close()
		for _, note := range b.Notes {
			warn(cmd, "%s", note)
		}
		return work(cmd, b)
	}
	return cmd
}

// newRecording returns nil if nothing will be traced on this machine.
func newRecording(b *inject.Build) (*launch.Recording, error) {
	if !b.Traceable() || runtime.GOOS != "linux" {
		return nil, nil
	}
	return launch.NewRecording(os.Getenv(settings.Variable))
}

// attend runs a process in this one's place. Recording may be nil.
func attend(cmd *cobra.Command, process *exec.Cmd, recording *launch.Recording) (launch.Status, error) {
	process.Stdin, process.Stdout, process.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if recording != nil {
		process.Env = append(process.Environ(), recording.Variable)
	}
	return launch.Run(process)
}

// toolexecCommand is for the go command to call, not for people.
func toolexecCommand() *cobra.Command {
	hooks := &cobra.Command{Use: inject.HookCommand, Hidden: true, DisableFlagParsing: true}
	hooks.AddCommand(&cobra.Command{
		Use:                inject.ToolHook + " OVERLAY TOOL [arguments]",
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			tool, err := inject.Tool(args[0], args[1:])
			if err != nil {
				return err
			}
			status, err := attend(cmd, tool, nil)
			return cmp.Or(err, status.Err())
		},
	}, &cobra.Command{
		Use:  inject.KeepHook + " FOLDER PROGRAM",
		Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error { return inject.Keep(args[0], args[1]) },
	})
	return hooks
}
