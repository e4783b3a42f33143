// Service makes as many calls as each line of its input says, and then echoes the line.
package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"time"

	_ "github.com/contrail/contrail/agent/web"
)

//go:noinline
func handle() { time.Sleep(time.Millisecond) }

//go:noinline
func other() { runtime.Gosched() }

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println(lines.Text()) {
		n, _ := strconv.Atoi(lines.Text())
		for range n {
			handle()
			other()
		}
	}
	fmt.Println("goroutines:", runtime.NumGoroutine(), "default mux is empty:", reflect.ValueOf(http.DefaultServeMux).Elem().IsZero())
}
