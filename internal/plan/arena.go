package plan

import "slices"

// PageSize is the unit in which a Space hands out memory. It need not be the kernel's.
const PageSize = 4096

// A Space is the address space around a program.
type Space interface {
	// Page returns the bytes that will stand at addr, a multiple of PageSize, or
	// nil if something else is there.
	Page(addr uintptr) []byte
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

// take finds size bytes that start within w, for a jump at from. Unless grow is
// set it looks only in pages that are in use, since each new one costs memory.
func (a *arena) take(w window, from int64, size int, grow bool) (addr int64, mem []byte) {
	filling := &a.filling[uint8((w.lo-from)>>24)]
	wide := w.wide()
	w = window{max(w.lo, a.reach.lo), min(w.hi, a.reach.hi)}
	if w.lo > w.hi {
		return 0, nil
	}
	first, last := w.lo&^(PageSize-1), w.hi&^(PageSize-1)
	if !wide {
		for at := last; at >= first; at -= PageSize {
			if pg := a.pages[at]; pg != nil {
				if addr, mem = a.fit(pg, w, size); mem != nil {
					return addr, mem
				}
			}
		}
		// Sites come in order of address and take their windows up with them,
		// so the top page serves longest.
		for at := last; grow && at >= max(first, last-PageSize) && mem == nil; at -= PageSize {
			_, addr, mem = a.open(at, w, size)
		}
		return addr, mem
	}
	if pg := *filling; pg != nil {
		if addr, mem = a.fit(pg, w, size); mem != nil {
			return addr, mem
		}
		for at := pg.addr + PageSize; at >= first && at <= min(last, pg.addr+64*PageSize); at += PageSize {
			if *filling, addr, mem = a.open(at, w, size); mem != nil {
				return addr, mem
			}
		}
	}
	// Start a new run of pages some way below the top, so that it can grow.
	const step = 1 << 20
	for _, top := range []int64{last - 4*step, last} {
		for at := top &^ (step - 1); at >= first; at -= step {
			if *filling, addr, mem = a.open(at, w, size); mem != nil {
				return addr, mem
			}
		}
	}
	return 0, nil
}

// open is fit for a page that may not be in use yet.
func (a *arena) open(at int64, w window, size int) (pg *page, addr int64, mem []byte) {
	if pg = a.pages[at]; pg == nil {
		pg = &page{addr: at}
	}
	if addr, mem = a.fit(pg, w, size); mem == nil {
		return nil, 0, nil
	}
	a.pages[at] = pg
	return pg, addr, mem
}

// fit takes the first gap in pg that holds size bytes and starts within w.
func (a *arena) fit(pg *page, w window, size int) (addr int64, mem []byte) {
	from, i := max(w.lo-pg.addr, 0), 0
	for ; i < len(pg.used) && from+int64(size) > int64(pg.used[i].from); i++ {
		from = max(from, int64(pg.used[i].to))
	}
	to := from + int64(size)
	if to > PageSize || pg.addr+from > w.hi {
		return 0, nil
	}
	if mem = a.space.Page(uintptr(pg.addr)); mem == nil {
		return 0, nil
	}
	if i > 0 && int64(pg.used[i-1].to) == from {
		pg.used[i-1].to = uint16(to)
	} else {
		pg.used = slices.Insert(pg.used, i, span{uint16(from), uint16(to)})
	}
	return pg.addr + from, mem[from:to]
}
