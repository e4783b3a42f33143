//go:build linux

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// runsOn checks that the subject ran as if untraced, but for one line with the words.
func runsOn(t *testing.T, o outcome, words ...string) {
	t.Helper()
	if o.stdout != "done\n" || o.status != "exit status 0" {
		t.Errorf("the host did not run on: %v", o)
	}
	wantLine(t, o.stderr, words...)
}

// needRoot skips a test that mounts or changes user, which CI can do.
func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

// smallDisk mounts a tmpfs of some KiB, and returns where.
func smallDisk(t *testing.T, kib int) string {
	t.Helper()
	needRoot(t)
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dk,mode=700", kib)); err != nil {
		t.Skipf("cannot mount: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return dir
}

func TestOffLeavesNoFootprint(t *testing.T) {
	s := newSubject(t, plain)
	executable := func(out string) (n int) {
		return strings.Count(out, " r-xp ") + strings.Count(out, "contrail.")
	}
	off, on := s.ok("", "footprint"), s.ok(s.on(), "footprint")
	for _, settings := range []string{"off", "0", "FALSE", " ", "off,dir=" + s.dir} {
		if out := s.ok(settings, "footprint"); !strings.HasPrefix(out, "1 goroutines") || executable(out) != executable(off) {
			t.Errorf("CONTRAIL=%q:\n%s", settings, out)
		}
	}
	if executable(off) > 2 || executable(on) <= executable(off) { // the program and the vDSO
		t.Errorf("off:\n%s\non:\n%s", off, on)
	}
	if !strings.HasPrefix(on, "1 goroutines") || strings.Contains(on, " rwx") {
		t.Errorf("with no budget it must keep no goroutine, and never a writable page of code:\n%s", on)
	}
}

func TestOneLineAndTheHostRunsOn(t *testing.T) {
	s := newSubject(t, plain)
	shared := t.TempDir()
	if err := os.Chmod(shared, 0o777); err != nil {
		t.Fatal(err)
	}
	for settings, words := range map[string][]string{
		"mode=fast":                     {"mode=fast", "ring or stream", "untraced"},
		"colour=red":                    {"colour=red", "unknown key", "buffer_size"},
		"dir=/proc/none":                {"dir=/proc/none", "untraced"},
		"dir=" + s.binary:               {"not a directory"},
		"dir=" + shared:                 {"tamper", "chmod"},
		s.on("ring_dir=/proc/none"):     {"/proc/none", "private memory"},
		s.on("exclude=main.nothing"):    {"exclude=main.nothing", "matches no function"},
		s.on("include=main.tRegisters"): {"nothing was recorded", "inlined"},
		s.on("trigger=main.work:1s", "exclude=main.work"): {"trigger=main.work", "excluded"},
		s.on("listen=:0"): {"agent/web"},
	} {
		runsOn(t, s.run(settings, "return"), words...)
	}
}

func TestDefaultFolderIsPrivate(t *testing.T) {
	s, temp := newSubject(t, plain), t.TempDir()
	cmd := s.command("on", "return")
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	dir := filepath.Join(temp, fmt.Sprint("contrail-", os.Geteuid()))
	runsOn(t, finish(t, cmd), dir)
	paths := append(glob(dir, "*"), dir)
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 || len(paths) != 3 {
			t.Errorf("%s of %q: %v, %v", path, paths, info.Mode(), err)
		}
	}
}

func TestRefusedMapping(t *testing.T) {
	s := newSubject(t, plain)
	// The kernel's switch behind systemd's MemoryDenyWriteExecute, which children inherit.
	cmd := exec.Command(os.Args[0], "-test.run=^TestExecWithoutNewCode$")
	cmd.Env = append(os.Environ(), "SUBJECT="+s.binary, "CHILD_CONTRAIL="+s.on())
	o := finish(t, cmd)
	if strings.Contains(o.stdout, "no such switch") {
		t.Skip("needs Linux 6.3")
	}
	runsOn(t, o, "security policy", "untraced")
	if left := append(glob(s.ringDir, "*"), glob(s.dir, "*")...); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

// TestExecWithoutNewCode is the child process of TestRefusedMapping.
func TestExecWithoutNewCode(t *testing.T) {
	subject := os.Getenv("SUBJECT")
	if subject == "" {
		t.Skip("runs only as a child")
	}
	os.RemoveAll(binaries)
	if err := unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0); err != nil {
		t.Fatal("no such switch")
	}
	t.Fatal(syscall.Exec(subject, []string{subject, "return"}, append(os.Environ(), "CONTRAIL="+os.Getenv("CHILD_CONTRAIL"))))
}

