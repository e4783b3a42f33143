//go:build !linux

// Package host asks the operating system about the process that Contrail is a
// guest in. Outside Linux nothing records, so only WriteError matters.
package host

import (
	"os"
	"time"
)

// WriteError writes to standard error.
func WriteError(text string) { _, _ = os.Stderr.WriteString(text) }

// Silence does nothing.
func Silence() (restore func()) { return func() {} }

// Privileged returns false.
func Privileged() bool { return false }

// ProcessCPU returns 0.
func ProcessCPU() time.Duration { return 0 }

// ThreadCPU returns 0.
func ThreadCPU() time.Duration { return 0 }

// Signal returns nil.
func Signal(string) os.Signal { return nil }

// MemoryLimit returns 0.
func MemoryLimit() int64 { return 0 }

// Yield lets any thread that waits for this CPU run first.
func Yield() {}
