//go:build linux

package real_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/internal/workload"
)

var (
	initTime = regexp.MustCompile(`contrail\S*/agent @\S+ ms, (\S+) ms clock`)
	privateK = regexp.MustCompile(`(?m)^[0-9a-f]+-[0-9a-f]+ (\S+) \S+ \S+ (\d+).*\n(?:\w+: .*\n)*?Anonymous: +(\d+) kB`)
)

// BenchmarkTurnOn reports how long the agent takes to start in Caddy, by the
// runtime's own trace of initialisers, and the memory that it keeps for each
// function besides the ring and the copied text. The heap's part is measured in this
// binary, since Caddy has no way to tell it.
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
	var tables float64
	child := exec.Command(os.Args[0], "-test.run=^TestTablesProcess$")
	child.Env = append(os.Environ(), "TABLES="+dir)
	must(fmt.Sscan(string(must(child.Output())(b)), &tables))(b)
	b.ReportMetric(tables, "heap-B/function")
	b.ReportMetric(text/1e6, "copied-text-MB")
}

// TestTablesProcess is the child of BenchmarkTurnOn. It prints the bytes of heap
// that a first start keeps for each function.
func TestTablesProcess(t *testing.T) {
	dir := os.Getenv("TABLES")
	if dir == "" {
		t.Skip("runs only as a child")
	}
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := live()
	if err := agent.Start("max_disk=1M,dir=" + filepath.Join(dir, "tables")); err != nil {
		t.Fatal(err)
	}
	fmt.Println((live() - before) / float64(agent.ReadStatus().Functions))
}
