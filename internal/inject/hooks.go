package inject

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The go command calls back into the contrail command, as
//
//	contrail HookCommand ToolHook OVERLAY TOOL [arguments]
//	contrail HookCommand KeepHook FOLDER PROGRAM
const (
	HookCommand = "toolexec"
	ToolHook    = "tool" // leads to Tool
	KeepHook    = "keep" // leads to Keep
)

// hook returns the start of such a call, as a value for -toolexec or -exec.
func (b *Build) hook(name, arg string) string {
	return strings.Join([]string{quoteField(b.self), HookCommand, name, quoteField(arg)}, " ")
}

// Tool returns the tool that the go command asks for in args, with the real
// path of the file that imports the agent. The overlay is in the named file.
func Tool(overlayFile string, args []string) (*exec.Cmd, error) {
	o, err := newOverlay("", overlayFile, "")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(args[0], args[1:]...)
	for i, arg := range cmd.Args {
		if actual := o.Replace[arg]; actual != "" && strings.HasPrefix(filepath.Base(arg), linkFile) {
			cmd.Args[i] = actual
		}
	}
	return cmd, nil
}

// Keep puts the program that go run has built into a new folder, where it outlasts go run.
func Keep(dir, program string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	from, err := os.Open(program)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(filepath.Join(dir, filepath.Base(program)), os.O_WRONLY|os.O_CREATE, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
