//go:build amd64 || arm64

package logwriter

func addresses() (entry, exit, leaf, inside uintptr)
func recordEntry(word uint32)
func recordExit(word uint32)

// The probes have their own calling convention; Go code never calls them.

func probeEntry()  //nolint:unused // stubs call it
func probeExit()   //nolint:unused // stubs call it
func probeInside() //nolint:unused // stubs call it
