//go:build linux && (amd64 || arm64)

package collector_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/agent/web"
	"github.com/contrail/contrail/agent/web/collector"
	"github.com/contrail/contrail/internal/testenv"
)

//go:noinline
func slow() { time.Sleep(2 * time.Millisecond) }

func scrape(h http.Handler) string {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/metrics", nil))
	return w.Body.String()
}

func serve(c prometheus.Collector) http.Handler {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// series returns the lines of a scrape without their values, in order.
func series(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "#") {
			line = line[:strings.LastIndexByte(line, ' ')]
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func TestHistograms(t *testing.T) {
	patterns := []string{"*collector_test.slow", "region *"}
	own := serve(collector.New(collector.Options{Histograms: patterns, Buckets: []time.Duration{time.Hour, time.Millisecond, time.Hour}}))
	plain, handler := serve(collector.New(collector.Options{Histograms: patterns})), web.Handler(web.Options{Histograms: patterns})
	await := func(want string) {
		for _, h := range []http.Handler{own, plain, handler} {
			for deadline := time.Now().Add(time.Minute); !strings.Contains(scrape(h), want); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("no %s in\n%s", want, scrape(h))
				}
			}
		}
	}
	const label = `{function="github.com/contrail/contrail/agent/web/collector_test.slow"`
	for round := 1; round <= 2; round++ { // counts go on from one recording to the next
		if err := agent.Start("budget=off,include=*.slow,dir=" + t.TempDir()); err != nil {
			t.Fatal(err)
		}
		agent.Region("region \"a\\b\"\n\xff").End()
		for i := range 70 {
			agent.Region(fmt.Sprint("region ", i)).End()
		}
		for range 5 {
			slow()
		}
		await(fmt.Sprintf("_count%s} %d\n", label, 5*round))
		if err := agent.Stop(); err != nil {
			t.Fatal(err)
		}
	}
	await(`_count{function="region \"a\\b\"\n` + "\uFFFD\"} 2\n")
	await("\ncontrail_histograms_omitted 8\n")
	if want := fmt.Sprintf("%s,le=\"0.001\"} 0\ncontrail_call_duration_seconds_bucket%[1]s,le=\"3600\"} 10\n", label); !strings.Contains(scrape(own), want) {
		t.Errorf("no %s in\n%s", want, scrape(own))
	}
	if a, b := series(scrape(plain)), series(scrape(handler)); !slices.Equal(a, b) {
		t.Errorf("the collector has\n%q\nbut the endpoint has\n%q", a, b)
	}
	for _, h := range []http.Handler{plain, handler} {
		check := exec.Command(testenv.Tool(t, "promtool"), "check", "metrics")
		check.Stdin = strings.NewReader(scrape(h))
		if out, err := check.CombinedOutput(); err != nil || len(out) > 0 {
			t.Errorf("promtool: %v\n%s", err, out)
		}
	}
}

func TestDefaultRegistryIsLeftAlone(t *testing.T) {
	collector.New(collector.Options{})
	if text := scrape(promhttp.Handler()); !strings.Contains(text, "go_goroutines") || strings.Contains(text, "contrail_") {
		t.Errorf("the default registry has\n%s", text)
	}
}
