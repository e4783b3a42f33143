//go:build linux

package real_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/workload"
)

var (
	initTime = regexp.MustCompile(`contrail\S*/agent @\S+ ms, (\S+) ms clock`)
	privateK = regexp.MustCompile(`(?m)^[0-9a-f]+-[0-9a-f]+ (\S+) \S+ \S+ (\d+).*\n(?:\w+: .*\n)*?Anonymous: +(\d+) kB`)
)

// BenchmarkTurnOn reports how long the agent takes to start in Caddy, by the
// runtime's own trace of initialisers, and the memory that it keeps for each
// function besides the ring and the copied text.
func BenchmarkTurnOn(b *testing.B) {
	dir, address := b.TempDir(), must(workload.FreeAddress())(b)
	binary := build(b, workload.Caddy)
	rings := must(os.MkdirTemp("/dev/shm", "bench"))(b)
	defer os.RemoveAll(rings)
	cmd := must(workload.CaddyCommand(binary, dir, address))(b)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(cmd.Env, "GODEBUG=inittrace=1", fmt.Sprintf("CONTRAIL=dir=%s/traces,ring_dir=%s", dir, rings)), &stderr
	must(0, cmd.Start())(b)
	must(0, workload.Await(address))(b)
	smaps := must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps", cmd.Process.Pid)))(b)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()

	var stubs, text float64
	for _, m := range privateK.FindAllStringSubmatch(string(smaps), -1) {
		if kib := must(strconv.ParseFloat(m[3], 64))(b); m[1] == "r-xp" && m[2] == "0" {
			stubs += kib * 1024
		} else if m[1] == "r-xp" {
			text += kib * 1024
		}
	}
	functions := float64(strings.Count(must(workload.Run("", contrail(b), "list", binary))(b), "\nyes "))
	b.ReportMetric(1e6*must(strconv.ParseFloat(initTime.FindStringSubmatch(stderr.String())[1], 64))(b), "ns/op")
	b.ReportMetric(functions, "functions")
	b.ReportMetric(stubs/functions, "stub-B/function")
	b.ReportMetric(addedHeap(b, filepath.Dir(binary))/functions, "heap-B/function")
	b.ReportMetric(text/1e6, "copied-text-MB")
}

// heapProbe is Caddy's main package, but for printing its live heap when it has no arguments.
const heapProbe = `package main

import (
	"fmt"
	"os"
	"runtime"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"
)

func main() {
	if len(os.Args) > 1 {
		caddycmd.Main()
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what pools held
	runtime.ReadMemStats(&stats)
	fmt.Print(stats.HeapAlloc)
}
`

// addedHeap returns the bytes that the agent keeps on Caddy's heap, given the folder of Caddy's build.
func addedHeap(b *testing.B, module string) float64 {
	probe := filepath.Join(module, "heap")
	must(0, os.WriteFile(probe+".go", []byte(heapProbe), 0o600))(b)
	must(workload.Run(module, contrail(b), "build", "-o", probe, probe+".go"))(b)
	var live [2]float64
	for i, settings := range []string{"off", "max_disk=1M,dir=" + b.TempDir()} {
		cmd := exec.Command(probe)
		cmd.Env = append(os.Environ(), "CONTRAIL="+settings)
		live[i] = must(strconv.ParseFloat(string(must(cmd.Output())(b)), 64))(b)
	}
	return live[1] - live[0]
}
