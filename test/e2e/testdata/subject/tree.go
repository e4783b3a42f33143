package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"syscall"
)

// tree GOROUTINES STEPS FILE makes random calls of the functions named t..., and
// writes to FILE what each goroutine did: "+name" for an entry, "-" for an exit
// and "!" for a call that was unwound. It prints a sum of all their results.
func init() {
	scenarios["tree"] = func() {
		truth := map[string][]string{}
		var mu sync.Mutex
		var wg sync.WaitGroup
		var sum uint64
		for i := range number(2) {
			wg.Go(func() {
				w := &walk{rand: rand.New(rand.NewPCG(1, uint64(i))), steps: number(3), quits: i%3 == 2}
				defer func() {
					w.unwind(0) // by Goexit
					mu.Lock()
					defer mu.Unlock()
					truth[goid()], sum = w.log, sum+w.sum
				}()
				for w.steps > 0 {
					tGuard(w)
				}
			})
		}
		wg.Wait()
		text, err := json.Marshal(truth)
		check(err)
		check(os.WriteFile(os.Args[4], text, 0o600))
		fmt.Println(sum)
	}
}

type walk struct {
	rand  *rand.Rand
	steps int
	quits bool
	depth int
	log   []string
	sum   uint64
}

func (w *walk) in(name string) { w.depth, w.log = w.depth+1, append(w.log, "+main."+name) }
func (w *walk) out()           { w.depth, w.log = w.depth-1, append(w.log, "-") }

func (w *walk) leaf(name string, result uint64) {
	w.in(name)
	w.out()
	w.sum = w.sum*31 + result
}

func (w *walk) unwind(depth int) {
	for ; w.depth > depth; w.depth-- {
		w.log = append(w.log, "!")
	}
}

// extra holds steps that only some builds have.
var extra []func(*walk)

func (w *walk) step() {
	if w.steps--; w.steps < 0 || w.depth > 60 {
		return
	}
	n := w.rand.IntN(1000)
	switch kind := w.rand.IntN(20 + len(extra)); kind {
	case 0, 1, 2:
		tBranch(w, 1+n%3)
	case 3:
		tGuard(w)
	case 4:
		tRecurse(w, n%6)
	case 5:
		tGeneric(w, n)
		tGeneric(w, "text")
	case 6:
		tClosure(w, n)()
	case 7:
		tRange(w)
	case 8:
		tGrow(w, n%12)
	case 9:
		a, b, c, d, e, f, g, h, i, x, y, z := tRegisters(w, n, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 10.5, 11.5, 12.5, 13.5, float64(n))
		w.sum += uint64(a+2*b+3*c+4*d+5*e+6*f+7*g+8*h+9*i) + uint64(x*3+y*5+z*7)
	case 10:
		w.leaf("tAdd", uint64(tAdd(n, 7)))
		w.leaf("tFloat", uint64(tFloat(float64(n), 3)))
		tNothing()
		w.leaf("tNothing", 0)
	case 11:
		w.leaf("tLoop", uint64(tLoop(n)))
		w.leaf("tSwitch", uint64(tSwitch(n%9)))
	case 12:
		w.leaf("tGet", uint64(tGet(&pair{n, 2 * n})))
		w.leaf("tCompare", uint64(tCompare(&pair{n, 500})))
		w.leaf("tIndex", uint64(tIndex([]int{1, 2, n}, 2)))
	case 13:
		tForward(w)
	case 14:
		runtime.Gosched()
	case 15:
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: int64(n) * 20}, nil) // may come back on another P
	case 16:
		panic("on purpose")
	case 17:
		w.in("tStore") // a frameless leaf that faults
		tStore(nil, n)
	case 18:
		w.in("tIndex")
		tIndex(nil, n)
	case 19:
		if w.quits && w.steps < 20 {
			runtime.Goexit()
		}
	default:
		extra[kind-20](w)
	}
}

// tGuard recovers, so a panic unwinds as far as the innermost call of it.
//
//go:noinline
func tGuard(w *walk) {
	w.in("tGuard")
	defer w.rescue(w.depth)
	w.step()
	w.step()
}

func (w *walk) rescue(depth int) {
	if recover() != nil {
		w.unwind(depth)
	}
	if w.depth == depth && !exiting() {
		w.out()
	}
}

func exiting() bool {
	pc, _, _, _ := runtime.Caller(2)
	return runtime.FuncForPC(pc).Name() == "runtime.Goexit"
}

//go:noinline
func tBranch(w *walk, n int) {
	w.in("tBranch")
	for range n {
		w.step()
	}
	w.out()
}

//go:noinline
func tRecurse(w *walk, n int) {
	if w.in("tRecurse"); n > 0 {
		tRecurse(w, n-1)
	} else {
		w.step()
	}
	w.out()
}

//go:noinline
func tGeneric[T any](w *walk, v T) T {
	w.in("tGeneric[...]")
	w.step()
	w.out()
	return v
}

//go:noinline
func tClosure(w *walk, n int) func() {
	w.leaf("tClosure", 0)
	return func() {
		w.in("tClosure.func1")
		w.sum += uint64(n)
		w.step()
		w.out()
	}
}

var sequence = func(w *walk) iter.Seq[int] { return w.count }

//go:noinline
func (w *walk) count(yield func(int) bool) {
	for i := 0; i < 3 && yield(i); i++ {
	}
}

//go:noinline
func tRange(w *walk) {
	w.in("tRange")
	for i := range sequence(w) {
		w.in("tRange-range1")
		w.step()
		if w.out(); i == 1 {
			break
		}
	}
	w.out()
}

//go:noinline
func tGrow(w *walk, n int) byte {
	var large [5000]byte
	w.in("tGrow")
	if large[n] = byte(n); n > 0 {
		large[w.steps&1023] += tGrow(w, n-1)
	}
	w.out()
	return large[n]
}

//go:noinline
func tRegisters(w *walk, a, b, c, d, e, f, g, h int, x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14 float64) (_, _, _, _, _, _, _, _, _ int, _, _, _ float64) {
	w.leaf("tRegisters", 0)
	return h, g, f, e, d, c, b, a, a * h, x0 + 2*x1 + 3*x2 + 4*x3 + 5*x4, x5 + 2*x6 + 3*x7 + 4*x8 + 5*x9, x10 + 2*x11 + 3*x12 + 4*x13 + 5*x14
}

//go:noinline
func tForward(w *walk) {
	w.in("tForward")
	w.step()
	w.out()
}

type pair struct{ a, b int }

//go:noinline
func tAdd(a, b int) int { return a + b }

//go:noinline
func tFloat(a, b float64) float64 { return a*b + 1 }

//go:noinline
func tNothing() {}

//go:noinline
func tGet(p *pair) int { return p.b }

//go:noinline
func tStore(p *pair, n int) { p.b = n * 3 }

//go:noinline
func tIndex(list []int, i int) int { return list[i] }

// tCompare has the flags live where its entry probe goes.
//
//go:noinline
func tCompare(p *pair) int {
	if p.a < 500 {
		return 1
	}
	return p.a - p.b
}

//go:noinline
func tLoop(n int) (sum int) {
	for i := range n {
		sum += i * i
	}
	return sum
}

//go:noinline
func tSwitch(n int) int {
	switch n {
	case 0:
		return 11
	case 1:
		return 23
	case 2:
		return n << 9
	case 3:
		return 47
	case 4:
		return n * n
	case 5:
		return 5
	case 6:
		return 83
	case 7:
		return n + 90
	}
	return 0
}
