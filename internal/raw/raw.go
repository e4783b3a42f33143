// Package raw gives access to memory outside the Go heap: mappings, and
// operations on them that a probe may use.
//
// Addresses are uintptrs, because storing a pointer needs a write barrier. The
// atomics are assembly, because under -race those of sync/atomic call into the
// race detector.
package raw

import "unsafe"

// Pointer returns addr as a pointer. It must not be in the Go heap.
//
//go:nosplit
//go:norace
func Pointer(addr uintptr) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(nil), addr) }

// Word returns the eight bytes at addr.
//
//go:nosplit
//go:norace
func Word(addr uintptr) *uint64 { return (*uint64)(Pointer(addr)) }

// Raise atomically makes *p at least v.
//
//go:nosplit
//go:norace
func Raise(p *uint64, v uint64) {
	for old := Load(p); old < v; old = Load(p) {
		CompareAndSwap(p, old, v)
	}
}

// Bytes returns the size bytes at addr.
func Bytes(addr uintptr, size int) []byte { return unsafe.Slice((*byte)(Pointer(addr)), size) }

// Address returns where b starts.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// View returns b, which must be aligned for T, as a slice of T.
func View[T any](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(*new(T))))
}

// BytesOf returns the memory of values.
func BytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Scratch is working memory that the collector neither scans nor counts, so that
// writing out a large ring does not disturb the host's heap. T holds no pointers.
// The zero value is empty.
type Scratch[T any] struct{ mem []byte }

// Take returns room for n values, and ends the life of what it returned before.
// Pages cost nothing until they are touched.
func (s *Scratch[T]) Take(n int) ([]T, error) {
	if size := n * int(unsafe.Sizeof(*new(T))); size > len(s.mem) {
		s.Free()
		mem, err := Map(RoundUp(size+size/2, 1<<20))
		if err != nil {
			return nil, err
		}
		avoidHugePages(mem)
		s.mem = mem
	}
	return View[T](s.mem)[:n], nil
}

// Free returns the memory to the system.
func (s *Scratch[T]) Free() {
	if s.mem != nil {
		Unmap(s.mem)
		s.mem = nil
	}
}
