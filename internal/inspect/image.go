package inspect

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
)

// An image is an executable as the loader would lay it out at its own addresses.
type image struct {
	file *elf.File
	// relocations has the pointers that a position-independent program leaves to the loader, by address.
	relocations []relocation
}

type relocation struct{ at, value uint64 }

// relocate takes the entries of a section of relocations.
func (im *image) relocate(entries []byte) {
	const size = 24
	im.relocations = slices.Grow(im.relocations, len(entries)/size)
	for ; len(entries) >= size; entries = entries[size:] {
		im.relocations = append(im.relocations, relocation{binary.LittleEndian.Uint64(entries), binary.LittleEndian.Uint64(entries[16:])})
	}
	slices.SortFunc(im.relocations, func(a, b relocation) int { return cmp.Compare(a.at, b.at) })
}

// pointer returns the pointer at an address, or 0 if the file has none.
func (im *image) pointer(addr uint64) uint64 {
	if i, found := slices.BinarySearchFunc(im.relocations, addr, func(r relocation, at uint64) int { return cmp.Compare(r.at, at) }); found {
		return im.relocations[i].value
	}
	var word [8]byte
	for _, p := range im.file.Progs {
		if p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Filesz {
			_, _ = p.ReadAt(word[:], int64(addr-p.Vaddr)) // what is missing stays 0
		}
	}
	return binary.LittleEndian.Uint64(word[:])
}
