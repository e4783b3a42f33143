//go:build linux

package bench_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/agent/web"
	"github.com/contrail/contrail/internal/measure"
)

// BenchmarkCommands times the reading commands, as whole processes, on a small
// trace of 20,000 calls, on one of 6 MB and on one of ten times that. A growth of 1 is linear.
func BenchmarkCommands(b *testing.B) {
	ours := analysisTool(b)
	logs := []string{analysisService(b, 100, 200), analysisService(b, 2000, 200), analysisService(b, 20_000, 200)}
	for _, command := range []string{
		"account", "stack", "stack --per-thread-stacks", "stack -p 10000", "graph", "graph-diff LOG", "slowest *.Step1", "diff LOG", "fdr-dump",
		"convert -f trace_event", "convert -f yaml", "convert -f raw", "convert -f pprof", "convert -f folded",
	} {
		b.Run(strings.NewReplacer(" -f ", "-", " --", "-", " -p ", "-", " LOG", "", " *.Step1", "").Replace(command), func(b *testing.B) {
			best, account := []time.Duration{time.Hour, time.Hour, time.Hour}, time.Hour
			for b.Loop() {
				for i, log := range logs {
					args := strings.Fields(command)
					if at := slices.Index(args, "LOG"); at >= 0 {
						args[at] = log
					}
					best[i] = min(best[i], analysisRun(b, ours, append(args, log)).wall)
				}
				account = min(account, analysisRun(b, ours, []string{"account", logs[2]}).wall)
			}
			b.ReportMetric(float64(best[0]), "ns/op")
			b.ReportMetric(float64(best[2])/float64(10*best[1]), "growth")
			b.ReportMetric(float64(best[2])/float64(account), "x-account")
		})
	}
}

// BenchmarkEndpoints times what reads a live process that has made 20,000 calls:
// the HTTP endpoints, and two commands.
func BenchmarkEndpoints(b *testing.B) {
	ours := analysisTool(b)
	server := httptest.NewServer(web.Handler(web.Options{}))
	defer server.Close()
	measure.Recording(b, only, func() {
		callFramed(20_000)
		for _, request := range []string{"GET /status", "GET /metrics", "GET /snapshot", "POST /filters?include=*bench_test.traced*"} {
			method, path, _ := strings.Cut(request, " ")
			name, _, _ := strings.Cut(path[1:], "?")
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					req, err := http.NewRequest(method, server.URL+path, nil)
					if err != nil {
						b.Fatal(err)
					}
					resp, err := http.DefaultClient.Do(req)
					if err != nil {
						b.Fatal(err)
					}
					if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
						b.Fatal(resp.Status, err)
					}
				}
			})
		}
		dir := agent.ReadStatus().Dir
		for name, args := range map[string][]string{"account-of-ring": {"account", dir}, "snapshot-command": {"snapshot", dir}, "list": {"list", os.Args[0]}} {
			b.Run(name, func(b *testing.B) { analysisBest(b, ours, args) })
		}
	})
}
