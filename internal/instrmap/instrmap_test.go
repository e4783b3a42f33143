package instrmap

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
)

// oldPIE returns a position-independent program with two sleds of version 0,
// whose addresses are in relocations. The second is of a typed event.
func oldPIE(t testing.TB) []byte {
	const mapAddress, function = 0x2000, 0x1000
	const names = "\x00xray_instr_map\x00.rela.dyn\x00_Z1fi\x00"
	sleds := make([]byte, 64)
	sleds[32+16] = 5
	var body bytes.Buffer
	headers := []elf.Section64{{}}
	add := func(h elf.Section64, data any) {
		h.Off, h.Size = uint64(64+body.Len()), uint64(binary.Size(data))
		headers = append(headers, h)
		if err := binary.Write(&body, binary.LittleEndian, data); err != nil {
			t.Fatal(err)
		}
	}
	add(elf.Section64{Type: uint32(elf.SHT_STRTAB)}, []byte(names))
	add(elf.Section64{Name: 1, Type: uint32(elf.SHT_PROGBITS), Addr: mapAddress}, sleds)
	add(elf.Section64{Name: 16, Type: uint32(elf.SHT_PROGBITS)}, [][3]uint64{
		{mapAddress, 8, function}, {mapAddress + 8, 8, function}, {mapAddress + 32, 8, function + 9}, {mapAddress + 40, 8, function},
	})
	add(elf.Section64{Type: uint32(elf.SHT_SYMTAB), Link: 1}, []elf.Sym64{{}, {Name: 26, Info: uint8(elf.STT_FUNC), Shndx: 1, Value: function}})
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_DYN), Version: 1,
		Shoff: uint64(64 + body.Len()), Shentsize: 64, Shnum: uint16(len(headers)), Shstrndx: 1,
	}
	file, _ := binary.Append(nil, binary.LittleEndian, header)
	file, _ = binary.Append(append(file, body.Bytes()...), binary.LittleEndian, headers)
	return file
}

const oldPIEMap = `---
- { id: 1, address: 0x1000, function: 0x1000, kind: function-enter, always-instrument: false, function-name: 'f(int)' }
- { id: 1, address: 0x1009, function: 0x1000, kind: typed-event, always-instrument: false, function-name: 'f(int)' }
...
`

func TestProgramAndItsYAMLAgree(t *testing.T) {
	for _, data := range [][]byte{oldPIE(t), []byte(oldPIEMap)} {
		m, err := Open(tracetest.File(t, "map", data))
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		m.WriteYAML(&got, true)
		if f, ok := m.Function(1); !ok || f.Name != "f(int)" || got.String() != oldPIEMap {
			t.Errorf("function 1 is %+v in\n%s", f, &got)
		}
		m.Close()
	}
}

func TestGoProgramIsRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test binary is not ELF")
	}
	if _, err := Open(os.Args[0]); !strings.Contains(fmt.Sprint(err), "leave out -m") {
		t.Errorf("got %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(oldPIE(f))
	f.Add([]byte(oldPIEMap))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Open(tracetest.File(t, "map", data))
		if err != nil {
			return
		}
		defer m.Close()
		m.WriteYAML(io.Discard, true)
		for _, s := range m.Sleds {
			if _, ok := m.Function(s.ID); !ok {
				t.Errorf("sled %+v has no function", s)
			}
		}
	})
}
