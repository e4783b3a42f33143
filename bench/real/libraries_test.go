//go:build linux

package real_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
	"go.yaml.in/yaml/v3"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/measure"
)

func repeat(n int, format string) []byte {
	var text bytes.Buffer
	for i := range n {
		text.WriteString(strings.ReplaceAll(format, "#N", fmt.Sprint(i)))
	}
	return text.Bytes()
}

type library struct {
	name string
	do   func() error
}

func libraries() []library {
	markdown := goldmark.New(goldmark.WithExtensions(extension.GFM))
	page := repeat(20, "## Part #N\n\nSome *emphasis*, **more**, `code` and a [link](/to/#N).\n\n- one\n- two\n  1. nested\n\n| a | b |\n|---|---|\n| #N | 2 |\n\n> quoted\n\n```go\nfunc f() {}\n```\n\n")
	manifest := repeat(20, "- name: service-#N\n  replicas: #N\n  labels: {app: shop, tier: \"web\"}\n  ports:\n    - port: 80#N\n      protocol: TCP\n  script: |\n    echo one\n    echo two\n")
	script := repeat(10, "def f#N(n):\n    d = {str(i): i * i for i in range(n)}\n    return sorted([k + '-' + str(v) for k, v in d.items() if v % 2])\nr#N = len(','.join(f#N(50)))\n")
	return []library{
		{"goldmark", func() error { return markdown.Convert(page, io.Discard) }},
		{"yaml", func() error { return yaml.Unmarshal(manifest, new(any)) }},
		{"starlark", func() error {
			_, err := starlark.ExecFileOptions(&syntax.FileOptions{}, new(starlark.Thread), "script", script, nil)
			return err
		}},
	}
}

// spin runs a library for a while, and returns the process's CPU for each operation.
func (l library) spin(tb testing.TB, span time.Duration) float64 {
	cpu, ops := host.ProcessCPU(), 0.0
	for start := time.Now(); time.Since(start) < span; ops++ {
		if err := l.do(); err != nil {
			tb.Fatal(err)
		}
	}
	return float64(host.ProcessCPU()-cpu) / ops
}

// TestLibraryProcess is the child of BenchmarkLibrary. It gives the governor a
// second to settle, and prints the CPU for each operation in the next four.
func TestLibraryProcess(t *testing.T) {
	i, err := strconv.Atoi(os.Getenv("LIBRARY"))
	if err != nil {
		t.Skip("runs only as a child")
	}
	l := libraries()[i]
	l.spin(t, time.Second)
	fmt.Println(l.spin(t, 4*time.Second), agent.ReadStatus().Muted)
}

// BenchmarkLibrary runs a traced and an untraced process side by side, one on each
// core, so that both meet the same noise. With everything traced it takes the best
// operation of each kind instead, and divides the difference among the calls.
func BenchmarkLibrary(b *testing.B) {
	for i, l := range libraries() {
		b.Run(l.name+"/default", func(b *testing.B) {
			var cpu, muted [2]float64
			var wg sync.WaitGroup
			for side, settings := range []string{"", "max_disk=1M,dir=" + b.TempDir()} {
				wg.Go(func() {
					cmd := exec.Command(os.Args[0], "-test.run=^TestLibraryProcess$")
					cmd.Env = append(os.Environ(), fmt.Sprint("LIBRARY=", i), "CONTRAIL="+settings, "GOMAXPROCS=1", "GOGC=off", "GOMEMLIMIT=400MiB")
					out, err := cmd.Output()
					if _, scanErr := fmt.Sscan(string(out), &cpu[side], &muted[side]); err != nil || scanErr != nil {
						b.Errorf("%v: %s", err, out)
					}
				})
			}
			wg.Wait()
			b.ReportMetric(cpu[1], "ns/op")
			b.ReportMetric(cpu[1]/cpu[0], "x-cpu")
			b.ReportMetric(muted[1], "muted")
		})
		b.Run(l.name+"/everything", func(b *testing.B) {
			var traced, ops, calls float64
			best := func() float64 {
				nanos := math.Inf(1)
				for range 40 {
					nanos = min(nanos, measure.Best(1, func(int) { ops++; _ = l.do() })) // the default case checks for errors
				}
				return nanos
			}
			untraced := best()
			measure.Recording(b, "budget=off", func() {
				ops = 0
				traced = best()
				calls = float64(agent.ReadStatus().Records) / 2 / ops
			})
			untraced = min(untraced, best())
			added := (traced - untraced) / calls
			b.ReportMetric(traced, "ns/op")
			b.ReportMetric(traced/untraced, "x-cpu")
			b.ReportMetric(added, "ns/call")
			b.ReportMetric(added/measure.TwoReads(), "x-two-reads")
		})
	}
}
