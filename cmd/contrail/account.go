package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/report"
)

type accountFlags struct {
	input
	output
	format, sort, order string
	top                 uint
	recursiveOnly       bool
}

func accountCommand() *cobra.Command {
	f := accountFlags{format: "text"}
	cmd := &cobra.Command{
		Use:   "account TRACE",
		Short: "Print each function's calls, time and latency percentiles",
		Long: `Account prints, for each function, its complete calls, their total and self
time, and exact percentiles of their lengths.

Text comes with the most total time first. CSV has llvm-xray's columns, in
seconds, by function id. With --sort, rows rise unless --sortorder is dsc.`,
		Example: `  contrail account traces/
  contrail account -s self -r dsc -p 20 traces/
  contrail account --match 'main.*' --from -2s traces/
  contrail account -f csv -m ./server xray-log.server.k3Fq9z`,
		Args: needs("TRACE"),
		RunE: f.run,
	}
	addChoice(cmd, &f.format, "format", "f", "output format", "text", "csv")
	addChoice(cmd, &f.sort, "sort", "s", "sort by", report.SortKeys...)
	addChoice(cmd, &f.order, "sortorder", "r", "sort order", "asc", "dsc", "desc")
	cmd.Flags().UintVarP(&f.top, "top", "p", 0, "print only the first `n` rows; 0 prints all")
	cmd.Flags().BoolVar(&f.recursiveOnly, "recursive-calls-only", false, "count only the calls of a recursion")
	f.input.addFlags(cmd)
	f.output.addFlags(cmd)
	return cmd
}

func (f *accountFlags) run(cmd *cobra.Command, args []string) error {
	s, err := f.open(cmd, args[0])
	if err != nil {
		return err
	}
	defer s.Close()
	stop := showProgress(cmd, "accounting", s.Trace)
	account := report.NewAccount(s.Trace, s.filter, f.recursiveOnly)
	stop()

	descending := f.order == "dsc" || f.order == "desc"
	switch {
	case f.sort != "":
		account.Sort(f.sort, descending)
	case f.format == "text":
		account.Sort("sum", f.order != "asc")
	default:
		account.Sort("funcid", descending)
	}
	return f.write(cmd, s.Files, func(w io.Writer) error {
		if f.format == "csv" {
			account.WriteCSV(w, int(f.top))
			s.warnLacks(cmd, &account.Calls)
			return nil
		}
		width := f.width(cmd)
		s.writeHeading(w, width)
		err := account.WriteText(w, int(f.top), width, f.sort)
		s.writeLacks(w, width, &account.Calls)
		return err
	})
}
