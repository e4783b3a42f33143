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

// spare fails if the output file is one of inputs, or the map that -m names.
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
