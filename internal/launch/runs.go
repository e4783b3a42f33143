package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Of the folders of earlier commands, the newest are kept while they are within both limits.
const (
	keptRuns  = 10
	keptBytes = 1 << 30
)

// A command's folder is named run-TIME-PID.
const (
	runPrefix = "run-"
	runTime   = "20060102-150405"
)

// freshDir makes a folder in parent, and removes old ones whose commands have ended.
func freshDir(parent string) (string, error) {
	if err := create(parent); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(parent)
	if err != nil {
		return "", err
	}
	runs, bytes := 0, int64(0)
	for _, e := range slices.Backward(entries) {
		stamp, ours := strings.CutPrefix(e.Name(), runPrefix)
		pid, err := strconv.Atoi(stamp[min(len(stamp), len(runTime)+1):])
		if !ours || !e.IsDir() || err != nil || pid <= 0 || pid != os.Getpid() && alive(pid) {
			continue
		}
		dir := filepath.Join(parent, e.Name())
		if runs, bytes = runs+1, bytes+sizeOf(dir); runs > keptRuns || runs > 1 && bytes > keptBytes {
			os.RemoveAll(dir)
		}
	}
	dir := filepath.Join(parent, fmt.Sprintf("%s%s-%d", runPrefix, time.Now().UTC().Format(runTime), os.Getpid()))
	return dir, create(dir)
}

func sizeOf(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}
