package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/contrail/contrail/agent"
)

var sink atomic.Int64

//go:noinline
func work(n int) { sink.Store(int64(tLoop(n))) }

//go:noinline
func inside(f func()) {
	work(10)
	f()
}

//go:noinline
func parked(ready *sync.WaitGroup) {
	ready.Done()
	select {}
}

func init() {
	for name, end := range map[string]func(){
		"return":   func() { fmt.Println("done") },
		"exit":     func() { os.Exit(3) },
		"panic":    func() { panic("on purpose") },
		"fault":    func() { tStore(nil, 1) },
		"bounds":   func() { tIndex(nil, 1) },
		"fatal":    func() { new(sync.Mutex).Unlock() },
		"deadlock": func() { <-make(chan int) },
		"sigterm":  func() { raise(syscall.SIGTERM) },
		"sigkill":  func() { raise(syscall.SIGKILL) },
		"straggler": func() { // prints and panics while the trace is being written
			add(4_000_000)
			go func() {
				for agent.ReadStatus().Recording {
					time.Sleep(time.Millisecond)
				}
				fmt.Println("too late")
				panic("too late")
			}()
		},
		"wait": func() {
			fmt.Println("ready")
			_, _ = os.Stdin.Read(make([]byte, 1))
		},
		"footprint": func() {
			maps, err := os.ReadFile("/proc/self/maps")
			check(err)
			fmt.Printf("%d goroutines\n%s", runtime.NumGoroutine(), maps)
		},
		"sleep": func() { time.Sleep(time.Duration(number(2))) },
		"loop": func() {
			add(number(2))
		},
		"crowd": func() {
			var ready sync.WaitGroup
			for range number(2) {
				ready.Add(1)
				go parked(&ready)
			}
			ready.Wait()
			s := agent.ReadStatus()
			fmt.Println(s.Buffers * s.BufferSize)
		},
	} {
		scenarios[name] = func() { inside(end) }
	}
	scenarios["acknowledge"] = acknowledge
}

func add(times int) {
	sum := 0
	for range times {
		sum = tAdd(sum, 1)
	}
	sink.Store(int64(sum))
}

func raise(s syscall.Signal) {
	check(syscall.Kill(os.Getpid(), s))
	time.Sleep(time.Minute)
}

// acknowledge FILE has four goroutines make numbered calls until the process is
// killed. Each notes in FILE, a shared mapping, the number of its last finished call.
func acknowledge() {
	f, err := os.OpenFile(os.Args[2], os.O_RDWR, 0)
	check(err)
	mem, err := syscall.Mmap(int(f.Fd()), 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	check(err)
	for i := range 4 {
		go func() {
			slots := (*[2]atomic.Uint64)(unsafe.Pointer(&mem[64*i]))
			var id uint64
			_, _ = fmt.Sscan(goid(), &id)
			slots[0].Store(id)
			for n := 1; ; n++ {
				request(n)
				slots[1].Store(uint64(n))
			}
		}()
	}
	fmt.Println("ready")
	time.Sleep(time.Minute)
}

//go:noinline
func request(n int) {
	for range n % 20 {
		work(400)
	}
	if n%4 == 0 {
		runtime.Gosched()
	}
}
