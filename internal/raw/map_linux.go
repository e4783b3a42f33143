package raw

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Map returns size bytes of zeroed private memory.
func Map(size int) ([]byte, error) {
	mem, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("map %d KiB of memory: %w", size>>10, err)
	}
	return mem, nil
}

// Unmap frees what Map returned.
func Unmap(mem []byte) { _ = unix.Munmap(mem) } // fails only for memory that is not a mapping

// avoidHugePages keeps each page fault short, since a goroutine holds its P through
// one. A huge page may need compaction first, or milliseconds to come back from a hypervisor.
func avoidHugePages(mem []byte) { _ = unix.Madvise(mem, unix.MADV_NOHUGEPAGE) }