func TestFullDisk(t *testing.T) {
	for _, settings := range []string{"mode=ring", "mode=stream,buffer_max=32"} {
		s := newSubject(t, plain)
		s.dir = smallDisk(t, 64)
		o := s.run(s.on(settings), "loop", 3_000_000)
		if wantLine(t, o.stderr, "no space left", s.dir); o.status != "exit status 0" {
			t.Errorf("%s: %v", settings, o)
		}
		if left := glob(s.dir, ".*"); len(left) > 0 {
			t.Errorf("%s left %q", settings, left)
		}
	}
}

func TestRingFitsASmallSharedMemory(t *testing.T) {
	s := newSubject(t, plain)
	s.ringDir = smallDisk(t, 8<<10)
	v := s.serve(s.on())
	if st := v.status(); st.Buffers*st.BufferSize > 4<<20 || len(glob(s.ringDir, "*")) != 1 {
		t.Errorf("%+v", st)
	}
	if v.do("work 1000000"); v.quit() != "" {
		t.Error(&v.stderr)
	}
	runsOn(t, s.run(s.on("buffer_max=1000"), "return"), "free", "private memory")
}

func TestOtherUsers(t *testing.T) {
	needRoot(t)
	const nobody = 65534
	s := newSubject(t, plain)
	theirs := t.TempDir()
	if err := os.Chown(theirs, nobody, nobody); err != nil {
		t.Fatal(err)
	}
	runsOn(t, s.run("dir="+theirs, "return"), "belongs to user 65534")

	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(t.TempDir(), link); err != nil || os.Lchown(link, nobody, nobody) != nil {
		t.Fatal(err)
	}
	runsOn(t, s.run("dir="+link, "return"), "link")

	s.binary = copyOf(t, s.binary, binaries)
	if err := os.Chown(s.binary, nobody, nobody); err != nil || os.Chmod(s.binary, 0o755|os.ModeSetuid) != nil {
		t.Fatal(err)
	}
	runsOn(t, s.run(s.on(), "return"), "set-uid")
	if _, err := os.Stat(s.dir); err == nil {
		t.Error("a set-uid program made its folder")
	}
}

func copyOf(t *testing.T, path, dir string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	path = filepath.Join(dir, filepath.Base(path))
	if err != nil || os.WriteFile(path, data, 0o755) != nil {
		t.Fatalf("cannot copy: %v", err)
	}
	return path
}

func TestBinaryReplacedWhileRunning(t *testing.T) {
	s := newSubject(t, plain)
	s.binary = copyOf(t, s.binary, t.TempDir())
	v := s.serve("")
	if err := os.Remove(s.binary); err != nil || os.WriteFile(s.binary, []byte("another program"), 0o755) != nil {
		t.Fatal(err)
	}
	v.do("start "+s.on(), "work 2", "unpatch", "work 3", "patch", "work 4")
	v.quit()
	if tr, _ := open(t, s.dir); count(tr)["main.work"] != 6 || tr.Info.Program != "subject" {
		t.Errorf("%v of %q", count(tr), tr.Info.Program)
	}
}

func TestBrokenStderrDoesNotKillTheHost(t *testing.T) {
	s := newSubject(t, plain)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	defer w.Close()
	cmd := s.command("mode=fast", "return")
	cmd.Stderr = w
	if out, err := cmd.Output(); err != nil || string(out) != "done\n" {
		t.Errorf("%q, %v", out, err)
	}
}

func TestStragglersChangeNothingAtExit(t *testing.T) {
	s := newSubject(t, plain)
	if out := s.ok(s.on(), "straggler"); out != "" {
		t.Error(out)
	}
	if tr, _ := open(t, s.log()); count(tr)["main.main"] != 1 {
		t.Errorf("%v", count(tr))
	}
}

func TestOtherArchitecture(t *testing.T) {
	if !*allModes || runtime.GOARCH != "amd64" {
		t.Skip("needs -modes, on amd64")
	}
	s := newSubject(t, mode{name: "riscv64", env: []string{"GOARCH=riscv64"}, emulator: "qemu-riscv64", needs: "qemu-riscv64"})
	runsOn(t, s.run(s.on(), "return"), "patching needs Linux on amd64 or arm64")
}

// With this flag the compiler puts a call before every stack check of package main.
func TestUnknownCodeShape(t *testing.T) {
	s := newSubject(t, mode{name: "maymorestack", flags: []string{"-gcflags=-d=maymorestack=runtime.mayMoreStackPreempt"}})
	runsOn(t, s.run(s.on("include=main.*"), "return"), "unknown shape", "not traced")
}
