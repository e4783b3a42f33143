//go:build unix

package trace

import "golang.org/x/sys/unix"

// dropPages takes a file's mapped pages out of the process's resident memory.
func dropPages(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_DONTNEED) // only advice: a failure costs memory, no more
}
