//go:build amd64 || arm64

package logwriter

// Probes holds the addresses that a patched function's stubs jump to. The
// assembly file of each architecture says how they are called.
type Probes struct {
	Entry, Exit uintptr
	// Inside is Entry for a place where no register is free.
	Inside uintptr
}

// ProbeAddresses returns where the probes are.
func ProbeAddresses() Probes {
	entry, exit, inside := addresses()
	return Probes{entry, exit, inside}
}

func addresses() (entry, exit, inside uintptr)
func recordEntry(word uint32)
func recordExit(word uint32)

// The probes have their own calling convention; Go code never calls them.
func probeEntry()
func probeExit()
func probeInside()
