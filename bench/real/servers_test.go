//go:build linux

package real_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"github.com/contrail/contrail/internal/measure"
	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/workload"
)

func must[T any](v T, err error) func(*testing.B) T {
	return func(b *testing.B) T {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
		return v
	}
}

// build returns a program, built once in the folder that BENCH_BUILDS names or
// in a temporary one. A package with a version is built by contrail build.
func build(b *testing.B, pkg string) string {
	name, _, versioned := strings.Cut(pkg, "@")
	dir := filepath.Join(cmp.Or(os.Getenv("BENCH_BUILDS"), b.TempDir()), strings.ReplaceAll(name, "/", "_"))
	path := filepath.Join(dir, "program")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if versioned {
		must(0, workload.Module(dir, pkg))(b)
		must(workload.Run(dir, contrail(b), "build", "-o", path, name))(b)
	} else if strings.HasPrefix(pkg, ".") {
		must(workload.Run("", "go", "build", "-o", path, pkg))(b)
	} else {
		must(workload.Run(testenv.Root(b), "go", "build", "-o", path, "./"+pkg))(b)
	}
	return path
}

func contrail(b *testing.B) string { return build(b, "cmd/contrail") }

type server struct {
	name, pkg string
	command   func(binary, dir, address, peer string) (*exec.Cmd, error)
	load      func(address string, seconds int) (workload.Load, error)
	handler   string   // the function that handles a request, or a batch of them
	peers     []string // besides default and everything
}

var servers = []server{
	{
		name: "caddy", pkg: workload.Caddy, handler: "*fileserver.(*FileServer).ServeHTTP",
		command: func(binary, dir, address, _ string) (*exec.Cmd, error) {
			return workload.CaddyCommand(binary, dir, address)
		},
		load: func(address string, seconds int) (workload.Load, error) {
			return workload.Wrk(address, "/page.html", seconds)
		},
	},
	{
		name: "nats", pkg: workload.NATS, handler: "*server.(*client).parse", load: natsRequests,
		command: func(binary, _, address, _ string) (*exec.Cmd, error) {
			host, port, err := net.SplitHostPort(address)
			return exec.Command(binary, "-a", host, "-p", port), err
		},
	},
	{
		name: "http", pkg: "./service", handler: "main.handle", peers: []string{"flight", "otel"},
		command: func(binary, _, address, peer string) (*exec.Cmd, error) {
			return exec.Command(binary, address, peer), nil
		},
		load: func(address string, seconds int) (workload.Load, error) {
			return workload.Wrk(address, "/items?from=7", seconds)
		},
	},
}

// natsRequests has 32 requesters on four connections ask an echoing subscriber.
func natsRequests(address string, seconds int) (workload.Load, error) {
	var conns [5]*nats.Conn
	for i := range conns {
		var err error
		if conns[i], err = nats.Connect("nats://"+address, nats.NoReconnect()); err != nil {
			return workload.Load{}, err
		}
		defer conns[i].Close()
	}
	_, err := conns[4].Subscribe("echo", func(m *nats.Msg) { _ = m.Respond(m.Data) }) // the requester sees a failure
	if err := cmp.Or(err, conns[4].Flush()); err != nil {
		return workload.Load{}, err
	}
	var times [32][]time.Duration
	var errs [32]error
	var wg sync.WaitGroup
	start := time.Now()
	for i := range times {
		wg.Go(func() {
			for sent := start; errs[i] == nil && sent.Sub(start) < time.Duration(seconds)*time.Second; {
				_, errs[i] = conns[i%4].Request("echo", make([]byte, 128), 10*time.Second)
				now := time.Now()
				times[i], sent = append(times[i], now.Sub(sent)), now
			}
		})
	}
	wg.Wait()
	all := slices.Concat(times[:]...)
	return workload.Load{Requests: len(all), Elapsed: time.Since(start), P99: measure.Quantile(all, 0.99)}, errors.Join(errs[:]...)
}

type result struct {
	cpu, rate, p99 float64 // nanoseconds a request, requests a second, nanoseconds
	handlers       float64 // calls in the trace for each second of its window
}

func processCPU(b *testing.B, pid int) time.Duration {
	var t unix.Timespec
	must(0, unix.ClockGettime(int32(^pid<<3|2), &t))(b) // the kernel's MAKE_PROCESS_CPUCLOCK
	return time.Duration(t.Nano())
}

// run starts a fresh server, warms it up for a second, and measures it for three.
func (s server) run(b *testing.B, mode string) (r result) {
	dir, address := b.TempDir(), must(workload.FreeAddress())(b)
	cmd := must(s.command(build(b, s.pkg), dir, address, mode))(b)
	traces := filepath.Join(dir, "traces")
	settings := map[string]string{"default": "dir=" + traces, "everything": "budget=off,dir=" + traces}[mode]
	// The agent's tables would otherwise act as ballast, and save a small heap many collections.
	cmd.Env = append(cmd.Environ(), "CONTRAIL="+settings, "GOGC=off", "GOMEMLIMIT=400MiB")
	must(0, cmd.Start())(b)
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_, _ = workload.Run("", contrail(b), "snapshot", traces) // to free the ring, if there is one
		os.RemoveAll(traces)
	}()
	must(0, workload.Await(address))(b)
	must(s.load(address, 1))(b)
	before := processCPU(b, cmd.Process.Pid)
	load := must(s.load(address, 3))(b)
	r = result{
		cpu:  float64(processCPU(b, cmd.Process.Pid)-before) / float64(load.Requests),
		rate: float64(load.Requests) / load.Elapsed.Seconds(), p99: float64(load.P99),
	}
	if mode == "default" {
		_ = cmd.Process.Signal(unix.SIGSTOP) // so that the window ends with the load
		out := must(exec.Command(contrail(b), "account", traces, "-f", "csv", "--from", "-1s", "--match", s.handler).Output())(b)
		if rows := must(csv.NewReader(bytes.NewReader(out)).ReadAll())(b); len(rows) > 1 {
			r.handlers = must(strconv.ParseFloat(rows[1][1], 64))(b)
		}
	}
	return r
}

// BenchmarkServer runs each server untraced and then in each mode, the other way
// round every second time, and reports each mode as a ratio to that untraced run.
func BenchmarkServer(b *testing.B) {
	testenv.Tool(b, "wrk")
	for _, s := range servers {
		for _, mode := range append([]string{"default", "everything"}, s.peers...) {
			b.Run(s.name+"/"+mode, func(b *testing.B) {
				order := []string{"off", mode}
				if rounds[b.Name()]++; rounds[b.Name()]%2 == 0 {
					slices.Reverse(order)
				}
				results := map[string]result{order[0]: s.run(b, order[0]), order[1]: s.run(b, order[1])}
				off, on := results["off"], results[mode]
				b.ReportMetric(on.cpu, "ns/op")
				b.ReportMetric(on.rate, "requests/s")
				b.ReportMetric(on.cpu/off.cpu, "x-cpu")
				b.ReportMetric(on.rate/off.rate, "x-throughput")
				if b.ReportMetric(on.p99/off.p99, "x-p99"); mode == "default" {
					b.ReportMetric(on.handlers, "handlers-in-last-second")
				}
			})
		}
	}
}

var rounds = map[string]int{}
