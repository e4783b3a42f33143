//go:build linux

package e2e_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/contrail/contrail/internal/trigger"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

func (s *subject) awaitLogs(n int) *trace.Trace {
	s.Helper()
	eventually(s.T, "a snapshot appears", func() bool { return len(s.logs()) >= n })
	tr, _ := open(s.T, s.logs()[n-1])
	return tr
}

func TestTriggers(t *testing.T) {
	s := newSubject(t, plain)
	v := s.serve(s.on("budget=2%", "trigger=main.handle:200ms"))
	v.do("handle 0", "handle 210")
	tr := s.awaitLogs(1)
	cause := tr.Info.Trigger
	held := false
	calls(tr, func(name string, c *trace.Call) {
		held = held || name == cause.Function && c.State.Complete() && c.Start == cause.Start && c.End == cause.End && c.Goroutine.ID == cause.Goroutine
	})
	if !held || tr.Info.Cause != records.CauseTrigger || cause.Function != "main.handle" || cause.Limit != 200*time.Millisecond {
		t.Errorf("%+v", tr.Info)
	}

	v.do("hang 3000")
	tr = s.awaitLogs(2)
	if cause := tr.Info.Trigger; cause.End != 0 || count(tr, trace.Running)["main.handle"] != 1 || tr.Duration(tr.End-cause.Start) < cause.Limit+trigger.Patience {
		t.Errorf("%+v with the open calls %v", tr.Info, count(tr, trace.Running))
	}
	time.Sleep(3 * time.Second) // until that call has ended
	if st := v.status(); len(s.logs()) != 2 || st.Suppressed != 0 {
		t.Errorf("one call made two snapshots: %q", s.logs())
	}
	for range 4 {
		v.do("handle 300")
	}
	eventually(t, "the rate limit refuses one", func() bool { return v.status().Suppressed > 0 })
	if stderr := v.quit(); !strings.Contains(stderr, s.logs()[0]) {
		t.Errorf("no line names the snapshot: %q", stderr)
	}
	judge(t, s.logs()[0])
}

func TestSignalAndRateLimit(t *testing.T) {
	s := newSubject(t, plain)
	v := s.serve(s.on("signal=SIGUSR2"))
	v.do("work 5")
	if err := v.cmd.Process.Signal(syscall.SIGUSR2); err != nil {
		t.Fatal(err)
	}
	if tr := s.awaitLogs(1); tr.Info.Cause != records.CauseSignal || count(tr)["main.work"] != 5 {
		t.Errorf("%v in %+v", count(tr), tr.Info)
	}
	eventually(t, "the rate limit refuses one", func() bool { return strings.Contains(v.ask("save"), "too many snapshots") })
	if len(s.logs()) < 10 {
		t.Errorf("it refused after %d", len(s.logs()))
	}
	if st := v.status(); st.Suppressed != 1 {
		t.Errorf("it counts %d refusals", st.Suppressed)
	}
	time.Sleep(time.Second)
	v.do("save") // the limit allows one a second
}

func TestBudgetMutesAndGivesBack(t *testing.T) {
	for _, settings := range []string{"func_duration_threshold_us=0", "func_duration_threshold_us=5"} {
		s := newSubject(t, plain)
		v := s.serve(s.on("budget=2%", settings))
		v.do("load 1")
		eventually(t, "it is within the budget", func() bool {
			st := v.status()
			return st.Muted > 0 && st.Overhead < 0.02
		})
		tr, _ := open(t, v.do("save"))
		var muted []string
		for _, m := range tr.Lacks.Muted {
			if muted = append(muted, tr.Function(m.ID).Name); !m.Budget || m.From >= m.To || m.From < tr.Start || m.To > tr.End {
				t.Errorf("%s: %+v", settings, m)
			}
		}
		if !slices.Contains(muted, "main.tAdd") || count(tr)["main.batch"] == 0 {
			t.Errorf("%s: %q are muted, and the trace has %v", settings, muted, count(tr))
		}
		if report := s.contrail("account", tr.Files[0]); !strings.Contains(report, "Partial counts") {
			t.Errorf("the report does not say that counts are partial:\n%s", report)
		}
		v.do("load 2") // as busy as before, but with few calls
		eventually(t, "it gives the function back", func() bool { return v.status().Muted == 0 })
		v.kill()
	}
}

func TestBudgetSparesTriggers(t *testing.T) {
	s := newSubject(t, plain)
	v := s.serve(s.on("budget=2%", "trigger=main.work:1h"))
	eventually(t, "it mutes the callee", func() bool {
		v.do("work 1000000")
		return v.status().Muted > 0
	})
	tr, _ := open(t, v.do("work 1000000", "save"))
	for _, m := range tr.Lacks.Muted {
		if tr.Function(m.ID).Name == "main.work" {
			t.Errorf("it muted a function that has a trigger: %+v", m)
		}
	}
}

// A burst in an idle service, where all is patched, would overwrite the ring many
// times before the governor had a turn.
func TestTriggerHoldsACallThatBursts(t *testing.T) {
	for _, settings := range []string{"buffer_max=256", "buffer_max=256,mode=stream"} {
		s := newSubject(t, plain)
		v := s.serve(s.on("budget=2%", "trigger=main.burn:250ms", settings))
		v.do("burn 400")
		var tr *trace.Trace
		eventually(t, "a snapshot appears", func() bool {
			return slices.ContainsFunc(s.logs(), func(path string) bool {
				tr, _ = open(t, path)
				return tr.Info.Cause == records.CauseTrigger
			})
		})
		if got := count(tr); got["main.burn"] != 1 || len(tr.Lacks.Muted) == 0 {
			t.Errorf("%s: %v, %+v", settings, got, tr.Lacks)
		}
		v.kill()
	}
}

func TestBrakeNeverPairsTwoCalls(t *testing.T) {
	s, snapshots := newSubject(t, plain), t.TempDir()
	s.ok(s.on("budget=0.1%", "buffer_size=4k", "buffer_max=400"), "churn", 300_000, snapshots, "snapshot", "procs")
	muted := 0
	for _, path := range append(glob(snapshots, "*.xray"), s.log()) {
		tr, _ := open(t, path)
		checkSerials(t, tr)
		muted += len(tr.Lacks.Muted)
	}
	if muted == 0 {
		t.Error("nothing was muted")
	}
}

func TestBudgetHoldsWithoutDescriptors(t *testing.T) {
	s := newSubject(t, plain)
	v := s.serve(s.on("budget=2%"))
	v.do("descriptors", "load 1")
	eventually(t, "it is within the budget", func() bool {
		st := v.status()
		return st.Muted > 0 && st.Overhead < 0.02 && st.Errors == 0
	})
}
