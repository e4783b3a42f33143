//go:build linux

package e2e_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

func TestCallTrees(t *testing.T) {
	for _, c := range []struct {
		name              string
		goroutines, steps int
		settings          []string
	}{
		{"one goroutine", 1, 20_000, nil},
		{"thousands", 3000, 40, []string{"include=main.*"}},
		{"tiny buffers", 20, 300, []string{"buffer_size=256", "buffer_max=20000"}},
		{"monotonic clock", 20, 300, []string{"clock=monotonic"}},
		{"with arguments", 20, 300, []string{"args=main.t*"}},
		{"stream", 100, 600, []string{"mode=stream", "max_disk=1G", "include=main.t*", "buffer_size=4k", "buffer_max=1500"}},
	} {
		t.Run(c.name, func(t *testing.T) { checkTrees(newSubject(t, plain), c.goroutines, c.steps, c.settings...) })
	}
}

func TestPauseOfMoreThan32Bits(t *testing.T) {
	s := newSubject(t, plain)
	const pause = 4400 * time.Millisecond // 2^32 ticks at 1 GHz
	start := time.Now()
	s.ok(s.on(), "sleep", int64(pause))
	outer := time.Since(start)
	tr, _ := open(t, s.log())
	found := false
	calls(tr, func(name string, c *trace.Call) {
		if name != "time.Sleep" {
			return
		}
		found = true
		began, _ := tr.Time(c.Start)
		if c.Ticks() < 1<<32 || c.Duration() < pause-pause/2000 || c.Duration() > outer || began.Before(start) || began.After(start.Add(outer-pause+5*time.Millisecond)) {
			t.Errorf("a sleep of %v within %v from %v reads as %v from %v", pause, outer, start, c.Duration(), began)
		}
	})
	if !found {
		t.Error("the sleep is not in the trace")
	}
	judge(t, s.log())
}

func TestWrappedRingAccountsForEveryRecord(t *testing.T) {
	s := newSubject(t, plain)
	made, _ := strconv.Atoi(s.ok(s.on("include=main.serial", "buffer_size=1k", "buffer_max=64"), "churn", 5000, "", "procs"))
	tr, tally := open(t, s.log())
	if tally.Written != 2*uint64(made) || tally.Overwritten < 50*tally.Read {
		t.Errorf("%d calls were made, and the tally is %+v", made, tally)
	}
	if checkSerials(t, tr) == 0 {
		t.Error("no call is complete")
	}
	judge(t, s.log())
}

func TestSnapshotsUnderLoad(t *testing.T) {
	for _, settings := range []string{"buffer_size=1k,buffer_max=512", "buffer_size=256,buffer_max=3"} {
		s, snapshots := newSubject(t, plain), t.TempDir()
		s.ok(s.on(settings), "churn", 60_000, snapshots, "snapshot", "procs")
		complete := 0
		for _, path := range glob(snapshots, "*.xray") {
			tr, _ := open(t, path)
			complete += checkSerials(t, tr)
			judge(t, path)
		}
		if complete == 0 && strings.HasSuffix(settings, "512") {
			t.Errorf("%s: no snapshot has a complete call", settings)
		}
	}
}

func TestStreamThatCannotKeepUpCountsItsLosses(t *testing.T) {
	s := newSubject(t, plain)
	made, _ := strconv.Atoi(s.ok(s.on("mode=stream", "include=main.serial", "buffer_size=1k", "buffer_max=32"), "churn", 20_000, "", "procs"))
	tr, tally := open(t, s.dir)
	// Dropped events count too, and each call writes two.
	if stored := tally.Written - tally.Dropped; tally.Dropped == 0 || stored >= 2*uint64(made) || tally.Written < 2*uint64(made) || tally.Written > 4*uint64(made) || len(tr.Lacks.Gaps) == 0 {
		t.Errorf("%d calls were made; the tally is %+v, with %d gaps", made, tally, len(tr.Lacks.Gaps))
	}
	if checkSerials(t, tr) == 0 {
		t.Error("no call is complete")
	}
	judge(t, tr.Files[len(tr.Files)/2])
}

