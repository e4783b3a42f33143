package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// programs is the folder that Program fills.
var programs string

// Main is the TestMain of a package whose tests call Program.
func Main(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "contrail-programs-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	m.Run()
}

// Program builds a command of the main module, such as "cmd/contrail", once.
func Program(tb testing.TB, pkg string) string {
	tb.Helper()
	path := filepath.Join(programs, filepath.Base(pkg))
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if _, err := os.Stat(path); err == nil {
		return path
	}
	build := exec.Command("go", "build", "-o", path, "./"+pkg)
	build.Dir = Root(tb)
	if out, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("build %s: %v\n%s", pkg, err, out)
	}
	return path
}
