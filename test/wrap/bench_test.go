//go:build linux && (amd64 || arm64)

package wrap_test

import (
	"os/exec"
	"testing"
	"time"
)

// BenchmarkWarm times each command against the go command, with all builds cached.
func BenchmarkWarm(b *testing.B) {
	dir := b.TempDir()
	if err := (files{"go.mod": "module m\n\ngo 1.24\n", "m.go": witness("", ""), "m_test.go": "package main\n" + loopTest}).write(dir); err != nil {
		b.Fatal(err)
	}
	for _, args := range [][]string{{"run", "."}, {"test", "-count=1"}, {"build", "-o", "/dev/null"}} {
		b.Run(args[0], func(b *testing.B) {
			timed := func(name string) time.Duration {
				cmd, start := exec.Command(name, args...), time.Now()
				cmd.Dir, cmd.Env = dir, append(baseEnv[:len(baseEnv):len(baseEnv)], "TMPDIR="+top)
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
				return time.Since(start)
			}
			timed(binary)
			timed("go")
			var ours, theirs time.Duration
			for b.Loop() {
				ours, theirs = ours+timed(binary), theirs+timed("go")
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(theirs), "x-go")
		})
	}
}
