//go:build linux

package bench_test

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

// BenchmarkInvestigate times whole processes, each beside account on the same trace.
// Diff reads two traces, so twice account's time is par for it. Run with -benchtime 5x or so.
func BenchmarkInvestigate(b *testing.B) {
	ours := analysisTool(b)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer receiver.Close()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			b.Setenv(name, "")
		}
	}
	for _, input := range []struct {
		name              string
		goroutines, calls int
	}{
		{"small", 100, 200},
		{"100MB-in-100000-goroutines", 100_000, 60},
		{"100MB-in-one-goroutine", 1, 6_000_000},
	} {
		b.Run(input.name, func(b *testing.B) {
			log := withWallClock(b, analysisService(b, input.goroutines, input.calls))
			for _, command := range []struct {
				name string
				args []string
			}{
				{"slowest", []string{"slowest", "*.Step1"}},
				{"slowest-of-all", []string{"slowest", "*"}},
				{"slowest-1000", []string{"slowest", "-n", "1000", "*"}},
				{"diff", []string{"diff", log}},
				{"pprof", []string{"convert", "-f", "pprof"}},
				{"folded", []string{"convert", "-f", "folded"}},
				{"export", []string{"export", "--again", "--min=20us", "--endpoint", receiver.URL, "--state", filepath.Join(b.TempDir(), "state")}},
			} {
				b.Run(command.name, func(b *testing.B) {
					account := analysisRun(b, ours, []string{"account", log})
					for range 4 {
						again := analysisRun(b, ours, []string{"account", log})
						account.wall, account.cpu = min(account.wall, again.wall), min(account.cpu, again.cpu)
					}
					mine := analysisBest(b, ours, append(slices.Clone(command.args), log))
					b.ReportMetric(float64(mine.wall)/float64(account.wall), "x-account")
					b.ReportMetric(float64(mine.cpu)/float64(account.cpu), "x-account-cpu")
				})
			}
		})
	}
}

// withWallClock copies a trace, and gives it the wall clock that export needs. It
// rewrites only the first block: Linux counts this process's memory into its children's.
func withWallClock(b *testing.B, path string) string {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	in, err := os.Open(path)
	check(err)
	defer in.Close()
	head, err := io.ReadAll(io.LimitReader(in, 1<<20))
	check(err)
	decoder, err := records.NewDecoder(head)
	check(err)
	var block []records.Record
	for r, err := range decoder.All() {
		if _, begins := r.(records.BufferExtents); begins && len(block) > 0 {
			break
		}
		check(err)
		block = append(block, r)
	}
	old := tracetest.Log(b, decoder.Header(), new(records.Builder).Add(block...))
	for i, r := range block {
		if event, ok := r.(records.CustomEvent); ok {
			note, _ := records.ParseNote(event.Data)
			if info, ok := note.(*records.Info); ok {
				info.WallNanos = 1e18
				event.Data = records.AppendNote(nil, info)
				block[i] = event
			}
		}
	}
	timed := append(tracetest.Log(b, decoder.Header(), new(records.Builder).Add(block...)), head[len(old):]...)
	out, err := os.Create(filepath.Join(b.TempDir(), "timed.xray"))
	check(err)
	_, err = io.Copy(out, io.MultiReader(bytes.NewReader(timed), in))
	check(cmp.Or(err, out.Close()))
	return out.Name()
}
