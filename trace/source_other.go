//go:build !unix

package trace

// dropPages leaves it to the system to trim the working set.
func dropPages([]byte) {}
