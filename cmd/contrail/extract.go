package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/instrmap"
)

func extractCommand() *cobra.Command {
	var (
		out                output
		symbolize, mangled bool
	)
	cmd := &cobra.Command{
		Use:   "extract BINARY",
		Short: "Print the instrumentation map of an XRay program as YAML",
		Long: `Extract prints the sleds of an ELF program built with -fxray-instrument, or of
the .map file beside a Contrail trace. With -s the output can stand in for the
program as the -m of other commands.`,
		Example: `  contrail extract -s -o server.yaml ./server
  contrail account -m server.yaml xray-log.server.k3Fq9z`,
		Args: needs("BINARY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := instrmap.Open(args[0])
			if err != nil {
				return err
			}
			defer m.Close()
			m.Mangled = mangled
			return out.write(cmd, args, func(w io.Writer) error {
				m.WriteYAML(w, symbolize)
				return nil
			})
		},
	}
	cmd.Flags().BoolVarP(&symbolize, "symbolize", "s", false, "add the functions' names")
	addDemangleFlags(cmd, &mangled)
	out.addFlags(cmd)
	return cmd
}
