//go:build withcgo

package main

// void callGo(unsigned long walk);
import "C"

import "runtime/cgo"

func init() { extra = append(extra, tThroughC) }

//go:noinline
func tThroughC(w *walk) {
	w.in("tThroughC")
	h := cgo.NewHandle(w)
	C.callGo(C.ulong(h))
	h.Delete()
	w.out()
}

//export fromC
func fromC(h C.ulong) {
	w := cgo.Handle(h).Value().(*walk)
	quits := w.quits
	w.quits = false
	tGuard(w)
	w.quits = quits
}
