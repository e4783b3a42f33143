//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/contrail/contrail/internal/workload"
)

func soakDir() string { return filepath.Join(*work, "soak") }

// buildSoak builds Caddy with the troublemakers of testdata/soak.
func buildSoak() error {
	if !wanted("soak") {
		return nil
	}
	root, err := os.Getwd()
	if err := errors.Join(err, os.RemoveAll(soakDir()), workload.Module(soakDir(), workload.Caddy), os.CopyFS(soakDir(), os.DirFS("test/evidence/testdata/soak"))); err != nil {
		return err
	}
	const module = "github.com/contrail/contrail"
	if _, err := workload.Run(soakDir(), "go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+root); err != nil {
		return err
	}
	_, err = workload.Run(soakDir(), "go", "build", "-mod=mod", "-o", "caddy", ".")
	return err
}

// footprint returns a process's resident MiB and its number of mappings.
func footprint(pid int) (mib float64, mappings int, err error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	maps, mapsErr := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err := errors.Join(err, mapsErr); err != nil {
		return 0, 0, err
	}
	pages, err := strconv.ParseFloat(strings.Fields(string(statm))[1], 64)
	return pages * float64(os.Getpagesize()) / (1 << 20), bytes.Count(maps, []byte("\n")), err
}

// soak loads that server with everything patched. It must answer every request,
// write only valid traces, not grow, and exit cleanly.
func soak(length time.Duration) error {
	if !wanted("soak") {
		return nil
	}
	address, err := workload.FreeAddress()
	if err != nil {
		return err
	}
	cmd, err := workload.CaddyCommand(filepath.Join(soakDir(), "caddy"), soakDir(), address)
	if err != nil {
		return err
	}
	dir := filepath.Join(soakDir(), "traces")
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "CONTRAIL=budget=off,dir="+dir), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	var requests, traces int
	var sizes []float64
	var mappings []int
	err = workload.Await(address)
	for start := time.Now(); err == nil && (time.Since(start) < length || len(sizes) < 8); {
		load, loadErr := workload.Wrk(address, "/page.html", 2)
		n, _, verifyErr := verifyAll(dir)
		size, maps, sizeErr := footprint(cmd.Process.Pid)
		requests, traces, sizes, mappings = requests+load.Requests, traces+n, append(sizes, size), append(mappings, maps)
		err = errors.Join(loadErr, verifyErr, sizeErr)
	}
	err = errors.Join(err, cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())
	if strings.Contains(stderr.String(), "contrail:") {
		err = errors.Join(err, errors.New("the agent complained"))
	}
	if err != nil {
		return fmt.Errorf("soak: %w\n%s", err, &stderr)
	}
	n, _, err := verifyAll(dir)
	// A snapshot in progress adds memory for a moment, so compare the lows of the second and the last quarter.
	quarter := len(sizes) / 4
	early, late := slices.Min(sizes[quarter:2*quarter]), slices.Min(sizes[3*quarter:])
	earlyMaps, lateMaps := slices.Min(mappings[quarter:2*quarter]), slices.Min(mappings[3*quarter:])
	lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
	fmt.Printf("soak: %v, %d requests, %d traces verified; %s\n      resident %.0f MiB, then %.0f; %d mappings, then %d\n",
		length, requests, traces+n, lines[len(lines)-1], early, late, earlyMaps, lateMaps)
	// The quick soak is over before the server has warmed up.
	if quarter > 10 && (late > early*1.05 || lateMaps > earlyMaps+earlyMaps/20) || traces == 0 {
		err = errors.Join(err, errors.New("soak: the server grew, or wrote no snapshot"))
	}
	return err
}
