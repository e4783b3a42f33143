package instrmap

import (
	"debug/elf"
	"errors"
	"fmt"
	"strconv"
)

var sledKinds = []string{"function-enter", "function-exit", "tail-exit", "log-args-enter", "custom-event", "typed-event"}

func (m *Map) readELF() (err error) {
	defer func() {
		// Package debug/elf does not promise to survive a crafted file.
		if p := recover(); p != nil {
			err = fmt.Errorf("damaged ELF file: %v", p)
		}
	}()
	f, err := elf.NewFile(m.file)
	if err != nil {
		return fmt.Errorf("damaged ELF file: %w", err)
	}
	section := f.Section("xray_instr_map")
	switch {
	case section == nil && (f.Section(".gopclntab") != nil || f.Section(".go.buildinfo") != nil):
		return errors.New("a Go program has no instrumentation map; its traces carry their own names, so leave out -m")
	case section == nil:
		return errors.New("no xray_instr_map section; build the program with -fxray-instrument")
	case f.Type == elf.ET_REL:
		return errors.New("an object file has no function ids yet; give the linked program")
	}
	if m.Sleds, err = readSleds(f, section); err != nil {
		return err
	}
	names := symbols(f)
	for i := range m.Sleds {
		m.Sleds[i].Name = names[m.Sleds[i].Function]
	}
	if f.Section(".debug_line") != nil || f.Section(".zdebug_line") != nil {
		m.lines = &lineTables{file: f, wanted: names}
	}
	return nil
}

// readSleds decodes the section. A sled is two addresses, three bytes and padding to four words.
func readSleds(f *elf.File, section *elf.Section) ([]Sled, error) {
	data, err := section.Data()
	if err != nil {
		return nil, fmt.Errorf("read xray_instr_map: %w", err)
	}
	word := 8
	if f.Class == elf.ELFCLASS32 {
		word = 4
	}
	if len(data)%(4*word) != 0 {
		return nil, fmt.Errorf("xray_instr_map has %d bytes, not a multiple of a sled's %d", len(data), 4*word)
	}
	var addends map[uint64]uint64
	address := func(at int, version uint8) uint64 {
		place, value := section.Addr+uint64(at), uint64(f.ByteOrder.Uint32(data[at:]))
		if word == 8 {
			value = f.ByteOrder.Uint64(data[at:])
		}
		switch {
		case version >= 2: // relative to the field itself
			return (place + value) & (1<<(8*word) - 1)
		case value != 0:
			return value
		case addends == nil:
			addends = relocations(f)
		}
		return addends[place]
	}
	var sleds []Sled
	var last Sled
	for at := 0; at < len(data); at += 4 * word {
		kind, always, version := data[at+2*word], data[at+2*word+1], data[at+2*word+2]
		s := Sled{ID: last.ID, Address: address(at, version), Function: address(at+word, version), AlwaysInstrument: always != 0, Version: version}
		if s.Kind = "kind-" + strconv.Itoa(int(kind)); int(kind) < len(sledKinds) {
			s.Kind = sledKinds[kind]
		}
		if at == 0 || s.Function != last.Function {
			s.ID++
		}
		sleds, last = append(sleds, s), s
	}
	return sleds, nil
}

// relocations returns the addresses that the loader fills in, by their places.
// A position-independent program with sleds older than version 2 has them there.
func relocations(f *elf.File) map[uint64]uint64 {
	const size = 24 // of an entry: place, type, addend
	addends := make(map[uint64]uint64)
	if s := f.Section(".rela.dyn"); s != nil && f.Class == elf.ELFCLASS64 {
		data, _ := s.Data() // without it, such functions go unnamed
		for ; len(data) >= size; data = data[size:] {
			addends[f.ByteOrder.Uint64(data)] = f.ByteOrder.Uint64(data[16:])
		}
	}
	return addends
}

// symbols returns the names of functions by address.
func symbols(f *elf.File) map[uint64]string {
	// Either table may be missing.
	dynamic, _ := f.DynamicSymbols()
	static, _ := f.Symbols()
	names := make(map[uint64]string)
	for _, s := range append(dynamic, static...) {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Section != elf.SHN_UNDEF {
			names[s.Value] = s.Name
		}
	}
	return names
}
