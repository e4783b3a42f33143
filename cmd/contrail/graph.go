package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/report"
)

func graphCommand() *cobra.Command {
	var (
		in    input
		out   output
		style report.GraphStyle
	)
	cmd := &cobra.Command{
		Use:   "graph TRACE",
		Short: "Write the call graph for Graphviz",
		Long: `Graph writes who called whom, in Graphviz's DOT. Any statistic can label or
color the edges and the functions; times are in seconds. F0 stands for the
caller of the outermost calls. A dashed outline marks partial counts.`,
		Example: `  contrail graph -e count -v sum -c sum traces/ | dot -Tsvg > calls.svg
  contrail graph --match 'main.handle*' -e 99p -o handlers.dot traces/`,
		Args: needs("TRACE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, graph, err := openGraph(cmd, &in, args[0])
			if err != nil {
				return err
			}
			defer s.Close()
			return out.write(cmd, s.Files, func(w io.Writer) error {
				graph.WriteDOT(w, style)
				return nil
			})
		},
	}
	addStyleFlags(cmd, &style, "color-edges", "color-vertices")
	addAlias(cmd, "edge-color", "color-edges")
	addAlias(cmd, "vertex-color", "color-vertices")
	in.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

// addStyleFlags adds the flags of a graph's looks. llvm-xray names the colors' flags in two ways.
func addStyleFlags(cmd *cobra.Command, style *report.GraphStyle, edgeColor, vertexColor string) {
	*style = report.GraphStyle{EdgeLabel: report.None, EdgeColor: report.None, VertexLabel: report.None, VertexColor: report.None}
	words := append([]string{report.None}, report.Statistics...)
	addChoice(cmd, &style.EdgeLabel, "edge-label", "e", "label edges with", words...)
	addChoice(cmd, &style.VertexLabel, "vertex-label", "v", "label functions with", words...)
	addChoice(cmd, &style.EdgeColor, edgeColor, "c", "color edges by", words...)
	addChoice(cmd, &style.VertexColor, vertexColor, "b", "color functions by", words...)
	cmd.Flags().IntVarP(&style.NameLimit, "vertex-label-trun", "t", 40, "cut names after this `many` characters")
}

// openGraph opens a TRACE argument and gathers its graph. The caller closes the selection.
func openGraph(cmd *cobra.Command, in *input, arg string) (*selection, *report.Graph, error) {
	s, err := in.open(cmd, arg)
	if err != nil {
		return nil, nil, err
	}
	stop := showProgress(cmd, "graphing", s.Trace)
	graph := report.NewGraph(s.Trace, s.filter)
	stop()
	s.warnLacks(cmd, &graph.Calls)
	return s, graph, nil
}
