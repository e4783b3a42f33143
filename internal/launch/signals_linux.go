package launch

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var forwarded = []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGABRT, unix.SIGALRM}

// tie has the child killed if this process is.
func tie(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL} }

// fromTerminal reports whether a signal is one that a key sends to the whole
// foreground job, so that the child has it already. Many programs take a second
// interrupt to mean that they should give up on a clean end.
func fromTerminal(s os.Signal) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT {
		return false
	}
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	foreground, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return err == nil && int(foreground) == unix.Getpgrp()
}

// Raise ends this process by the signal that ended the child, so that a shell's
// loop stops at an interrupt. It returns if there was none, or if it is one that
// the Go runtime would ignore or answer with a traceback.
func (s Status) Raise() {
	switch s.Signal {
	case unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGKILL:
		if unix.Kill(unix.Getpid(), s.Signal) == nil {
			time.Sleep(time.Second) // another thread may be the one to take it
		}
	}
}

func alive(pid int) bool { return unix.Kill(pid, 0) == nil }
