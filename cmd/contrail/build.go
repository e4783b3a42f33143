package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/inject"
)

func buildCommand() *cobra.Command {
	return wrapper(&cobra.Command{
		Use:   "build [build flags] [PACKAGES]",
		Short: "Build a Go program with the agent in it, as go build would",
		Long: `Build is go build with the agent and its HTTP endpoints linked into each main
package. It changes none of your files and takes the flags of go build. The
program records nothing, and listens nowhere, until it is started with CONTRAIL set.`,
		Example: `  contrail build -o server ./cmd/server
  CONTRAIL=dir=traces,listen=:6061 ./server
  GOOS=linux GOARCH=arm64 contrail build -trimpath -o bin/ ./...`,
	}, func(cmd *cobra.Command, b *inject.Build) error {
		status, err := attend(cmd, b.Go(), nil)
		return cmp.Or(err, status.Err())
	})
}
