package patch

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/contrail/contrail/internal/plan"
	"github.com/contrail/contrail/internal/raw"
)

// Stubs are mapped in chunks. Pages that hold none cost nothing, and large chunks
// keep the number of mappings down.
const chunkSize = 1 << 20

// stubs is the plan.Space of the running program.
type stubs struct {
	chunks map[uintptr]*chunk // nil where the address is taken
	dirty  []*chunk
	stack  uintptr // the top of the main thread's stack
	// broken is set once a commit has failed: stubs that were planned are missing.
	broken error
}

type chunk struct {
	addr  uintptr
	draft unsafe.Pointer // writable; at addr itself until the first commit
	used  [chunkSize / plan.PageSize]bool
}

func mapChunk(addr uintptr, flags int) (unsafe.Pointer, error) {
	return unix.MmapPtr(-1, 0, raw.Pointer(addr), chunkSize, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE|flags)
}

// Page implements plan.Space.
func (s *stubs) Page(addr uintptr) []byte {
	c, known := s.chunks[addr&^(chunkSize-1)]
	if !known {
		c = s.reserve(addr &^ (chunkSize - 1))
	}
	if c == nil || s.broken != nil {
		return nil
	}
	if c.draft == nil {
		var err error
		if c.draft, err = mapChunk(0, 0); err != nil {
			c.draft = nil
			return nil
		}
		s.dirty = append(s.dirty, c)
		for i, used := range c.used {
			if used {
				copy(c.page(i), raw.Bytes(c.addr+uintptr(i)*plan.PageSize, plan.PageSize))
			}
		}
	}
	i := int(addr-c.addr) / plan.PageSize
	c.used[i] = true
	return c.page(i)
}

func (c *chunk) page(i int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(c.draft, i*plan.PageSize)), plan.PageSize)
}

func (s *stubs) reserve(addr uintptr) *chunk {
	s.chunks[addr] = nil
	if s.stack-addr < 128<<20 {
		return nil // the main thread's stack may grow to here
	}
	at, err := mapChunk(addr, unix.MAP_FIXED_NOREPLACE)
	if err != nil {
		if errors.Is(err, unix.ENOMEM) && s.broken == nil {
			s.broken = fmt.Errorf("map memory for stubs: %w", err)
		}
		return nil
	}
	if uintptr(at) != addr { // before Linux 4.17 the address is only a hint
		_ = unix.MunmapPtr(at, chunkSize)
		return nil
	}
	// A huge page behind a few stubs would waste 2 MiB.
	_ = unix.Madvise(raw.Bytes(addr, chunkSize), unix.MADV_NOHUGEPAGE)
	c := &chunk{addr: addr, draft: at}
	s.chunks[addr], s.dirty = c, append(s.dirty, c)
	return c
}

// commit makes the stubs written since the last commit executable.
func (s *stubs) commit() error {
	for _, c := range s.dirty {
		if err := install(c.draft, c.addr, chunkSize); err != nil && s.broken == nil {
			s.broken = err
		}
		c.draft = nil
	}
	s.dirty = nil
	return s.broken
}
