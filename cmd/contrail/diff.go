package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/diff"
	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
)

type diffFlags struct {
	input
	output
	reportFormat
	top  uint
	mapB string
}

func diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Rank what got slower from one trace to another",
		Long: `Diff ranks the functions that are slower in trace B than in trace A. The two may
come from different builds, and differ in length and load.

Each function answers for what it does itself in one call: its self time, and how
often it calls each other function. So the cause is listed, and its callers are not.`,
		Example: `  contrail diff before/ after/
  contrail diff --match 'main.(*Shop).checkout' monday.xray tuesday.xray
  contrail diff --json before/ after/ | jq '.changes[] | select(.clear and .added_ns > 0)'`,
		Args: needs("A", "B"),
		RunE: f.run,
	}
	cmd.Flags().UintVarP(&f.top, "top", "n", 0, "show `n` slower functions; 0 shows all (default 10, or all in JSON)")
	cmd.Flags().StringVar(&f.mapB, "instr-map-b", "", "take the names of B from this `file`, if not from that of -m")
	f.reportFormat.addFlags(cmd)
	addDemangleFlags(cmd, &f.mangled)
	f.input.addFlags(cmd)
	f.output.addFlags(cmd)
	addAlias(cmd, "m1", "instr-map") // as graph-diff spells them
	addAlias(cmd, "m2", "instr-map-b")
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) error {
	if args[0] == "-" && args[1] == "-" {
		return errors.New("only one of A and B can be standard input")
	}
	inputs := [2]input{f.input, f.input}
	inputs[1].mapPath = cmp.Or(f.mapB, f.mapPath)
	var opened [2]*selection
	var muted []string
	for i, in := range inputs {
		s, err := in.open(cmd, args[i])
		if err != nil {
			return err
		}
		defer s.Close()
		if s.Header.Frequency == 0 {
			return fmt.Errorf("%s does not give its clock's rate, so its times cannot be compared", s.Files[0])
		}
		opened[i], muted = s, append(muted, diff.Muted(s.Trace, s.filter)...)
	}
	var sides [2]*diff.Side
	for i, s := range opened {
		stop := showProgress(cmd, "measuring "+"AB"[i:i+1], s.Trace)
		sides[i] = diff.Measure(s.Trace, s.filter, muted)
		stop()
	}
	// A check of the changes would pass, with nothing compared.
	if none := (report.Coverage{}); len(f.match) > 0 && sides[0].Coverage == none && sides[1].Coverage == none {
		where := "either trace"
		if slices.ContainsFunc([]string{"goroutine", "from", "to"}, cmd.Flags().Changed) {
			where = "what --goroutine, --from and --to keep of either trace"
		}
		return fmt.Errorf("found no call of %s in %s; a pattern must fit the whole name, as '*Handler*' does", strings.Join(f.match, " or "), where)
	}
	result := diff.Compare(sides[0], sides[1])
	return f.write(cmd, slices.Concat(opened[0].Files, opened[1].Files, []string{f.mapB}), func(w io.Writer) error {
		if f.isJSON() {
			return result.WriteJSON(w, int(f.top))
		}
		if !cmd.Flags().Changed("top") {
			f.top = 10
		}
		width := f.width(cmd)
		result.WriteText(w, int(f.top), width)
		gap := "\n"
		for i, s := range opened {
			lines := s.lacks(&sides[i].Coverage)
			if s.Symbolize == nil && len(s.Functions()) == 0 {
				lines = append(lines, "It has no names, so ids are compared, and another build has other ids. Give -m.")
			}
			for _, line := range lines {
				fmt.Fprintln(w, gap+display.Wrap("Note on "+"AB"[i:i+1]+": "+line, width, "      "))
				gap = ""
			}
		}
		return nil
	})
}
