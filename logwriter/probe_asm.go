//go:build amd64 || arm64

package logwriter

func addresses() (entry, exit, inside uintptr)
func recordEntry(word uint32)
func recordExit(word uint32)

// The probes have their own calling convention; Go code never calls them.
func probeEntry()
func probeExit()
func probeInside()
