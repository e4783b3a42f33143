package plan

// PageSize is the unit in which a Space hands out memory. It need not be the kernel's.
const PageSize = 4096

// A Space is the address space around a program.
type Space interface {
	// Reserve claims the page at addr, and reports false if something else is there.
	Reserve(addr uintptr) bool
	// Write puts code within one reserved page.
	Write(addr uintptr, code []byte)
}

// A window is the addresses at which a jump lets a stub start, both included.
type window struct{ lo, hi int64 }

func (w window) wide() bool { return w.hi-w.lo >= 1<<20 }

// An arena finds room for stubs.
type arena struct {
	space Space
	reach window // from here a 32-bit jump gets to all of the text
	pages map[int64]*page
	// filling holds, for each wide window by its distance in units of 16 MiB,
	// the page that its last stub went to.
	filling [256]*page

	// The stubs of the patch that is being planned.
	staged []staged
	code   []byte
}

type staged struct {
	addr int64
	size int
}

type page struct {
	addr int64
	used []span // in order
}

type span struct{ from, to uint16 }

func newArena(space Space, p *Program) arena {
	const reach = 1<<31 - 1<<20
	base, end := int64(p.Base), int64(p.Base)+int64(len(p.Text))
	a := arena{space: space, reach: window{end - reach, base + reach}, pages: map[int64]*page{}}
	if a.reach.lo < 1<<32 {
		a.reach.lo = base // leave low addresses unmapped, to catch wild pointers
	}
	return a
}

// take finds size bytes that start within w, for a jump at from, or returns 0.
// Unless grow is set it looks only in pages that are in use, since each new one
// costs memory.
func (a *arena) take(w window, from int64, size int, grow bool) (addr int64) {
	filling := &a.filling[uint8((w.lo-from)>>24)]
	wide := w.wide()
	w = window{max(w.lo, a.reach.lo), min(w.hi, a.reach.hi)}
	if w.lo > w.hi {
		return 0
	}
	first, last := w.lo&^(PageSize-1), w.hi&^(PageSize-1)
	if !wide {
		for at := last; at >= first && addr == 0; at -= PageSize {
			if pg := a.pages[at]; pg != nil {
				addr = a.fit(pg, w, size)
			}
		}
		// Sites come in order of address and take their windows up with them,
		// so the top page serves longest.
		for at := last; grow && at >= max(first, last-PageSize) && addr == 0; at -= PageSize {
			_, addr = a.open(at, w, size)
		}
		return addr
	}
	if pg := *filling; pg != nil {
		addr = a.fit(pg, w, size)
		for at := pg.addr + PageSize; addr == 0 && at >= first && at <= min(last, pg.addr+64*PageSize); at += PageSize {
			*filling, addr = a.open(at, w, size)
		}
	}
	// Start a new run of pages some way below the top, so that it can grow.
	const step = 1 << 20
	for _, top := range []int64{last - 4*step, last} {
		for at := top &^ (step - 1); addr == 0 && at >= first; at -= step {
			*filling, addr = a.open(at, w, size)
		}
	}
	return addr
}

// poolSize is the span of a distance's low two bytes.
const poolSize = 1 << 16

// takeLike is take for an address in a wide window whose low two bytes are those
// of like. Such stubs share the pools that start at the window's last multiple of 16 MiB:
// each has one such address.
func (a *arena) takeLike(w window, like int64, size int) (addr int64) {
	const mostPools = 16
	w = window{max(w.lo, a.reach.lo), min(w.hi, a.reach.hi)}
	pools := (w.hi - mostPools*poolSize) &^ (1<<24 - 1)
	for n := int64(0); n < mostPools && addr == 0; n++ {
		if at := pools + n*poolSize + like%poolSize; w.lo <= at && at <= w.hi {
			_, addr = a.open(at&^(PageSize-1), window{at, at}, size)
		}
	}
	return addr
}

// open is fit for a page that may not be in use yet.
func (a *arena) open(at int64, w window, size int) (pg *page, addr int64) {
	if pg = a.pages[at]; pg == nil {
		pg = &page{addr: at}
	}
	if addr = a.fit(pg, w, size); addr == 0 {
		return nil, 0
	}
	a.pages[at] = pg
	return pg, addr
}

// fit takes the first gap in pg that holds size bytes and starts within w.
func (a *arena) fit(pg *page, w window, size int) int64 {
	from, i := max(w.lo-pg.addr, 0), 0
	for ; i < len(pg.used) && from+int64(size) > int64(pg.used[i].from); i++ {
		from = max(from, int64(pg.used[i].to))
	}
	to := from + int64(size)
	if to > PageSize || pg.addr+from > w.hi || len(pg.used) == 0 && !a.space.Reserve(uintptr(pg.addr)) {
		return 0
	}
	if i > 0 && int64(pg.used[i-1].to) == from {
		pg.used[i-1].to = uint16(to)
	} else {
		pg.used = append(pg.used, span{})
		copy(pg.used[i+1:], pg.used[i:])
		pg.used[i] = span{uint16(from), uint16(to)}
	}
	return pg.addr + from
}

// stage returns room for the code that will stand at addr. It is valid until the
// next call.
func (a *arena) stage(addr int64, size int) []byte {
	a.staged = append(a.staged, staged{addr, size})
	a.code = append(a.code, make([]byte, size)...)
	return a.code[len(a.code)-size:]
}

// discard forgets the staged code. Pages that only it would have used stay untouched,
// and cost nothing.
func (a *arena) discard() { a.staged, a.code = a.staged[:0], a.code[:0] }

// commit writes the staged code.
func (a *arena) commit() {
	code := a.code
	for _, s := range a.staged {
		a.space.Write(uintptr(s.addr), code[:s.size])
		code = code[s.size:]
	}
	a.discard()
}
