// Package launch runs a traced program for someone at a terminal: it stands in for
// the program's process, chooses the folder for its traces, and collects them.
package launch

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
)

// A Status says how a process ended.
type Status struct {
	Code   int            // as a shell would give it
	Signal syscall.Signal // that killed it, or 0
}

// Run runs cmd, and passes it the signals that this process gets meanwhile. An
// error means that it could not be started, or its output could not be copied.
func Run(cmd *exec.Cmd) (Status, error) {
	signals := make(chan os.Signal, 16)
	for _, s := range forwarded {
		if !signal.Ignored(s) { // as under nohup; the child inherits that
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	// The kernel ties the child to the thread that starts it, not to the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tie(cmd)
	if err := cmd.Start(); err != nil {
		return Status{}, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			if !fromTerminal(s) {
				_ = cmd.Process.Signal(s) // it may just have ended
			}
		case err := <-ended:
			if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
				return Status{}, err
			}
			if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
				return Status{128 + int(wait.Signal()), wait.Signal()}, nil
			}
			return Status{Code: cmd.ProcessState.ExitCode()}, nil
		}
	}
}

// Error makes a status that is not success travel as an error.
func (s Status) Error() string {
	if s.Signal != 0 {
		return s.Signal.String()
	}
	return "exit status " + strconv.Itoa(s.Code)
}

// Err returns s, or nil for success.
func (s Status) Err() error {
	if s.Code == 0 {
		return nil
	}
	return s
}
