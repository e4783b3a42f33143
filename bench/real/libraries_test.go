//go:build linux

package real_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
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

// spin runs a library for a while, and returns the process's CPU for each
// operation and the number of them.
func (l library) spin(b *testing.B, span time.Duration) (nanos, ops float64) {
	cpu := host.ProcessCPU()
	for start := time.Now(); time.Since(start) < span; ops++ {
		if err := l.do(); err != nil {
			b.Fatal(err)
		}
	}
	return float64(host.ProcessCPU()-cpu) / ops, ops
}

// BenchmarkLibrary sets a traced spell between two untraced ones. Under the
// default budget it gives the governor a second first, and counts the CPU of the
// whole process.
func BenchmarkLibrary(b *testing.B) {
	for _, l := range libraries() {
		b.Run(l.name+"/default", func(b *testing.B) {
			var traced float64
			var st agent.Status
			before, _ := l.spin(b, time.Second)
			measure.Recording(b, "on", func() {
				l.spin(b, time.Second)
				traced, _ = l.spin(b, 2*time.Second)
				st = agent.ReadStatus()
			})
			after, _ := l.spin(b, time.Second)
			b.ReportMetric(traced, "ns/op")
			b.ReportMetric(2*traced/(before+after), "x-cpu")
			b.ReportMetric(100*st.Overhead, "%-own-estimate")
			b.ReportMetric(float64(st.Muted), "muted")
		})
		b.Run(l.name+"/everything", func(b *testing.B) {
			var traced, ops, calls float64
			before, _ := l.spin(b, time.Second/2)
			measure.Recording(b, "budget=off", func() {
				traced, ops = l.spin(b, time.Second)
				calls = float64(agent.ReadStatus().Records) / 2 / ops
			})
			after, _ := l.spin(b, time.Second/2)
			added := (traced - (before+after)/2) / calls
			b.ReportMetric(traced, "ns/op")
			b.ReportMetric(2*traced/(before+after), "x-cpu")
			b.ReportMetric(added, "ns/call")
			b.ReportMetric(added/measure.TwoReads(), "x-two-reads")
		})
	}
}
