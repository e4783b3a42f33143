//go:build !amd64 && !arm64

package contrail

// Counter returns 0: only amd64 and arm64 have a counter that Contrail reads.
func Counter() uint64 { return 0 }
