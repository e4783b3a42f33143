// Package tracetest makes the logs that the reading side is tested and timed on.
package tracetest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/records"
)

// Log returns b's records as a log with a header.
func Log(tb testing.TB, h records.Header, b *records.Builder) []byte {
	tb.Helper()
	log, err := records.Marshal(h, b.Records())
	if err != nil {
		tb.Fatal(err)
	}
	return log
}

// Foreign returns the header of a log from XRay's runtime, whose ticks are nanoseconds.
func Foreign(version uint16) records.Header {
	return records.Header{Version: version, Type: records.TypeFDR, ConstantTSC: true, NonstopTSC: true, Frequency: 1e9}
}

// File writes data to a file in a folder of the test's own, and returns its path.
func File(tb testing.TB, name string, data []byte) string {
	tb.Helper()
	return FileIn(tb, tb.TempDir(), name, data)
}

// FileIn writes data to a file in dir, and returns its path.
func FileIn(tb testing.TB, dir, name string, data []byte) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// Own composes a file as Contrail's recorder writes it, with nanoseconds for ticks.
type Own struct {
	records.Builder
	Info  records.Info
	Tally records.Tally
}

// NewOwn begins a file. Function ids follow the order of names, from 1, and
// function n is at line 10n of main.go.
func NewOwn(info records.Info, names ...string) *Own {
	var functions records.Functions
	for i, name := range names {
		functions.List = append(functions.List, records.FunctionName{ID: uint32(i + 1), Name: name, File: "shop/main.go", Line: uint32(10 * (i + 1))})
	}
	o := &Own{Info: info}
	o.Block(info.PID, 0, info.Start).Note(info.Start, &info).Note(info.Start, &functions)
	return o
}

// Goroutine begins a goroutine's block, which may resume calls.
func (o *Own) Goroutine(id uint32, resumed ...records.OpenCall) *records.Builder {
	o.Block(o.Info.PID, id, o.Info.Start).Note(o.Info.Start, &records.Anchor{})
	if len(resumed) > 0 {
		o.Note(o.Info.Start, &records.Resume{Open: resumed})
	}
	return &o.Builder
}

func (o *Own) end() { o.Block(o.Info.PID, 0, o.Info.End).Note(o.Info.End, &o.Tally) }

func ownHeader() records.Header { return records.ContrailHeader(1e9, true, true) }

// Bytes ends the file and returns it.
func (o *Own) Bytes(tb testing.TB) []byte {
	tb.Helper()
	o.end()
	return Log(tb, ownHeader(), &o.Builder)
}

// The functions of a service stand in layers, and each calls some of three in the next.
const layers, layerWidth = 8, 25

// WriteService writes the trace of a busy service, with about the given number
// of calls in each goroutine. About 200 goroutines are alive at any time.
func WriteService(out io.Writer, goroutines, calls int) error {
	const start, meanGap, alive = 1000, 400, 200
	var names []string
	for i := range layers * layerWidth {
		names = append(names, fmt.Sprintf("example.com/shop/layer%d.(*Service).Step%d", i/layerWidth, i))
	}
	life := uint64(calls * meanGap)
	o := NewOwn(records.Info{Program: "shop", PID: 42, Start: start, End: start + life + life*uint64(goroutines)/alive}, names...)
	w := records.NewWriter(out, ownHeader())
	flush := func() {
		_ = w.Write(o.Records()...) // Close returns the error
		o.Builder = records.Builder{}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for g := range goroutines {
		now, left := start+life*uint64(g)/alive, calls
		o.Goroutine(uint32(g+1)).CPU(uint16(g%8), now)
		flush()
		step := func(kind records.FunctionKind, n int) {
			delta := 20 + uint32(rng.ExpFloat64()*rng.ExpFloat64()*(meanGap/2-20))
			_ = w.Write(records.Function{Kind: kind, ID: uint32(n + 1), Delta: delta})
		}
		var call func(n int)
		call = func(n int) {
			left--
			step(records.Entry, n)
			for i, dice := 0, rng.Uint32(); i < 3 && left > 0 && n/layerWidth+1 < layers; i++ {
				if dice>>i&1 != 0 {
					call((n/layerWidth+1)*layerWidth + (n*7+i*3)%layerWidth)
				}
			}
			step(records.Exit, n)
		}
		for left > 0 {
			call(rng.IntN(3))
		}
	}
	o.end()
	flush()
	return w.Close()
}

// BuildWorkload compiles the C++ program in bench/testdata/analysis with XRay, and returns its path.
func BuildWorkload(tb testing.TB, flags ...string) string {
	tb.Helper()
	program := filepath.Join(tb.TempDir(), "workload")
	source := filepath.Join(testenv.Root(tb), "bench", "testdata", "analysis", "workload.cc")
	// Only the marked functions are instrumented.
	args := append([]string{"-fxray-instrument", "-fxray-instruction-threshold=100000", "-fxray-ignore-loops"}, flags...)
	args = append(args, "-std=c++17", "-O1", "-g", "-pthread", "-o", program, source)
	if out, err := exec.Command(testenv.Tool(tb, "clang++-22"), args...).CombinedOutput(); err != nil {
		tb.Fatalf("build the XRay program: %v\n%s", err, out)
	}
	return program
}

// RunWorkload runs the program, and returns the path of the log that XRay's runtime wrote.
func RunWorkload(tb testing.TB, program string, args ...string) string {
	tb.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = tb.TempDir()
	out, err := cmd.CombinedOutput()
	logs, _ := filepath.Glob(filepath.Join(cmd.Dir, "xray-log.*"))
	if err != nil || len(logs) != 1 {
		tb.Fatalf("the XRay program wrote %d logs: %v\n%s", len(logs), err, out)
	}
	return logs[0]
}
