// Service handles a few slow requests, and saves a snapshot after each.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/contrail/contrail/agent"
)

//go:noinline
func handle(n int) {
	agent.Tag("traceparent", fmt.Sprintf("00-%032x-00f067aa0ba902b7-01", n))
	time.Sleep(15 * time.Millisecond)
}

func main() {
	for n := 1; n <= 4; n++ {
		done := make(chan bool)
		go func() {
			handle(n)
			close(done)
		}()
		<-done
		if _, err := agent.SaveSnapshot("test"); err != nil {
			log.Fatal(err)
		}
	}
}
