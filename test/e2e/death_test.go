//go:build linux

package e2e_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

var kills = flag.Int("kills", 60, "how many times TestKilledAtRandom kills its service")

// TestKilledAtRandom kills a loaded service, lets its successor or the command
// save its ring, and looks for every call that it had acknowledged.
func TestKilledAtRandom(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	checked := 0
	for round := range *kills {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			s := newSubject(t, plain)
			acks := filepath.Join(t.TempDir(), "acks")
			if err := os.WriteFile(acks, make([]byte, 4096), 0o600); err != nil {
				t.Fatal(err)
			}
			settings := s.on("args=main.request", "buffer_size=4k", []string{"buffer_max=64", "buffer_max=2000", "mode=stream,buffer_max=4000"}[round%3])
			cmd := s.command(settings, "acknowledge", acks)
			cmd.Env = append(cmd.Env, "GOMAXPROCS=6")
			v := s.start(cmd)
			v.line()
			time.Sleep(time.Duration(random.Int64N(int64(60 * time.Millisecond))))
			v.kill()

			if round%2 == 0 {
				s.contrail("snapshot", s.dir)
			} else {
				wantLine(t, s.run(settings, "return").stderr, "an earlier run died")
			}
			paths := glob(s.dir, fmt.Sprintf("subject.%d.*.xray", cmd.Process.Pid))
			tr, err := trace.OpenParts(paths...)
			if err != nil {
				t.Fatal(err)
			}
			defer tr.Close()
			if open(t, paths[len(paths)-1]); tr.Info.Cause != records.CauseCrash || tr.Lacks.MissingParts != 0 || len(glob(s.ringDir, "*")) != 0 {
				t.Errorf("%+v, %+v, and the rings %q", tr.Info, tr.Lacks, glob(s.ringDir, "*"))
			}
			checked += checkAcknowledged(t, tr, acks)
		})
	}
	if t.Logf("%d kills, %d acknowledged calls", *kills, checked); checked == 0 {
		t.Error("no call was acknowledged")
	}
}

// checkAcknowledged checks that each goroutine's complete requests follow on from
// each other up to the last that it acknowledged, and returns how many there are.
func checkAcknowledged(t *testing.T, tr *trace.Trace, path string) (total int) {
	t.Helper()
	acks, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if tr.Lacks.Dropped != 0 {
		return 0 // the stream fell behind, and says so
	}
	for i := range 4 {
		id, last := binary.LittleEndian.Uint64(acks[64*i:]), binary.LittleEndian.Uint64(acks[64*i+8:])
		var numbers []uint64
		if g := tr.Goroutine(id); g != nil {
			for c := range g.Calls() {
				if c.Function().Name == "main.request" && c.State.Complete() {
					numbers = append(numbers, c.Args()[0])
				}
			}
		}
		if tr.Lacks.Overwritten == 0 {
			numbers = slices.Insert(numbers, 0, 0)
		}
		// A goroutine that waited through the whole window has no calls in it.
		if n := len(numbers); n > 0 && (numbers[n-1]-numbers[0] != uint64(n-1) || numbers[n-1] < last || numbers[n-1] > last+1) {
			t.Errorf("goroutine %d acknowledged %d; the trace has %d calls from %d to %d", id, last, n, numbers[0], numbers[n-1])
		}
		total += len(numbers)
	}
	return total
}

func TestRingsReadWithoutTheBinary(t *testing.T) {
	s := newSubject(t, plain)
	s.binary = copyOf(t, s.binary, t.TempDir())
	v := s.serve(s.on())
	v.do("work 42", "hang 100000")
	os.Remove(s.binary)
	row := func(want string) {
		t.Helper()
		if out := s.contrail("account", s.dir, "-f", "csv", "--match", "main.work"); !strings.Contains(out, want) || !strings.Contains(out, "main.work") {
			t.Errorf("want %s in\n%s", want, out)
		}
	}
	eventually(t, "the call hangs", func() bool {
		return strings.Contains(s.contrail("account", s.dir, "-f", "csv", "--match", "main.work"), ",43,")
	})
	if tr, _ := open(t, strings.TrimSpace(s.contrail("snapshot", s.dir))); tr.Info.Cause != records.CauseLive || count(tr, trace.Running)["main.handle"] != 1 {
		t.Errorf("%+v with the open calls %v", tr.Info, count(tr, trace.Running))
	}
	v.do("work 7")
	v.kill()
	if row(",50,"); len(glob(s.ringDir, "*")) != 1 {
		t.Error("reading a ring freed it")
	}
	s.contrail("snapshot", s.dir)
	row(",50,")
	judge(t, s.logs()[1])
}

