// Package testenv finds the outside tools and files that tests need.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Tool returns the path of a program. Without it the test is skipped, or fails in CI.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		if os.Getenv("CI") != "" {
			tb.Fatalf("CI must install %s: %v", name, err)
		}
		tb.Skipf("%s is not installed", name)
	}
	return path
}

// Corpus returns the path of a file among the logs that LLVM wrote, and skips
// the test unless CONTRAIL_CORPUS names their folder.
func Corpus(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("CONTRAIL_CORPUS")
	if dir == "" {
		tb.Skip("CONTRAIL_CORPUS is not set")
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

// Root returns the top folder of the checkout, from any module inside it.
func Root(tb testing.TB) string {
	tb.Helper()
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/contrail/contrail").Output()
	if err != nil {
		tb.Fatalf("find the checkout: %v", err)
	}
	return strings.TrimSpace(string(out))
}
