package patch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/contrail/contrail/internal/raw"
)

// executable opens the running file, even after it has been replaced or deleted.
const executable = "/proc/self/exe"

// segment is the unit in which text is swapped. Each swap may leave a mapping
// behind, so a large program ends with at most some hundreds. It is a multiple of
// every page size.
const segment = 64 << 10

// smallText is the size up to which a second CPU would save the start little.
const smallText = 8 << 20

// The sizes up to which neighbouring segments are swapped together. A megabyte takes
// about a millisecond.
const (
	mostAtOnce   = 256 << 10
	mostInAHurry = 1 << 20
)

// text is the program's code. It is never written in place: apply maps the same
// part of the executable privately, edits that, makes it executable and moves it
// over the live code. No page is writable and executable at once, no thread sees
// half an instruction, and /proc/PID/maps still names the file for profilers. On
// arm64 the kernel cleans the instruction cache when a new page becomes executable.
type text struct {
	base     uintptr // of the first function
	from, to uintptr // the mapping that holds the functions
	offset   int64   // of from in the file

	// The executable stays open, so that muting works when the host has run out of descriptors.
	fd       int
	identity [2]uint64
}

func openText(base uintptr, size int) (*text, *stubs, error) {
	page := os.Getpagesize()
	t := &text{base: base, from: base &^ uintptr(page-1), to: uintptr(raw.RoundUp(int(base)+size, page))}
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, nil, fmt.Errorf("find the program's code: %w", err)
	}
	path, err := os.Readlink(executable)
	if err != nil {
		return nil, nil, fmt.Errorf("find the program's file: %w", err)
	}
	s := &stubs{chunks: map[uintptr]*chunk{}}
	found := false
	for line := range strings.Lines(string(maps)) {
		// start-end permissions offset device inode path
		fields := strings.Fields(strings.Replace(line, "-", " ", 1))
		if len(fields) < 7 {
			continue
		}
		if start, end := uintptr(hex(fields[0])), uintptr(hex(fields[1])); fields[6] == "[stack]" {
			s.stack = end
		} else if start <= t.from && t.from < end {
			t.from, t.to, t.offset = start, max(t.to, end), int64(hex(fields[3]))
			found = strings.HasSuffix(strings.TrimSuffix(line[:len(line)-1], " (deleted)"), strings.TrimSuffix(path, " (deleted)"))
		}
	}
	if !found {
		return nil, nil, errors.New("the Go code is not mapped from the executable, as in a shared library or a packed program")
	}
	return t, s, nil
}

func hex(s string) uint64 {
	n, _ := strconv.ParseUint(s, 16, 64) // the kernel wrote it
	return n
}

// apply makes or undoes edits, which are in order of address. Without a pause to
// call between swaps, it swaps more at once, or on two CPUs.
func (t *text) apply(edits []edit, on bool, pause func()) error {
	if len(edits) == 0 {
		return nil
	}
	if err := t.open(); err != nil {
		return fmt.Errorf("open %s: %w", executable, err)
	}
	hurry, most := pause == nil, uintptr(mostAtOnce)
	if hurry {
		pause, most = carryOn, mostInAHurry
	}
	// One swap of it all keeps the text one mapping, as profiles show it untraced.
	if hurry && t.to-t.from <= smallText {
		return t.swap(t.from, t.to, edits, on)
	}
	// Swap as little at a time as keeps each function whole: threads that run
	// the code wait while it moves.
	var swaps []func() error
	for len(edits) > 0 {
		from, to := t.segments(edits[0])
		n := 1
		for ; n < len(edits); n++ {
			next, end := t.segments(edits[n])
			if next > to || next == to && to-from >= most {
				break
			}
			to = end
		}
		batch := edits[:n]
		swaps, edits = append(swaps, func() error { return t.swap(from, to, batch, on) }), edits[n:]
	}
	var next atomic.Int32
	work := func() (err error) {
		for i := next.Add(1); err == nil && int(i) <= len(swaps); i = next.Add(1) {
			if i > 1 {
				pause()
			}
			err = swaps[i-1]()
		}
		return err
	}
	if !hurry || len(swaps) < 4 {
		return work()
	}
	helped := make(chan error)
	go func() { helped <- work() }()
	return cmp.Or(work(), <-helped)
}

