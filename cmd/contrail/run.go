package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/inject"
	"github.com/contrail/contrail/internal/launch"
)

func runCommand() *cobra.Command {
	return wrapper(&cobra.Command{
		Use:   "run [build flags] PACKAGE|FILES [arguments]",
		Short: "Run a Go program with tracing on, as go run would",
		Long: `Run is go run with the agent linked in and tracing on. It changes none of your
files, takes the flags of go run, and passes on input, signals and the exit
status. It ends with a summary and the trace's path on standard error, also when
the program crashes.

` + settingsHelp,
		Example: `  contrail run .
  contrail run -race ./cmd/server -port 8080
  CONTRAIL='dir=traces,include=main.*' contrail run main.go`,
	}, runProgram)
}

func runProgram(cmd *cobra.Command, b *inject.Build) error {
	recording, err := newRecording(b)
	if err != nil {
		return err
	}
	defer recording.Close()
	// Building must leave the program's input unread.
	build := b.Go()
	build.Stdout = cmd.OutOrStdout()
	status, err := launch.Run(build)
	if err != nil || status.Code != 0 || b.Is("n") {
		return cmp.Or(err, status.Err())
	}
	program, name, err := b.Program()
	if err != nil {
		return err
	}
	if status, err = attend(cmd, program, recording); err != nil {
		return err
	}
	if status.Signal != 0 {
		warn(cmd, "%s ended by signal: %v", name, status)
	}
	tellOfTraces(cmd, recording, []string{name}, program.Process.Pid)
	return status.Err()
}
