//go:build linux

package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/settings"
)

func TestVariable(t *testing.T) {
	cwd := filepath.Join(t.TempDir(), `a "b", c's`)
	touch(t, filepath.Join(cwd, "file"), 0)
	t.Chdir(cwd)
	t.Setenv("TMPDIR", t.TempDir())
	for text, want := range map[string]string{
		"":                                   "0 fresh  ",
		"on":                                 "0.02 fresh  ",
		`"dir=traces token=12345678"`:        "0.02 traces  12345678",
		"budget=5%, dir='t 2', ring_dir=shm": "0.05 t 2 shm ",
	} {
		r, err := NewRecording(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		t.Chdir("/") // as go test does
		s, err := settings.Parse(strings.TrimPrefix(r.Variable, "CONTRAIL="))
		if t.Chdir(cwd); err != nil || s.Dir != r.Dir {
			t.Fatalf("%s gives %s: %v", text, r.Variable, err)
		}
		if r.fresh {
			s.Dir = "fresh"
		}
		if got := strings.ReplaceAll(fmt.Sprint(s.Budget, " ", s.Dir, " ", s.RingDir, " ", s.Token), cwd+"/", ""); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func touch(t *testing.T, path string, size int64) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, nil, 0o600)
	}
	if err == nil {
		err = os.Truncate(path, size)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestOldRunsGo(t *testing.T) {
	const noProcess = 1<<22 + 1
	for size, want := range map[int64]int{1: keptRuns, keptBytes / 3: 3, 2 * keptBytes: 1} {
		parent := t.TempDir()
		spared := []string{"service.1.0001.xray", "run-mine/x", fmt.Sprintf("run-20200101-000000-%d/x", os.Getppid())}
		for _, name := range spared {
			touch(t, filepath.Join(parent, name), 0)
		}
		for i := range 15 {
			touch(t, filepath.Join(parent, fmt.Sprintf("run-20210101-0000%02d-%d/x", i, noProcess)), size)
		}
		if _, err := freshDir(parent); err != nil {
			t.Fatal(err)
		}
		left, _ := filepath.Glob(filepath.Join(parent, "run-2021*"))
		if len(left) != want || !strings.Contains(left[want-1], "-000014-") {
			t.Errorf("of runs of %d bytes, %q are left; want the newest %d", size, left, want)
		}
		for _, name := range spared {
			if _, err := os.Stat(filepath.Join(parent, name)); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestCollectsOnlyItsOwn(t *testing.T) {
	dir := t.TempDir()
	touch(t, filepath.Join(dir, "a.test.1.0001.xray"), 9)
	r, err := NewRecording("dir=" + dir)
	if err != nil {
		t.Fatal(err)
	}
	for name, size := range map[string]int64{"a.test.2.0001.xray": 1, "a.test.2.0001.map": 9, "a.test.3.0001.xray": 1, "a.test.3.0002.xray": 1, "b.4.0001.xray": 9} {
		touch(t, filepath.Join(dir, name), size)
	}
	processes, err := r.Collect([]string{"a.test"})
	got := strings.ReplaceAll(fmt.Sprint(processes, err), dir+"/", "")
	if want := "[{3 [a.test.3.0001.xray a.test.3.0002.xray] 2} {2 [a.test.2.0001.xray] 1}] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
