package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/instrmap"
	"github.com/contrail/contrail/trace"
)

// openTrace turns a TRACE argument into a trace. Every command opens traces
// through it. It tells the user which trace of a folder it chose, and of damage.
func openTrace(cmd *cobra.Command, arg string) (*trace.Trace, error) {
	stop := showProgress(cmd, "opening", nil)
	t, err := loadTrace(cmd, arg)
	if stop(); err != nil {
		return nil, err
	}
	if t.Others > 0 {
		chosen := t.Files[0]
		if len(t.Files) > 1 {
			chosen += " and " + display.Plural(len(t.Files)-1, "later part")
		}
		warn(cmd, "reading %s, the newest of %d traces", chosen, t.Others+1)
	}
	shown := t.Lacks.Damage[:min(len(t.Lacks.Damage), 5)]
	for _, d := range shown {
		warn(cmd, "warning: %v", d)
	}
	if more := t.Lacks.Damaged - len(shown); more > 0 {
		warn(cmd, "warning: and %s", display.Plural(more, "more damaged place"))
	}
	return t, nil
}

func loadTrace(cmd *cobra.Command, arg string) (*trace.Trace, error) {
	if arg != "-" {
		return openPath(cmd, arg)
	}
	return trace.Read("standard input", cmd.InOrStdin())
}

// input holds the flags that say how to read a trace and what to keep of it.
type input struct {
	mapPath string
	mangled bool
	deduce  bool
	filterFlags
}

// addFlags adds -m, -d, -k and the filters.
func (in *input) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&in.mapPath, "instr-map", "m", "", "take the names of a C++ trace from this `file`: the program, or a YAML map")
	flags.BoolVarP(&in.deduce, "deduce-sibling-calls", "d", false, "in a C++ trace, end a call that has no exit when its caller ends")
	flags.BoolP("keep-going", "k", true, "accepted for llvm-xray's sake: Contrail always keeps going")
	flags.Lookup("keep-going").Hidden = true
	in.filterFlags.addFlags(cmd)
}

// addDemangleFlags adds llvm-xray's pair of flags, of which the last one given wins.
func addDemangleFlags(cmd *cobra.Command, mangled *bool) {
	cmd.Flags().BoolVar(mangled, "no-demangle", false, "keep C++ names as the linker has them")
	cmd.Flags().BoolFunc("demangle", "", func(value string) error {
		*mangled = value == "0" || strings.EqualFold(value, "false")
		return nil
	})
	cmd.Flags().Lookup("demangle").Hidden = true
}

// open opens a TRACE argument as the flags say. The caller closes it.
func (in *input) open(cmd *cobra.Command, arg string) (*selection, error) {
	t, err := openTrace(cmd, arg)
	if err != nil {
		return nil, err
	}
	s := &selection{Trace: t}
	t.DeduceTailCalls = in.deduce
	if in.mapPath != "" {
		if s.names, err = instrmap.Open(in.mapPath); err == nil {
			s.names.Mangled = in.mangled
			// Ids differ from one snapshot to the next, so another's side-car would misname them.
			if t.Header.Notes() == 0 || len(t.Functions()) == 0 {
				t.Symbolize = s.names.Function
			}
		}
	}
	if err == nil {
		s.filter, err = in.resolve(t)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}
