package inspect

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/plan"
)

// A Binary is a Go executable for Linux.
type Binary struct {
	plan.Program
	GoVersion string

	inlineTrees []byte // from the symbol go:func.* on
	end         uint64 // of the highest segment, as an offset from the text
	movable     bool   // position-independent
}

// Where the runtime's moduledata has the start of the text and go:func.*.
const (
	moduleText      = 176
	moduleGoFunc126 = 320
	moduleGoFunc127 = 344
)

// Read reads a binary of the given size. The result goes on using r.
func Read(r io.ReaderAt, size int64) (*Binary, error) {
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, fmt.Errorf("not a Linux executable: %w", err)
	}
	info, err := buildinfo.Read(r)
	if err != nil {
		return nil, errors.New("not a Go program")
	}
	if err := goruntime.CheckVersion(info.GoVersion); err != nil {
		return nil, err
	}
	b := &Binary{GoVersion: info.GoVersion, movable: f.Type == elf.ET_DYN}
	switch f.Machine {
	case elf.EM_X86_64:
		b.Arch = new(plan.AMD64)
	case elf.EM_AARCH64:
		b.Arch = plan.ARM64{}
	default:
		return nil, fmt.Errorf("patching needs amd64 or arm64, and this is for %v", f.Machine)
	}
	section := func(name string) (*elf.Section, []byte, error) {
		s := f.Section(name)
		if s == nil || s.Size > uint64(size) {
			return nil, nil, fmt.Errorf("it has no whole section %s", name)
		}
		data, err := s.Data()
		return s, data, err
	}
	table, pclntab, tableErr := section(".gopclntab")
	moduleSection, module, moduleErr := section(".go.module")
	text, code, textErr := section(".text")
	if err := errors.Join(tableErr, moduleErr, textErr); err != nil {
		return nil, err
	}
	if b.Table, err = functab.Parse(pclntab); err != nil {
		return nil, err
	}
	im := image{file: f}
	for _, name := range []string{".rela", ".rela.dyn"} {
		if _, relocations, err := section(name); err == nil {
			im.relocate(relocations)
		}
	}
	goFunc := moduleGoFunc127
	if strings.HasPrefix(info.GoVersion, "go1.26") {
		goFunc = moduleGoFunc126
	}
	if len(module) < goFunc+8 {
		return nil, errors.New("its section .go.module is cut short")
	}
	base := im.pointer(moduleSection.Addr + moduleText)
	if at := base - text.Addr; at > uint64(len(code)) || uint64(b.Table.TextSize()) > uint64(len(code))-at {
		return nil, errors.New("its functions lie outside its section .text")
	}
	b.Base, b.Text = uintptr(base), code[base-text.Addr:][:b.Table.TextSize()]
	b.Pointer = func(at int64) int64 { return int64(im.pointer(base+uint64(at)) - base) }
	if at := im.pointer(moduleSection.Addr+uint64(goFunc)) - table.Addr; at < uint64(len(pclntab)) {
		b.inlineTrees = pclntab[at:]
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Vaddr+p.Memsz > base {
			b.end = max(b.end, p.Vaddr+p.Memsz-base)
		}
	}
	return b, nil
}
