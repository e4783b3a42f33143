package main

import (
	"cmp"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/report"
)

type graphDiffFlags struct {
	input
	output
	style report.GraphStyle
	// What holds for one of the two traces alone.
	maps    [2]string
	deduces [2]bool
}

func graphDiffCommand() *cobra.Command {
	var f graphDiffFlags
	cmd := &cobra.Command{
		Use:   "graph-diff BEFORE AFTER",
		Short: "Write how two call graphs differ, for Graphviz",
		Long: `Graph-diff joins the call graphs of two traces, matching functions by name, so
the traces may come from different builds. Labels give the change from BEFORE to
AFTER in percent. What only BEFORE has is red, and what only AFTER has is green.

-m and -d hold for both traces; --m1, --m2, --d1 and --d2 hold for one.`,
		Example: `  contrail graph-diff -e med -c med old.xray new.xray | dot -Tsvg > diff.svg
  contrail graph-diff --m1 old/server --m2 new/server -v sum old.log new.log`,
		Args: needs("BEFORE", "AFTER"),
		RunE: f.run,
	}
	addStyleFlags(cmd, &f.style, "edge-color", "vertex-color")
	addAlias(cmd, "color-edges", "edge-color")
	addAlias(cmd, "color-vertices", "vertex-color")
	f.input.addFlags(cmd)
	f.output.addFlags(cmd)
	for i, which := range []string{"BEFORE", "AFTER"} {
		n := strconv.Itoa(i + 1)
		cmd.Flags().StringVar(&f.maps[i], "instr-map-"+n, "", "-m `file` for "+which+" alone")
		cmd.Flags().BoolVar(&f.deduces[i], "deduce-sibling-calls-"+n, false, "-d for "+which+" alone")
		addAlias(cmd, "m"+n, "instr-map-"+n)
		addAlias(cmd, "d"+n, "deduce-sibling-calls-"+n)
		addAlias(cmd, "k"+n, "keep-going")
		addAlias(cmd, "keep-going-"+n, "keep-going")
	}
	return cmd
}

func (f *graphDiffFlags) run(cmd *cobra.Command, args []string) error {
	var graphs [2]*report.Graph
	var files []string
	for i, arg := range args {
		in, n := f.input, strconv.Itoa(i+1)
		in.mapPath = cmp.Or(f.maps[i], in.mapPath)
		if cmd.Flags().Changed("d"+n) || cmd.Flags().Changed("deduce-sibling-calls-"+n) {
			in.deduce = f.deduces[i]
		}
		s, graph, err := openGraph(cmd, &in, arg)
		if err != nil {
			return err
		}
		defer s.Close()
		graphs[i], files = graph, append(append(files, in.mapPath), s.Files...)
	}
	return f.write(cmd, files, func(w io.Writer) error {
		report.WriteDiffDOT(w, graphs[0], graphs[1], f.style)
		return nil
	})
}
