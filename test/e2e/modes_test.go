//go:build linux

package e2e_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/plan"
	"github.com/contrail/contrail/trace"
)

var allModes = flag.Bool("modes", os.Getenv("CI") != "", "test every kind of build, most of which compile the standard library anew")

func modes(t *testing.T) []mode {
	quick := []mode{
		plain,
		{name: "stripped", flags: []string{"-ldflags=-s -w"}},
		{name: "cgo", flags: []string{"-tags=withcgo", "-ldflags=-linkmode=external"}, needs: "gcc"},
		{name: "cover", flags: []string{"-cover"}},
	}
	if !*allModes || runtime.GOARCH != "amd64" {
		return quick
	}
	arm := func(name string, env []string, flags ...string) mode {
		return mode{name: name, flags: flags, env: append(env, "GOARCH=arm64", "CGO_ENABLED=0"), emulator: "qemu-aarch64", needs: "qemu-aarch64"}
	}
	next := []string{"GOTOOLCHAIN=go1.27.3"}
	return append(quick, []mode{
		{name: "trimpath", flags: []string{"-trimpath"}},
		{name: "pie", flags: []string{"-buildmode=pie"}},
		{name: "cgo-pie", flags: []string{"-tags=withcgo", "-buildmode=pie", "-ldflags=-linkmode=external -s -w"}, needs: "gcc"},
		{name: "race", flags: []string{"-race"}, needs: "gcc"},
		{name: "cover-atomic", flags: []string{"-cover", "-covermode=atomic"}},
		{name: "pgo", flags: []string{"-pgo=" + profile(t)}},
		{name: "unoptimised", flags: []string{"-gcflags=all=-N -l"}},
		{name: "v3", env: []string{"GOAMD64=v3"}},
		{name: "go1.27", env: next},
		arm("arm64", nil),
		arm("arm64-unoptimised", nil, "-gcflags=all=-N -l"),
		arm("arm64-go1.27", next),
	}...)
}

// profile has the subject profile itself, for a build with PGO.
func profile(t *testing.T) string {
	path := filepath.Join(binaries, "cpu.pprof")
	newSubject(t, plain).ok("", "profile", path)
	return path
}

// TestModes runs the main checks on each kind of build.
func TestModes(t *testing.T) {
	for _, m := range modes(t) {
		t.Run(m.name, func(t *testing.T) {
			t.Run("probes", func(t *testing.T) { proveProbes(t, m.build(t, "./testdata/subject")) })
			t.Run("trees", func(t *testing.T) { checkTrees(newSubject(t, m), 50, 300) })
			t.Run("endings", func(t *testing.T) { checkEndings(t, m) })
			t.Run("preemption", func(t *testing.T) { checkPreemption(newSubject(t, m)) })
			t.Run("stress", func(t *testing.T) { checkStress(newSubject(t, m), 3000) })
		})
	}
}

// checkTrees compares each goroutine's calls in the trace with its own account of them.
func checkTrees(s *subject, goroutines, steps int, settings ...string) {
	s.Helper()
	truthFile := filepath.Join(s.TempDir(), "truth")
	untraced := s.ok("", "tree", goroutines, steps, truthFile)
	cmd := s.command(s.on(settings...), "tree", goroutines, steps, truthFile)
	cmd.Env = append(cmd.Env, "GOMAXPROCS=8")
	if o := finish(s.T, cmd); o != (outcome{untraced + "\n", "", "exit status 0"}) {
		s.Fatalf("untraced it prints %s; traced: %v", untraced, o)
	}
	var truth map[string][]string
	if text, err := os.ReadFile(truthFile); err != nil || json.Unmarshal(text, &truth) != nil || len(truth) != goroutines {
		s.Fatalf("no account of the calls: %v", err)
	}
	tr, tally := open(s.T, s.dir)
	if tally.Overwritten+tally.Dropped != 0 {
		s.Fatalf("records were lost: %+v", tally)
	}
	untraceable := untraceableLeaves(s)
	for id, all := range truth {
		var want []string
		for i := 0; i < len(all); i++ {
			if untraceable[all[i][1:]] {
				i++ // and its exit
			} else {
				want = append(want, all[i])
			}
		}
		n, _ := strconv.ParseUint(id, 10, 64)
		var got []string
		ours := func(c *trace.Call) bool { return strings.HasPrefix(c.Function().Name, "main.t") }
		tr.Goroutine(n).Walk(trace.Visitor{
			Enter: func(c *trace.Call) {
				if ours(c) {
					got = append(got, "+"+c.Function().Name)
				}
			},
			Exit: func(c *trace.Call) bool {
				if mark, known := map[trace.State]string{trace.Returned: "-", trace.Unwound: "!"}[c.State]; ours(c) && known {
					got = append(got, mark)
				} else if ours(c) {
					got = append(got, c.State.String())
				}
				return true
			},
		})
		if !slices.Equal(got, want) {
			i := 0
			for i < min(len(got), len(want)) && got[i] == want[i] {
				i++
			}
			near := func(list []string) []string { return list[max(i-5, 0):min(i+5, len(list))] }
			s.Fatalf("goroutine %s differs at step %d:\ntrace %v\ntruth %v", id, i, near(got), near(want))
		}
	}
	judge(s.T, tr.Files[len(tr.Files)-1])
}

