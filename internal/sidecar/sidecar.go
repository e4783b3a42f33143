// Package sidecar writes the map that gives stock llvm-xray a trace's function
// names. That tool takes names only from the symbols of an ELF file with an
// xray_instr_map section, so the map is such a file, with a made-up address, a
// sled and a symbol for each function, and no code.
package sidecar

import (
	"encoding/binary"
	"strings"
	"unicode"

	"github.com/contrail/contrail/records"
)

const (
	headerSize  = 64
	sledSize    = 32
	symbolSize  = 24
	textAddress = 0x1000
	stride      = 16
)

// sectionNames opens the string table, which the symbols' names share.
const sectionNames = "\x00.text\x00xray_instr_map\x00.symtab\x00.strtab\x00"

type image []byte

func (b image) u16(values ...uint16) image {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint16(b, v)
	}
	return b
}

func (b image) u32(values ...uint32) image {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint32(b, v)
	}
	return b
}

func (b image) u64(values ...uint64) image {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return b
}

// Build returns the map for functions whose ids count up from 1.
func Build(functions []records.FunctionName) []byte {
	if len(functions) == 0 {
		functions = []records.FunctionName{{}} // llvm-xray refuses a map without sleds
	}
	var sleds image
	symbols, names := make(image, symbolSize), image(sectionNames)
	for i, f := range functions {
		address := uint64(textAddress + stride*i)
		const alwaysInstrumented, globalFunction, inText = 1 << 8, 0x12, 1
		sleds = sleds.u64(address, address, alwaysInstrumented, 0)
		symbols = symbols.u32(uint32(len(names))).u16(globalFunction, inText).u64(address, stride)
		names = append(append(names, strings.Map(plain, f.Name)...), 0)
	}
	for len(names)%8 != 0 {
		names = append(names, 0)
	}
	atSleds := uint64(headerSize)
	atSymbols := atSleds + uint64(len(sleds))
	atNames := atSymbols + uint64(len(symbols))
	atSections := atNames + uint64(len(names))

	const executable, amd64 = 2, 62
	b := append(make(image, 0, atSections+5*headerSize), "\x7fELF\x02\x01\x01\x00"...).u64(0)
	b = b.u16(executable, amd64).u32(1).u64(0, 0, atSections).u32(0).u16(headerSize, 0, 0, headerSize, 5, 4)
	b = append(append(append(b, sleds...), symbols...), names...)
	b = append(b, make([]byte, headerSize)...)
	section := func(name string, kind uint32, flags, address, offset uint64, size int, link, info uint32, entrySize uint64) {
		b = b.u32(uint32(strings.Index(sectionNames, name)), kind).u64(flags, address, offset, uint64(size)).u32(link, info).u64(1, entrySize)
	}
	const progBits, symTab, strTab, noBits, allocExec = 1, 2, 3, 8, 6
	section(".text", noBits, allocExec, textAddress, atSleds, stride*len(functions), 0, 0, 0)
	section("xray_instr_map", progBits, 0, 0, atSleds, len(sleds), 0, 0, 0)
	section(".symtab", symTab, 0, 0, atSymbols, len(symbols), 4, 1, symbolSize)
	section(".strtab", strTab, 0, 0, atNames, len(names), 0, 0, 0)
	return b
}

// plain replaces what llvm-xray would copy unescaped into JSON, CSV, DOT, flame
// lines or a terminal.
func plain(r rune) rune {
	if strings.ContainsRune(`"\;{|}<>`, r) || !unicode.IsPrint(r) {
		return '_'
	}
	return r
}
