//go:build linux

package folder

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTrimDeletesOnlyTheProgramsOwn(t *testing.T) {
	dir := t.TempDir()
	doomed := []string{"app.7.0001.map", "app.7.0001.xray", ".app.7.0003.xray.tmp"}
	spared := []string{".app.7.0001.xray", "app.1.7.0001.xray", "app.7.0001.xray.tmp", "app.7.0002.xray", "app.notes.xray"}
	for _, name := range slices.Concat(doomed, spared) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("data"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f, err := Open(dir, "app")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := f.Trim(1); err != nil {
		t.Fatal(err)
	}
	entries, err := os.ReadDir(dir)
	var left []string
	for _, e := range entries {
		left = append(left, e.Name())
	}
	if err != nil || !slices.Equal(left, spared) {
		t.Errorf("left %q, %v", left, err)
	}
}
