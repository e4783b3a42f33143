// Subject is the program that the end-to-end tests trace. Its first argument
// names a scenario, and the others are that scenario's.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	_ "github.com/contrail/contrail/agent"
)

var scenarios = map[string]func(){}

// main has a frame of size zero, which takes the hardest kind of patch.
func main() { run() }

//go:noinline
func run() { scenarios[os.Args[1]]() }

func number(arg int) int {
	n, err := strconv.Atoi(os.Args[arg])
	check(err)
	return n
}

func check(err error) {
	if err != nil {
		fmt.Println("error:", err)
		os.Exit(70)
	}
}

func goid() string {
	var dump [64]byte
	return strings.Fields(string(dump[:runtime.Stack(dump[:], false)]))[1]
}
