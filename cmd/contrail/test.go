package main

import (
	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/inject"
	"github.com/contrail/contrail/internal/launch"
)

func testCommand() *cobra.Command {
	return wrapper(&cobra.Command{
		Use:   "test [build and test flags] [PACKAGES] [flags]",
		Short: "Run Go tests with tracing on, as go test would",
		Long: `Test is go test with the agent linked into each test binary and tracing on. It
changes none of your files, takes the flags of go test, never answers from the
test cache, and keeps the exit status. It ends with a summary and the traces'
paths on standard error.

` + settingsHelp,
		Example: `  contrail test -run TestCheckout ./shop
  CONTRAIL=dir=traces,budget=off contrail test -short ./...
  contrail test -run TestMarshal encoding/json`,
	}, runTests)
}

func runTests(cmd *cobra.Command, b *inject.Build) (err error) {
	var recording *launch.Recording
	if !b.Is("c") && !b.Is("n") && len(b.Programs) > 0 {
		if recording, err = newRecording(b); err != nil {
			return err
		}
		defer recording.Close()
	}
	status, err := attend(cmd, b.Go(), recording)
	if err != nil {
		return err
	}
	tellOfTraces(cmd, recording, b.Programs, 0)
	return status.Err()
}
