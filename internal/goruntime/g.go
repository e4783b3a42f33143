//go:build amd64 || arm64

package goruntime

// G returns the address of the running goroutine's g, which never moves.
func G() uintptr
