package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
)

// output holds the -o flag.
type output struct{ path string }

func (o *output) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.path, "output", "o", "-", "write to this `file`; - is standard output")
}

func (o *output) isStdout() bool { return o.path == "-" || o.path == "" }

// isTerminal reports whether the output goes to a person.
func (o *output) isTerminal(cmd *cobra.Command) bool {
	return o.isStdout() && terminalWidth(cmd.OutOrStdout()) > 0
}

// width returns the columns that text must fit in, or 0 for any number.
func (o *output) width(cmd *cobra.Command) int {
	if !o.isStdout() {
		return 0
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		return columns
	}
	return terminalWidth(cmd.OutOrStdout())
}

// terminalWidth returns 0 unless w is a terminal.
func terminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return cmp.Or(width, 80)
		}
	}
	return 0
}

// write hands a buffered writer to body, and reports any error in writing. It
// refuses to overwrite one of inputs. A new file is private, as a trace is.
func (o *output) write(cmd *cobra.Command, inputs []string, body func(w io.Writer) error) (err error) {
	out := cmd.OutOrStdout()
	if !o.isStdout() {
		if err := o.spare(cmd, inputs); err != nil {
			return err
		}
		f, openErr := os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if openErr != nil {
			return openErr
		}
		defer func() { err = cmp.Or(err, f.Close()) }()
		out = f
	}
	w := bufio.NewWriterSize(out, 64<<10)
	return cmp.Or(body(w), w.Flush())
}

func (o *output) spare(cmd *cobra.Command, inputs []string) error {
	target, err := os.Stat(o.path)
	if err != nil || !target.Mode().IsRegular() {
		return nil
	}
	if flag := cmd.Flags().Lookup("instr-map"); flag != nil {
		inputs = append([]string{flag.Value.String()}, inputs...)
	}
	for _, path := range inputs {
		if source, err := os.Stat(path); err == nil && os.SameFile(source, target) {
			return fmt.Errorf("-o %s would overwrite an input", o.path)
		}
	}
	return nil
}

// writeHeading opens a report for people with whose trace it is and the window's length.
func (s *selection) writeHeading(w io.Writer, width int) {
	fmt.Fprintln(w, display.Wrap(report.Window(s.Trace), width, "  "))
	if f := s.filter; f.From != 0 || f.To != 0 {
		into := func(tick uint64) string { return display.Ticks(s.Trace, min(max(tick, s.Start), s.End)-s.Start) }
		fmt.Fprintf(w, "Calls running between %s and %s into the window\n", into(f.From), into(cmp.Or(f.To, s.End)))
	}
}

// writeLacks closes a report for people with what it leaves out. Calls may be nil.
func (s *selection) writeLacks(w io.Writer, width int, calls *report.Coverage) {
	for i, line := range s.lacks(calls) {
		if i == 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, display.Wrap("Note: "+line, width, "      "))
	}
}

// warnLacks says on standard error what a report for programs leaves out. Calls may be nil.
func (s *selection) warnLacks(cmd *cobra.Command, calls *report.Coverage) {
	lines := s.lacks(calls)
	if len(lines) > 0 || s.Info != nil {
		warn(cmd, "%s", report.Window(s.Trace))
	}
	for _, line := range lines {
		warn(cmd, "note: %s", line)
	}
}

func (s *selection) lacks(calls *report.Coverage) []string {
	lines := report.Lacks(s.Trace, s.filter, calls)
	for _, id := range s.filter.Goroutines {
		if s.Goroutine(id) == nil {
			lines = append(lines, fmt.Sprintf("The trace has no %s %d.", report.Owner(s.Trace), id))
		}
	}
	if calls != nil && *calls == (report.Coverage{}) && len(s.filter.Match) > 0 {
		lines = append(lines, "No call matches. A pattern must fit the whole name, so try it between stars: '*Handler*'.")
	}
	return lines
}
