package tracetest

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/contrail/contrail/internal/testenv"
)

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