func TestRepatchingNeverPairsTwoCalls(t *testing.T) {
	for _, settings := range []string{"mode=ring", "mode=stream,buffer_max=200"} {
		s := newSubject(t, plain)
		s.ok(s.on(settings), "churn", 60_000, "", "repatch", "procs")
		tr, tally := open(t, s.dir)
		if checkSerials(t, tr) == 0 || tally.Unpaired == 0 || len(tr.Lacks.Muted) == 0 {
			t.Errorf("%s: want complete calls, unpaired ones and muted spans: %+v", settings, tally)
		}
		judge(t, tr.Files[0])
	}
}

func TestRestartUnderLoad(t *testing.T) {
	s := newSubject(t, plain)
	want := s.ok("", "churn", 40_000, "")
	if got := s.ok(s.on("buffer_max=32"), "churn", 40_000, "", "restart", "gc"); got != want || len(s.logs()) < 2 {
		t.Errorf("it printed %s for %s, and left %q", got, want, s.logs())
	}
	for _, path := range s.logs() {
		tr, _ := open(t, path)
		checkSerials(t, tr)
	}
}

func TestBuffersDoNotGrowWithGoroutines(t *testing.T) {
	s := newSubject(t, plain)
	few, many := s.ok(s.on(), "crowd", 10), s.ok(s.on(), "crowd", 100_000)
	if size, _ := strconv.Atoi(many); few != many || size > 64<<20 {
		t.Errorf("the buffers take %s bytes with 10 goroutines and %s with 100,000", few, many)
	}
	if tr, _ := open(t, s.dir); count(tr, trace.Running)["main.parked"] != 100_000 {
		t.Errorf("open calls: %v", count(tr, trace.Running))
	}
}

func TestFilters(t *testing.T) {
	for settings, want := range map[string][]string{
		"include=main.work":                               {"main.work"},
		"include=main.w*, include='main.(*walk).*'":       {"main.work"},
		"include=main.*o*,exclude=main.tL*":               {"main.work"},
		"INCLUDE=main.inside trigger=main.work:1h":        {"main.inside", "main.work"},
		"include=main.inside,trigger=main.*:1h":           {"main.inside"},
		"include=main.inside,args=main.tLoop,mode=Stream": {"main.inside", "main.tLoop"},
	} {
		s := newSubject(t, plain)
		s.ok(s.on(settings), "return")
		if tr, _ := open(t, s.dir); !slices.Equal(slices.Sorted(maps.Keys(count(tr))), want) {
			t.Errorf("%s: the trace has %v", settings, count(tr))
		}
	}
}

func TestArgumentsOnlyWhenAsked(t *testing.T) {
	s := newSubject(t, plain)
	v := s.serve(s.on("args=main.handle"))
	v.do("handle 3", "stop", "start "+s.on(), "handle 4")
	v.quit()
	for i, want := range []map[string][]uint64{{"main.handle": {3}}, {}} {
		tr, _ := open(t, s.logs()[i])
		got := map[string][]uint64{}
		calls(tr, func(name string, c *trace.Call) {
			if len(c.Args()) > 0 {
				got[name] = slices.Clone(c.Args())
			}
		})
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("trace %d has the arguments %v", i, got)
		}
		judge(t, s.logs()[i])
	}
}

// A leaf's entry probe may follow some of its work, unless its argument is asked for.
func TestArgumentsOfLeaves(t *testing.T) {
	s := newSubject(t, plain)
	checkTrees(s, 4, 300, "args=*")
	tr, _ := open(t, s.dir)
	seen := map[string]int{}
	calls(tr, func(name string, c *trace.Call) {
		if limit, ok := map[string]uint64{"main.tSwitch": 9, "main.tLoop": 1000, "main.tAdd": 1000}[name]; ok {
			if seen[name]++; len(c.Args()) != 1 || c.Args()[0] >= limit {
				t.Fatalf("%s has the arguments %v", name, c.Args())
			}
		}
	})
	if len(seen) != 3 {
		t.Errorf("saw only %v", seen)
	}
}

