// Shop is an HTTP service whose checkout is now and then very slow. The trace
// tells why:
//
//	CONTRAIL=dir=traces go run ./examples/shop
//	go run ./cmd/contrail slowest 'main.(*shop).checkout' traces
//
// By itself it serves a thousand requests of its own on loopback and exits. With
// -listen it serves yours until it is interrupted.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	_ "github.com/contrail/contrail/agent"
)

func main() {
	address := flag.String("listen", "", "serve on this `address`, such as localhost:8080, until interrupted")
	requests := flag.Int("requests", 1000, "without -listen, how many requests to make")
	flag.Parse()
	if err := run(*address, max(*requests, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(address string, requests int) error {
	demo := address == ""
	if demo {
		address = "127.0.0.1:0"
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: newShop().routes(), ReadHeaderTimeout: 5 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when the server is closed
	defer server.Close()
	url := "http://" + listener.Addr().String()
	if demo {
		return customers(url, requests)
	}
	fmt.Printf("try %s/checkout?order=1\n", url)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	<-ctx.Done()
	return nil
}

// customers places orders from a few goroutines, and prints how long they took.
func customers(url string, orders int) error {
	const people = 4
	took, errs := make([]time.Duration, orders), make([]error, people)
	var wg sync.WaitGroup
	for person := range people {
		wg.Go(func() {
			for order := person; order < orders && errs[person] == nil; order += people {
				took[order], errs[person] = placeOrder(url, order+1)
				time.Sleep(3 * time.Millisecond)
			}
		})
	}
	wg.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	slices.Sort(took)
	fmt.Printf("%d requests: median %v, slowest %v\n", orders, took[orders/2].Round(time.Microsecond), took[orders-1].Round(time.Millisecond))
	return nil
}

func placeOrder(url string, order int) (time.Duration, error) {
	start := time.Now()
	resp, err := http.Get(fmt.Sprintf("%s/checkout?order=%d", url, order))
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return time.Since(start), err
}
