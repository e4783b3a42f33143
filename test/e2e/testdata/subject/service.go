package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/contrail/contrail/agent"
)

// service obeys one command for each line of standard input, and answers each
// with one line.
func init() {
	scenarios["service"] = func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			command, arg, _ := strings.Cut(lines.Text(), " ")
			result, err := obey(command, arg)
			if err != nil {
				result = "error: " + err.Error()
			}
			fmt.Println(result)
		}
	}
}

var busy atomic.Int32

func obey(command, arg string) (result any, err error) {
	n, _ := strconv.Atoi(arg)
	switch command {
	case "start":
		err = agent.Start(arg)
	case "stop":
		err = agent.Stop()
	case "patch":
		return agent.Patch(strings.Fields(arg)...)
	case "unpatch":
		return agent.Unpatch(strings.Fields(arg)...)
	case "include":
		err = agent.SetFilters(strings.Fields(arg), nil)
	case "save":
		return agent.SaveSnapshot(arg)
	case "status":
		text, err := json.Marshal(agent.ReadStatus())
		return string(text), err
	case "work":
		for range n {
			work(10)
		}
	case "handle": // for n milliseconds
		handle(n)
	case "burn": // calls for n milliseconds, in each of 8 goroutines
		burn(n)
	case "descriptors": // use them all up
		check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: 3}))
	case "hang":
		go handle(n)
	case "annotate":
		annotate(arg)
	case "names":
		for i := range n {
			agent.Region("name " + strconv.Itoa(i)).End()
		}
	case "load": // 1: mostly calls of tAdd; 2: mostly arithmetic; 0: idle
		if busy.Swap(int32(n)) == 0 {
			go load()
		}
	}
	return "ok", err
}

//go:noinline
func handle(milliseconds int) {
	work(5)
	time.Sleep(time.Duration(milliseconds) * time.Millisecond)
}

//go:noinline
func burn(milliseconds int) {
	var wg sync.WaitGroup
	start := time.Now()
	for range 8 {
		wg.Go(func() {
			for time.Since(start) < time.Duration(milliseconds)*time.Millisecond {
				batch(true)
			}
		})
	}
	wg.Wait()
}

//go:noinline
func annotate(value string) {
	agent.Tag("request", value)
	defer agent.Region("outer").End()
	r := agent.Region("inner")
	agent.Event("note", value)
	work(1)
	r.End()
	late := agent.Region("crossed")
	inside(late.End)
}

func load() {
	for busy.Load() != 0 {
		batch(busy.Load() == 1)
	}
}

//go:noinline
func batch(chatty bool) {
	if chatty {
		add(20_000)
	} else {
		work(200_000)
		add(1)
	}
}