func TestThresholdErasesInTheBuffer(t *testing.T) {
	for _, settings := range []string{"clock=auto", "clock=monotonic", "mode=stream"} {
		s := newSubject(t, plain)
		v := s.serve(s.on(settings, "include=main.*", "func_duration_threshold_us=20000", "buffer_size=4k", "buffer_max=8"))
		v.do("handle 30", "work 2000000", "handle 30")
		v.quit()
		tr, tally := open(t, s.dir)
		// A short call that the system interrupts may take long.
		if got := count(tr); got["main.handle"] != 2 || got["main.work"] > 100 || tally.Overwritten+tally.Dropped != 0 || tally.Erased < 4*1_999_900 {
			t.Errorf("%s: %v, with the tally %+v", settings, got, tally)
		}
	}
}

func TestAPI(t *testing.T) {
	s := newSubject(t, plain)
	v := s.serve("")
	for _, command := range []string{"stop", "patch", "save"} {
		if got := v.ask(command); got != "error: not recording" {
			t.Errorf("%s before a start: %s", command, got)
		}
	}
	v.do("annotate unheard", "start "+s.on("include=main.work"), "work 3", "unpatch main.work", "work 5", "patch main.work main.tLoop", "work 7")
	for command, want := range map[string]string{"start": "already recording", "patch main.nothing": "matches no function", "include main.nothing": "matches no function"} {
		if got := v.ask(command); !strings.Contains(got, want) {
			t.Errorf("%s: %s", command, got)
		}
	}
	if st := v.status(); !st.Recording || st.Patched != 2 || st.Records != 2*(3+7+7) || st.Dir != s.dir {
		t.Errorf("status: %+v", st)
	}
	tr, _ := open(t, v.do("save to see"))
	if got := count(tr); !maps.Equal(got, map[string]int{"main.work": 10, "main.tLoop": 7}) || tr.Info.Cause != records.CauseAPI || tr.Info.Reason != "to see" {
		t.Errorf("%v in %+v", got, tr.Info)
	}
	if len(tr.Lacks.Muted) != 2 {
		t.Errorf("want a span for each function, got %+v", tr.Lacks.Muted)
	}
	v.do("stop", "work 1", "start "+s.on("include=main.*"), "annotate r-17")
	if stderr := v.quit(); stderr != "" {
		t.Error(stderr)
	}

	tr, _ = open(t, s.dir)
	got := map[string]string{}
	calls(tr, func(name string, c *trace.Call) {
		text := c.State.String()
		if c.Depth > 0 && c.State.Complete() {
			caller, _ := c.Caller(c.Depth - 1)
			text += " in " + tr.Function(caller).Name
		}
		for _, tag := range c.Tags() {
			text += " " + tag.Key + "=" + tag.Value
		}
		for _, e := range c.Events() {
			text += " " + e.Name + ":" + e.Data
		}
		got[name] = text
	})
	returned := trace.Returned.String()
	for name, want := range map[string]string{
		"main.annotate": returned + " in main.obey request=r-17",
		"outer":         returned + " in main.annotate",
		"inner":         returned + " in outer note:r-17",
		"main.inside":   returned + " in outer",
		"crossed":       trace.NoEntry.String(),
	} {
		if got[name] != want {
			t.Errorf("%s is %q, want %q", name, got[name], want)
		}
	}
	judge(t, tr.Files[0])
	if names := glob(s.dir, "*"); len(names) != 6 || !strings.HasPrefix(filepath.Base(names[0]), "subject."+strconv.Itoa(v.cmd.Process.Pid)+".") {
		t.Errorf("want three traces with their maps, found %q", names)
	}
}

func TestTooManyRegionNames(t *testing.T) {
	s := newSubject(t, plain)
	v := s.serve(s.on("include=main.work"))
	v.do("names 5000")
	wantLine(t, v.quit(), "too many region names")
	if tr, _ := open(t, s.dir); len(count(tr)) != 4096 || count(tr)["(other regions)"] != 5000-4095 {
		t.Errorf("%d names, and %d calls of the last", len(count(tr)), count(tr)["(other regions)"])
	}
}
