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
