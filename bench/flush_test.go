//go:build linux

package bench_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/internal/measure"
)

// plainWrite returns how long it takes to write size bytes into the page cache.
func plainWrite(b *testing.B, size int) time.Duration {
	data, start := make([]byte, 64<<10), time.Now()
	f, err := os.Create(filepath.Join(b.TempDir(), "plain"))
	for ; err == nil && size > 0; size -= len(data) {
		_, err = f.Write(data)
	}
	if err != nil {
		b.Fatal(err)
	}
	defer os.Remove(f.Name())
	defer f.Close()
	return time.Since(start)
}

// BenchmarkStream has one goroutine make calls for a second, at 60 million records
// a second and then as fast as it can. A virtual machine may have handed its free
// pages back to its host, and getting them again is slower than any of this; so a
// plain write of as much goes first, and its rate is reported.
func BenchmarkStream(b *testing.B) {
	for name, rate := range map[string]float64{"60M": 61e6, "flat-out": 1e12} {
		b.Run(name, func(b *testing.B) {
			var records, dropped uint64
			var elapsed, plain time.Duration
			for b.Loop() {
				plain += plainWrite(b, 1<<30)
				measure.Recording(b, only+",mode=stream,max_disk=1G", func() {
					start := time.Now()
					for made := 0.0; time.Since(start) < time.Second; {
						if made < rate*time.Since(start).Seconds() {
							callFramed(10_000)
							made += 20_000
						}
					}
					st := agent.ReadStatus()
					records, dropped, elapsed = records+st.Records, dropped+st.Dropped, elapsed+time.Since(start)
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(records-dropped)/elapsed.Seconds()/1e6, "M-records/s")
			b.ReportMetric(100*float64(dropped)/float64(records), "%-lost")
			b.ReportMetric(float64(b.N)*(1<<30)/8/plain.Seconds()/1e6, "M-records/s-plain-write")
		})
	}
}

// BenchmarkSnapshot writes a full ring of 64 MiB to a file.
func BenchmarkSnapshot(b *testing.B) {
	for name, fill := range map[string]func(){
		"one-goroutine": func() { callFramed(5 << 20) },
		"switching": func() {
			var wg sync.WaitGroup
			for range 10_000 {
				wg.Go(func() {
					for range 250 {
						tracedFramed(1, 2)
						runtime.Gosched()
					}
				})
			}
			wg.Wait()
		},
	} {
		b.Run(name, func(b *testing.B) {
			best, plain := time.Hour, time.Hour
			measure.Recording(b, only+",buffer_max=1024", func() {
				fill()
				for b.Loop() {
					start := time.Now()
					f, err := os.Create(filepath.Join(b.TempDir(), "snapshot"))
					if err != nil || agent.Snapshot(f) != nil || f.Close() != nil {
						b.Fatal("no snapshot", err)
					}
					best, plain = min(best, time.Since(start)), min(plain, plainWrite(b, 64<<20))
					os.Remove(f.Name())
				}
			})
			b.ReportMetric(float64(best), "ns/op")
			b.ReportMetric(float64(best)/float64(plain), "x-plain-write")
		})
	}
}

// BenchmarkDelay has a goroutine serve one short request after another, and reports
// the longest that one took while something else went on: the median of that over
// the rounds, and the share of rounds in which it passed 2 ms. The peer shows what the
// machine does by itself, when any other goroutine keeps a core as busy for as long.
func BenchmarkDelay(b *testing.B) {
	for _, c := range []struct {
		name string
		do   func() error
	}{
		{"peer", func() error {
			for start := time.Now(); time.Since(start) < 70*time.Millisecond; runtime.Gosched() {
				measure.ReadPairs(10_000)
			}
			return nil
		}},
		{"repatch", func() error {
			if _, err := agent.Unpatch(); err != nil {
				return err
			}
			_, err := agent.Patch()
			return err
		}},
		{"snapshot", func() error {
			f, err := os.Create(filepath.Join(b.TempDir(), "snapshot"))
			if err != nil {
				return err
			}
			defer os.Remove(f.Name())
			defer f.Close()
			return agent.Snapshot(f)
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var worst []time.Duration
			measure.Recording(b, "budget=off", func() {
				callFramed(5 << 20)
				for round := 0; round%20 != 0 || b.Loop(); round++ {
					var done atomic.Bool
					longest := make(chan time.Duration)
					go func() {
						var most time.Duration
						for last := time.Now(); !done.Load(); runtime.Gosched() {
							callFramed(1000)
							now := time.Now()
							most, last = max(most, now.Sub(last)), now
						}
						longest <- most
					}()
					time.Sleep(time.Millisecond)
					err := c.do()
					done.Store(true)
					if worst = append(worst, <-longest); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.ReportMetric(float64(measure.Quantile(worst, 0.5)), "ns/op")
			b.ReportMetric(float64(measure.Quantile(worst, 1)), "worst-ns")
			within, _ := slices.BinarySearch(worst, 2*time.Millisecond)
			b.ReportMetric(100*(1-float64(within)/float64(len(worst))), "%-over-2ms")
		})
	}
}

// BenchmarkLinkedButOff compares programs that link the agent with the same that do not.
func BenchmarkLinkedButOff(b *testing.B) {
	b.Run("hello", func(b *testing.B) { linkedButOff(b, "hello", "") })
	b.Run("service", func(b *testing.B) { linkedButOff(b, "service", "") })
	b.Run("stripped-service", func(b *testing.B) { linkedButOff(b, "service", "-s -w") })
}

func linkedButOff(b *testing.B, kind, linkerFlags string) {
	var paths [2]string
	var sizes [2]int64
	for i, tags := range []string{kind, kind + ",agent"} {
		paths[i] = filepath.Join(b.TempDir(), "hello")
		if out, err := exec.Command("go", "build", "-tags", tags, "-ldflags="+linkerFlags, "-o", paths[i], "./testdata/hello").CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
		info, err := os.Stat(paths[i])
		if err != nil {
			b.Fatal(err)
		}
		sizes[i] = info.Size()
	}
	var times [2][]time.Duration
	for b.Loop() {
		for i := range 200 {
			start := time.Now()
			if err := exec.Command(paths[i%2]).Run(); err != nil {
				b.Fatal(err)
			}
			times[i%2] = append(times[i%2], time.Since(start))
		}
	}
	b.ReportMetric(float64(measure.Quantile(times[1], 0.5)-measure.Quantile(times[0], 0.5)), "ns/op")
	b.ReportMetric(float64(measure.Quantile(times[0], 0.5)), "unlinked-ns")
	b.ReportMetric(float64(sizes[1]-sizes[0])/1e6, "MB-added")
}
