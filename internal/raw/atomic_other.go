//go:build !amd64 && !arm64

package raw

import "sync/atomic"

// Load reads *p with acquire ordering.
func Load(p *uint64) uint64 { return atomic.LoadUint64(p) }

// Store writes *p with release ordering.
func Store(p *uint64, v uint64) { atomic.StoreUint64(p, v) }

// CompareAndSwap sets *p to next if it holds old, and reports whether it did.
func CompareAndSwap(p *uint64, old, next uint64) bool {
	return atomic.CompareAndSwapUint64(p, old, next)
}

// Fence does nothing: no probe runs on these architectures.
func Fence() {}