func TestSuccessorWithTheSamePID(t *testing.T) {
	needRoot(t)
	s := newSubject(t, plain)
	contained := func(args ...any) *exec.Cmd {
		cmd := s.command(s.on(), args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
		return cmd
	}
	finish(t, contained("panic"))
	finish(t, contained("fault"))
	runsOn(t, finish(t, contained("return")), "subject.1.0002.xray")
	var causes []string
	for _, path := range s.logs() {
		tr, _ := open(t, path)
		causes = append(causes, fmt.Sprint(tr.Info.PID, tr.Info.Cause))
	}
	if !slices.Equal(causes, []string{"1crash", "1crash", "1exit"}) {
		t.Errorf("%q in %q", causes, s.logs())
	}
}

func TestOrphansDoNotPileUp(t *testing.T) {
	s := newSubject(t, plain)
	var dirs []string
	for i := range 8 {
		s.dir = filepath.Join(t.TempDir(), "traces")
		s.run(s.on("buffer_max=4"), "sigkill")
		if i%2 == 0 {
			os.RemoveAll(s.dir)
		} else {
			dirs = append(dirs, s.dir)
		}
	}
	if rings := glob(s.ringDir, "*"); len(rings) > 3 {
		t.Errorf("%d rings are left", len(rings))
	}
	for _, dir := range dirs { // and none that has a folder is lost
		s.contrail("snapshot", dir)
		if tr, _ := open(t, dir); count(tr)["main.work"] != 1 {
			t.Errorf("%s: %v", dir, count(tr))
		}
	}
}

func TestCrashLoopObeysMaxDiskAndSparesOthers(t *testing.T) {
	s := newSubject(t, plain)
	neighbour := *s
	neighbour.binary = filepath.Join(t.TempDir(), "subject.1")
	if err := os.Rename(copyOf(t, s.binary, t.TempDir()), neighbour.binary); err != nil {
		t.Fatal(err)
	}
	neighbour.ok(s.on(), "loop", 100_000)
	living := neighbour.serve(s.on())
	spared := append(glob(s.dir, "*"), filepath.Join(s.dir, "subject.notes.xray"))
	if err := os.WriteFile(spared[len(spared)-1], make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 8 {
		v := s.serve(s.on("max_disk=1MiB"))
		v.do("work 200000")
		v.kill()
	}
	var size int64
	for _, path := range glob(s.dir, "*") {
		if info, err := os.Stat(path); err == nil && !slices.Contains(spared, path) {
			size += info.Size()
		}
	}
	if size > 1<<20 || size < 256<<10 {
		t.Errorf("its traces take %d bytes", size)
	}
	for _, path := range spared {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
	if living.do("work 1"); living.quit() != "" {
		t.Error(&living.stderr)
	}
}

func TestRingOutlivesItsFolder(t *testing.T) {
	s := newSubject(t, plain)
	s.run(s.on(), "sigkill")
	os.RemoveAll(s.dir)
	runsOn(t, s.run(s.on(), "return"), "an earlier run died")

	s.run("dir="+s.dir, "sigkill") // with the default ring_dir
	for _, path := range glob(s.dir, "*") {
		os.Remove(path)
	}
	s.contrail("snapshot", s.dir)
	if tr, _ := open(t, s.log()); tr.Info.Cause != records.CauseCrash {
		t.Errorf("%+v", tr.Info)
	}
}
