//go:build !linux

package launch

import (
	"os"
	"os/exec"
	"syscall"
)

var forwarded = []os.Signal{os.Interrupt, syscall.SIGTERM}

func tie(*exec.Cmd)                 {}
func fromTerminal(s os.Signal) bool { return s == os.Interrupt }
func alive(int) bool                { return false }

// Raise does nothing: the exit status tells of the signal.
func (Status) Raise() {}
