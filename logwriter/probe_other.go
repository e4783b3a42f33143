//go:build !amd64 && !arm64

package logwriter

const framePointerBias = 0

// Nothing records on these architectures.
func recordEntry(uint32) {}
func recordExit(uint32)  {}

func addresses() (entry, exit, leaf, inside uintptr) { return }