// untraceableLeaves returns the subject's functions that contrail list says cannot
// be traced. Padding decides that, so an unusual build may have one.
func untraceableLeaves(s *subject) map[string]bool {
	names := map[string]bool{}
	for _, f := range newProof(s.T, s.binary).Functions() {
		if strings.HasPrefix(f.Name, "main.t") && (f.Reason == plan.NoEntrySite || f.Reason == plan.NoExitSite) {
			names[f.Name] = true
		}
	}
	if len(names) > 1 || len(names) > 0 && s.name == plain.name {
		s.Errorf("these cannot be traced: %v", names)
	}
	return names
}

// addresses matches what differs between any two runs: addresses, and arguments
// that Go marks with a ? because it found them in dead stack slots.
var addresses = regexp.MustCompile(`0x[0-9a-f]+\?|0x[0-9a-f]{6,}`)

// checkEndings checks that tracing changes neither output, exit status nor
// tracebacks, and that the calls can be read however the program ended.
func checkEndings(t *testing.T, m mode) {
	for _, ending := range []string{"return", "exit", "panic", "fault", "bounds", "fatal", "deadlock", "sigterm", "sigkill"} {
		if ending == "deadlock" && m.needs == "gcc" {
			continue // with cgo, Go reports none
		}
		s := newSubject(t, m)
		want, got := s.run("", ending), s.run(s.on(), ending)
		want.stderr, got.stderr = addresses.ReplaceAllString(want.stderr, "ADDRESS"), addresses.ReplaceAllString(got.stderr, "ADDRESS")
		if got != want {
			t.Fatalf("%s: traced\n%v\nuntraced\n%v", ending, got, want)
		}
		if clean := ending == "return" || ending == "exit"; clean != (len(s.logs()) == 1) {
			t.Fatalf("%s left the traces %q", ending, s.logs())
		} else if !clean {
			s.contrail("snapshot", s.dir)
		}
		tr, _ := open(t, s.log())
		state := trace.Running
		if ending == "return" {
			state = trace.Returned
		}
		if there := count(tr, state); count(tr)["main.work"] != 1 || there["main.main"] != 1 || there["main.inside"] != 1 {
			t.Errorf("%s: complete %v, %v %v", ending, count(tr), state, there)
		}
		if left := append(glob(s.ringDir, "*"), glob(s.dir, "*.ring")...); len(left) > 0 {
			t.Errorf("%s left %q", ending, left)
		}
	}
}

// checkPreemption has loops that call only leaves, which hold pointers and flags
// in registers, make way for collections. Each must yield without a signal's luck:
// the subject blocks the signal.
func checkPreemption(s *subject) {
	s.Helper()
	if out := s.ok(s.on("include=main.t*"), "hogs"); out != "done" {
		s.Error(out)
	}
}

// checkStress runs the host under everything at once.
func checkStress(s *subject, rounds int) {
	s.Helper()
	want := s.ok("", "churn", rounds, "")
	snapshots := s.TempDir()
	got := s.ok(s.on("buffer_size=4k", "buffer_max=256"), "churn", rounds, snapshots, "gc", "profile", "trace", "procs", "repatch", "snapshot")
	if got != want {
		s.Errorf("traced it prints %s, and untraced %s", got, want)
	}
	for _, path := range append(glob(snapshots, "*.xray"), s.log()) {
		tr, _ := open(s.T, path)
		checkSerials(s.T, tr)
	}
}

// checkSerials checks that each complete call of main.serial begins and ends with
// one number, which shows that its entry and exit are its own. It returns how many there are.
func checkSerials(t *testing.T, tr *trace.Trace) (complete int) {
	t.Helper()
	calls(tr, func(name string, c *trace.Call) {
		if name != "main.serial" || !c.State.Complete() {
			return
		}
		complete++
		e := c.Events()
		if len(e) < 2 || e[0].Name != "in" || e[len(e)-1].Name != "out" || e[0].Data != e[len(e)-1].Data {
			t.Fatalf("%s: goroutine %d has a call from %d to %d with the events %v", tr.Files[0], c.Goroutine.ID, c.Start, c.End, e)
		}
	})
	return complete
}
