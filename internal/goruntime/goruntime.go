// Package goruntime holds all that Contrail assumes about the Go runtime's
// private data, and checks those assumptions before anything is patched.
package goruntime

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"unsafe"

	"github.com/contrail/contrail/internal/raw"
)

// Offsets in the runtime's g, m and p. They are the same in Go 1.26 and 1.27,
// on amd64 and arm64.
const (
	GStackLo    = 0x00
	GStackHi    = 0x08
	GStackGuard = 0x10
	GM          = 0x30
	GSchedSP    = 0x38
	gSchedG     = 0x48
	GSchedBP    = 0x60
	GSyscallSP  = 0x68
	GGoid       = 0x98
	MCurg       = 0xb8
	MP          = 0xd0
	MPreemptOff = 0x100 // the length of that string
	MLocks      = 0x108
	PID         = 0x00
)

// StackPreempt is what g's stack guard holds while the runtime wants the goroutine to yield.
const StackPreempt = -1314

// AsyncPreemption reports whether the runtime may preempt Go code at any safe
// point, and not only at a stack check.
func AsyncPreemption() bool {
	settings := os.Getenv("GODEBUG") + runtime.Version() // the version names the experiments
	return !strings.Contains(settings, "asyncpreemptoff=1") && !strings.Contains(settings, "gccheckmark=1") && !strings.Contains(settings, "runtimesecret")
}

// The runtime promises to keep these four for outside users: go.dev/issue/67401.

// Nanotime reads the monotonic clock without growing the stack.
//
//go:linkname Nanotime runtime.nanotime
func Nanotime() int64

// Pin keeps the goroutine on its P, whose id it returns, until Unpin.
//
//go:linkname Pin runtime.procPin
func Pin() int

// Unpin undoes Pin.
//
//go:linkname Unpin runtime.procUnpin
func Unpin()

//go:linkname findfunc runtime.findfunc
func findfunc(pc uintptr) funcInfo

type funcInfo struct {
	entryOffset *uint32
	module      *module
}

// module is the start of the runtime's moduledata.
type module struct {
	header    *byte
	_         [4][]byte // names, compilation units, files and pc tables
	functions []byte
}

// Table returns the function table (pclntab) of the program that Contrail is
// linked into, and the address from which its offsets count. Call Verify first.
func Table() (pclntab []byte, text uintptr) {
	pc, _, _, _ := runtime.Caller(0)
	f := findfunc(pc)
	size := raw.Address(f.module.functions) + uintptr(len(f.module.functions)) - uintptr(unsafe.Pointer(f.module.header))
	return unsafe.Slice(f.module.header, size), runtime.FuncForPC(pc).Entry() - uintptr(*f.entryOffset)
}

// Field reads the word at an offset in one of the runtime's structures.
//
//go:nosplit
//go:norace
func Field(base, offset uintptr) uintptr { return uintptr(*raw.Word(base + offset)) }

// Goid returns the id of the running goroutine, which is 0 on a system stack.
//
//go:nosplit
//go:norace
func Goid() uint64 { return uint64(Field(G(), GGoid)) }

// Barrier returns once every probe that was running when it was called has
// ended. Probes cannot be preempted, so any stop of the world waits for them.
func Barrier() { runtime.ReadMemStats(new(runtime.MemStats)) }

// Verify returns an error unless the running runtime is laid out as assumed here.
func Verify() error { return verify(runtime.Version()) }

func verify(version string) (err error) {
	if err := CheckVersion(version); err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("a field of g is not where it should be")
		}
		if err != nil {
			err = fmt.Errorf("the runtime of %s has an unknown layout: %w", version, err)
		}
	}()
	var dump [64]byte
	header := []byte("goroutine " + strconv.FormatUint(Goid(), 10) + " ")
	if !bytes.HasPrefix(dump[:runtime.Stack(dump[:], false)], header) {
		return errors.New("g.goid has moved")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	g := G()
	var local byte
	switch {
	case uintptr(unsafe.Pointer(&local))-Field(g, GStackLo) >= Field(g, GStackHi)-Field(g, GStackLo):
		return errors.New("g.stack has moved")
	case Field(g, gSchedG) != g:
		return errors.New("g.sched has moved")
	case Field(Field(g, GM), MCurg) != g:
		return errors.New("g.m or m.curg has moved")
	}
	// A fault while pinned is fatal, so follow m.p once before. A running
	// goroutine always has a P, and Ps are never freed.
	currentP(g)
	before := locks(g)
	id := Pin()
	found, pinned := currentP(g), locks(g)
	Unpin()
	switch {
	case found != id:
		return errors.New("m.p or p.id has moved")
	case before != 0 || pinned != 1:
		return errors.New("m.locks has moved")
	}
	return nil
}

func locks(g uintptr) int32 { return int32(Field(Field(g, GM), MLocks)) }

// currentP is not inlined, so that a call whose result is unused still reads.
//
//go:noinline
func currentP(g uintptr) int { return int(int32(Field(Field(Field(g, GM), MP), PID))) }

// CheckVersion returns an error unless a version of Go is one whose runtime is known here.
func CheckVersion(version string) error {
	for _, release := range []string{"go1.26", "go1.27"} {
		if rest, ok := strings.CutPrefix(version, release); ok && (rest == "" || rest[0] < '0' || rest[0] > '9') {
			return nil
		}
	}
	return fmt.Errorf("the runtime of %s is unknown to this release, which patches Go 1.26 and 1.27", version)
}