// open makes sure that fd is the executable. The host may have closed it, and used
// its number again.
func (t *text) open() (err error) {
	var st unix.Stat_t
	if t.identity != [2]uint64{} && unix.Fstat(t.fd, &st) == nil && t.identity == [2]uint64{uint64(st.Dev), st.Ino} { //nolint:unconvert // Dev's type varies
		return nil
	}
	t.identity = [2]uint64{}
	if t.fd, err = unix.Open(executable, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		err = unix.Fstat(t.fd, &st)
		t.identity = [2]uint64{uint64(st.Dev), st.Ino} //nolint:unconvert // as above
	}
	return err
}

func (t *text) segments(e edit) (from, to uintptr) {
	first, last := e.span()
	return max((t.base+uintptr(first))&^(segment-1), t.from), min(uintptr(raw.RoundUp(int(t.base)+last, segment)), t.to)
}

func (t *text) swap(from, to uintptr, edits []edit, on bool) error {
	size, offset := to-from, t.offset+int64(from-t.from)
	at, err := unix.MmapPtr(t.fd, offset, nil, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("map a copy of the program's code: %w", err)
	}
	draft, live := unsafe.Slice((*byte)(at), size), raw.Bytes(from, int(size))
	if len(edits) > 4*int(size)/os.Getpagesize() { // nearly every page will be written
		_ = unix.Madvise(draft, unix.MADV_POPULATE_WRITE) // it only saves faults
	}
	edits = rewrite(draft, live, int(t.base)-int(from), edits, on)
	if err := install(at, from, size); err != nil {
		return err
	}
	for _, e := range edits {
		*e.state ^= 1
	}
	return nil
}

// install makes the mapping at draft executable and moves it to addr. If it
// fails, the draft is gone and addr is as it was.
func install(draft unsafe.Pointer, addr, size uintptr) error {
	err := unix.Mprotect(unsafe.Slice((*byte)(draft), size), unix.PROT_READ|unix.PROT_EXEC)
	if err != nil {
		err = fmt.Errorf("make patched code executable, which a security policy may forbid: %w", err)
	} else if uintptr(draft) != addr {
		if _, err = unix.MremapPtr(draft, size, raw.Pointer(addr), size, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED); err != nil {
			err = fmt.Errorf("move patched code into place: %w", err)
		}
	}
	if err != nil {
		_ = unix.MunmapPtr(draft, size) // it is ours and whole
	}
	return err
}

// rewrite turns draft, which holds the file's bytes, into the live bytes with the
// edits made or undone; the text starts at the offset base in both. It stores only
// to pages that end up unlike the file, so that the others stay shared. It returns
// the edits that it made: a function that someone else has changed, such as a
// debugger or a mocking library, is left alone.
func rewrite(draft, live []byte, base int, edits []edit, on bool) []edit {
	type change struct {
		at   int
		code []byte
	}
	made := make([]edit, 0, len(edits))
	var pending []change
	page, done := make([]byte, os.Getpagesize()), 0
	// flush finishes the pages before the one that holds the offset end.
	flush := func(end int) {
		for ; done+len(page) <= end; done += len(page) {
			copy(page, live[done:])
			kept := pending[:0]
			for _, c := range pending {
				if c.at < done+len(page) {
					copy(page[max(c.at-done, 0):], c.code[max(done-c.at, 0):])
				}
				if c.at+len(c.code) > done+len(page) {
					kept = append(kept, c)
				}
			}
			if pending = kept; !bytes.Equal(page, draft[done:done+len(page)]) {
				copy(draft[done:], page)
			}
		}
	}
	for _, e := range edits {
		first, _ := e.span()
		flush(base + first)
		before, intact := len(pending), true
		for i := range e.sites {
			s := &e.sites[i]
			at := base + int(s.At)
			old, next := draft[at:at+int(s.Size)], s.Bytes()
			if !on {
				old, next = next, old
			}
			intact = intact && bytes.Equal(live[at:at+len(old)], old)
			// Next may be the draft's own bytes, which stay the file's until their page is flushed.
			pending = append(pending, change{at, next})
		}
		if intact {
			made = append(made, e)
		} else {
			pending = pending[:before]
		}
	}
	flush(len(draft))
	return made
}
