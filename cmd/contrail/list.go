package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/inspect"
	"github.com/contrail/contrail/internal/pattern"
)

func listCommand() *cobra.Command {
	var (
		out      output
		patterns []string
		asJSON   bool
	)
	cmd := &cobra.Command{
		Use:   "list BINARY",
		Short: "Tell which functions of a Go program can be traced, and why others cannot",
		Long: `List prints a line for each function of a Go executable for Linux: yes or no, its
name as include, exclude and trigger match it, and the reason. A call that the
compiler inlined leaves no record; mark the function //go:noinline to see it.`,
		Example: `  contrail list ./server --match 'main.*'
  contrail list ./server | grep ^no`,
		Args: needs("BINARY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			functions, err := inspectFile(args[0])
			if err != nil {
				return err
			}
			if len(patterns) > 0 {
				functions = slices.DeleteFunc(functions, func(f inspect.Function) bool { return !pattern.MatchFunction(patterns, f.Name) })
			}
			defer warn(cmd, "%s", listSummary(functions))
			return out.write(cmd, args, func(w io.Writer) error {
				if asJSON {
					return writeListJSON(w, functions)
				}
				writeList(w, functions)
				return nil
			})
		},
	}
	cmd.Flags().StringArrayVar(&patterns, "match", nil, "keep the functions whose names match this `pattern`, in which * is any text")
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	out.addFlags(cmd)
	return cmd
}

func inspectFile(path string) ([]inspect.Function, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	binary, err := inspect.Read(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return binary.Functions(), nil
}

func reason(f inspect.Function) string {
	switch {
	case !f.Compiled:
		return "inlined into every caller"
	case !f.Traceable():
		return f.Reason.String()
	case f.Inlined > 0:
		return "except where inlined, in " + display.Plural(f.Inlined, "place")
	}
	return ""
}

func writeList(w io.Writer, functions []inspect.Function) {
	for _, f := range functions {
		verdict, why := "no ", reason(f)
		if f.Traceable() {
			verdict = "yes"
		}
		if why != "" {
			why = "  (" + why + ")"
		}
		fmt.Fprintf(w, "%s  %s%s\n", verdict, display.Safe(f.Name), why)
	}
}

func writeListJSON(w io.Writer, functions []inspect.Function) error {
	type row struct {
		Name      string `json:"name"`
		Traceable bool   `json:"traceable"`
		Denied    bool   `json:"denied"`
		Reason    string `json:"reason,omitempty"`
		Inlined   int    `json:"inlined"`
		File      string `json:"file,omitempty"`
		Line      uint32 `json:"line,omitempty"`
	}
	rows := make([]row, len(functions))
	for i, f := range functions {
		rows[i] = row{f.Name, f.Traceable(), f.Reason.Denied(), reason(f), f.Inlined, f.File, f.Line}
	}
	return json.NewEncoder(w).Encode(rows)
}

func listSummary(functions []inspect.Function) string {
	var traceable, allowed, denied, inlined int
	for _, f := range functions {
		switch {
		case !f.Compiled:
			inlined++
		case f.Reason.Denied():
			denied++
		default:
			if allowed++; f.Traceable() {
				traceable++
			}
		}
	}
	if len(functions) == 0 {
		return "no function matches; a pattern must fit the whole name, and the linker drops functions that nothing calls"
	}
	return fmt.Sprintf("%s of the %s outside the deny list can be traced (%.1f%%); %s denied, %s only inlined",
		display.Count(traceable), display.Plural(allowed, "compiled function"), 100*float64(traceable)/float64(max(allowed, 1)),
		display.Count(denied), display.Count(inlined))
}
