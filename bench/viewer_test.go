//go:build linux

package bench_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkViewer runs contrail view on 50 million calls. Opening lasts from the
// start of the process to the first screen's data, and is set beside contrail
// account on the same file. Zooms go from the whole trace to a microsecond, on a
// screen of 1,920 pixels by 50 rows. Run it with -benchtime 1x or 3x.
func BenchmarkViewer(b *testing.B) {
	const calls = 50_000_000
	tool := analysisTool(b)
	for _, goroutines := range []int{1, 100, 100_000} {
		b.Run(fmt.Sprintf("%d-goroutines", goroutines), func(b *testing.B) {
			log := analysisService(b, goroutines, calls/goroutines)
			account := analysisRun(b, tool, []string{"account", log})
			var opens, zooms []time.Duration
			for b.Loop() {
				open, each := viewerSession(b, tool, log, goroutines)
				opens, zooms = append(opens, open), append(zooms, each...)
			}
			slices.Sort(zooms)
			b.ReportMetric(slices.Min(opens).Seconds(), "open-s")
			b.ReportMetric(float64(slices.Min(opens))/float64(account.wall), "open/account")
			b.ReportMetric(zooms[len(zooms)/2].Seconds()*1e3, "zoom-median-ms")
			b.ReportMetric(slices.Max(zooms).Seconds()*1e3, "zoom-max-ms")
		})
	}
}

func viewerSession(b *testing.B, tool, log string, goroutines int) (open time.Duration, zooms []time.Duration) {
	cmd := exec.Command(tool, "view", log)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() {
		if err := cmd.Process.Signal(os.Interrupt); err != nil || cmd.Wait() != nil {
			b.Error("the viewer did not stop cleanly")
		}
	}()
	url, _ := bufio.NewReader(stdout).ReadString('\n') // without it, the first request fails
	get := func(format string, args ...any) ([]byte, time.Duration) {
		start := time.Now()
		response, err := http.Get(strings.TrimSpace(url) + "api/" + fmt.Sprintf(format, args...))
		if err != nil {
			b.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			b.Fatalf("%s: %v %s", format, err, body)
		}
		return body, time.Since(start)
	}
	var summary struct{ End int64 }
	if body, _ := get("summary"); json.Unmarshal(body, &summary) != nil {
		b.Fatalf("summary: %.200s", body)
	}
	const screen = "timeline?width=1920&rows=50"
	get(screen)
	open = time.Since(start)

	rng := rand.New(rand.NewPCG(1, 2))
	for width := summary.End; width > 1000; width = width * 2 / 3 {
		for _, mode := range []string{"", "&compact"} {
			from := rng.Int64N(summary.End - width + 1)
			_, took := get(screen+"&from=%d&to=%d&lane=%d%s", from, from+width, rng.IntN(goroutines), mode)
			zooms = append(zooms, took)
		}
	}
	for unit, query := range map[string]string{"table-s": "functions", "flame-s": "flame", "histogram-s": "histogram?func=1", "search-s": "search?q=step"} {
		_, took := get("%s", query)
		b.ReportMetric(took.Seconds(), unit)
	}
	// The peak in the child's rusage would include this process's.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	if _, err := fmt.Sscan(peak, &kilobytes); err != nil {
		b.Fatalf("peak memory: %v", err)
	}
	b.ReportMetric(kilobytes/1024, "MB")
	return open, zooms
}
