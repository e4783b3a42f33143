//go:build !amd64 && !arm64

package goruntime

// G returns 0, which makes Verify fail.
func G() uintptr { return 0 }
