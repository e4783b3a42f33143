package patch

import (
	"cmp"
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

// Reserve implements plan.Space.
func (s *stubs) Reserve(addr uintptr) bool {
	c, known := s.chunks[addr&^(chunkSize-1)]
	if !known {
		c = s.reserve(addr &^ (chunkSize - 1))
	}
	return c != nil
}

// Write implements plan.Space. The code is executable after the next commit.
func (s *stubs) Write(addr uintptr, code []byte) {
	c := s.chunks[addr&^(chunkSize-1)]
	if s.broken != nil {
		return // a chunk may be missing
	}
	if c.draft == nil {
		draft, err := mapChunk(0, 0)
		if err != nil {
			s.fail(err)
			return
		}
		c.draft, s.dirty = draft, append(s.dirty, c)
		for i, used := range c.used {
			if at := uintptr(i) * plan.PageSize; used {
				copy(c.from(at), raw.Bytes(c.addr+at, plan.PageSize))
			}
		}
	}
	c.used[(addr-c.addr)/plan.PageSize] = true
	copy(c.from(addr-c.addr), code)
}

func (c *chunk) from(at uintptr) []byte { return unsafe.Slice((*byte)(c.draft), chunkSize)[at:] }

func (s *stubs) fail(err error) {
	s.broken = cmp.Or(s.broken, fmt.Errorf("map memory for stubs: %w", err))
}

func (s *stubs) reserve(addr uintptr) *chunk {
	s.chunks[addr] = nil
	if s.stack-addr < 128<<20 {
		return nil // the main thread's stack may grow to here
	}
	at, err := mapChunk(addr, unix.MAP_FIXED_NOREPLACE)
	if err != nil {
		if errors.Is(err, unix.ENOMEM) {
			s.fail(err)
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
		s.broken, c.draft = cmp.Or(s.broken, install(c.draft, c.addr, chunkSize)), nil
	}
	s.dirty = nil
	return s.broken
}
