// Package instrmap reads XRay's instrumentation maps, which tie function ids to
// addresses, from ELF binaries and from YAML, and names the functions.
package instrmap

import (
	"bufio"
	"debug/elf"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/contrail/contrail/trace"
)

// A Sled is a place in a function that XRay can patch.
type Sled struct {
	ID               uint32
	Address          uint64
	Function         uint64
	Kind             string
	AlwaysInstrument bool   `yaml:"always-instrument"`
	Name             string `yaml:"function-name"` // the function's symbol, perhaps mangled
	Version          uint8
}

// A Map is a program's sleds, with what is known of their functions.
type Map struct {
	Sleds []Sled
	// Mangled keeps C++ names as the linker has them.
	Mangled bool

	file  *os.File
	first map[uint32]*Sled // of each function

	mu        sync.Mutex // guards what follows
	lines     *lineTables
	functions map[uint32]trace.Function
}

// Open reads the map in an ELF binary or a YAML file.
func Open(path string) (*Map, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	m := &Map{file: f, first: make(map[uint32]*Sled), functions: make(map[uint32]trace.Function)}
	r := bufio.NewReader(f)
	if magic, _ := r.Peek(len(elf.ELFMAG)); string(magic) == elf.ELFMAG {
		err = m.readELF()
	} else {
		m.Sleds, err = readYAML(r)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i := range m.Sleds {
		if s := &m.Sleds[i]; m.first[s.ID] == nil {
			m.first[s.ID] = s
		}
	}
	return m, nil
}

// Close releases the file.
func (m *Map) Close() error { return m.file.Close() }

// Function returns the name and position of a function. It is safe for
// concurrent use, and fits [trace.Trace.Symbolize].
func (m *Map) Function(id uint32) (trace.Function, bool) {
	s := m.first[id]
	if s == nil {
		return trace.Function{}, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	f, ok := m.functions[id]
	if !ok {
		if m.lines != nil {
			f = m.lines.position(s.Function)
		}
		f.ID, f.Name = id, m.name(s)
		m.functions[id] = f
	}
	return f, true
}

func (m *Map) name(s *Sled) string {
	// The limits keep a crafted symbol from nesting too deep or expanding without end.
	const longestSymbol, longestNameBits = 1 << 14, 16
	switch {
	case s.Name == "":
		return fmt.Sprintf("@(%x)", s.Function)
	case m.Mangled || len(s.Name) > longestSymbol || !strings.HasPrefix(s.Name, "_"):
		return s.Name
	}
	return demangle.Filter(s.Name, demangle.LLVMStyle, demangle.MaxLength(longestNameBits))
}
