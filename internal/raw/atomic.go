//go:build amd64 || arm64

package raw

// Load reads *p with acquire ordering.
//
//go:noescape
func Load(p *uint64) uint64

// CompareAndSwap sets *p to next if it holds old, and reports whether it did.
//
//go:noescape
func CompareAndSwap(p *uint64, old, next uint64) bool

// Fence orders all earlier loads, stores and counter reads before all later ones.
func Fence()
