package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/convert"
	"github.com/contrail/contrail/internal/display"
)

func fdrDumpCommand() *cobra.Command {
	var (
		out    output
		verify bool
	)
	cmd := &cobra.Command{
		Use:   "fdr-dump TRACE",
		Short: "Print every record of an FDR log",
		Long: `Fdr-dump prints a line for each record, in the order of the file, with
Contrail's notes spelled out.`,
		Example: `  contrail fdr-dump traces/shop.4711.0001.xray | less
  contrail fdr-dump --verify traces/ > /dev/null && echo sound`,
		Args: needs("TRACE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := openTrace(cmd, args[0])
			if err != nil {
				return err
			}
			defer t.Close()
			return out.write(cmd, t.Files, func(w io.Writer) error {
				for name, log := range t.Logs() {
					if err := convert.Dump(w, log, verify); err != nil {
						return fmt.Errorf("dump %s: %w", name, err)
					}
				}
				if verify && t.Lacks.Damaged > 0 {
					return fmt.Errorf("%s fails the check at %s", args[0], display.Plural(t.Lacks.Damaged, "place"))
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "set out the blocks, and exit with status 1 if the log is damaged")
	out.addFlags(cmd)
	return cmd
}
