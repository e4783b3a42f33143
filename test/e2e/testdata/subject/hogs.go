package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// hogs runs loops whose only calls are of leaves, on threads that block the
// runtime's preemption signal, through many collections. Untraced, it would hang.
func init() {
	scenarios["hogs"] = func() {
		var done atomic.Bool
		var started, ended sync.WaitGroup
		for _, loop := range []func(p *pair, n int) bool{
			func(_ *pair, n int) bool {
				for ; !done.Load(); n++ {
					if tAdd(n, 7) != n+7 || tFloat(float64(n&255), 2) != float64(n&255*2+1) {
						return false
					}
				}
				return true
			},
			func(p *pair, n int) bool {
				for !done.Load() {
					if tCompare(p) != 1 || tGet(p) != n {
						return false
					}
				}
				return true
			},
		} {
			started.Add(1)
			ended.Go(func() {
				runtime.LockOSThread()
				var preempt unix.Sigset_t
				preempt.Val[0] = 1 << (unix.SIGURG - 1)
				check(unix.PthreadSigmask(unix.SIG_BLOCK, &preempt, nil))
				started.Done()
				if !loop(&pair{3, 42}, 42) {
					fmt.Println("a register was lost")
				}
			})
		}
		started.Wait()
		for range 20 {
			runtime.GC()
		}
		done.Store(true)
		ended.Wait()
		fmt.Println("done")
	}
}
