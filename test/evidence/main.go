//go:build linux

// Evidence shows that tracing everything changes nothing: it runs other people's
// tests with and without the agent, and soaks a real server. Run it through
// scripts/evidence, which first has it fetch and build, and then run with no network.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/contrail/contrail/internal/verify"
	"github.com/contrail/contrail/internal/workload"
)

var (
	work  = flag.String("work", "", "the `folder` for builds and traces")
	quick = flag.Bool("quick", false, "run the subset for CI")
	only  = flag.String("only", "", "run only these, separated by commas: std, modules, soak, or one suite's name")
)

func wanted(names ...string) bool {
	return *only == "" || slices.ContainsFunc(strings.Split(*only, ","), func(name string) bool { return slices.Contains(names, name) })
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	var err error
	switch flag.Arg(0) {
	case "fetch":
		if _, err = workload.Run("", "go", "build", "-o", contrail(), "./cmd/contrail"); err == nil {
			err = errors.Join(fetchModules(), buildSoak())
		}
	case "run":
		length := 10 * time.Minute
		if *quick {
			length = 20 * time.Second
		}
		err = errors.Join(compareSuites(), soak(length))
	default:
		err = errors.New("usage: evidence -work DIR [-quick] [-only NAMES] fetch|run")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func contrail() string { return filepath.Join(*work, "contrail") }

// verifyAll verifies and deletes the traces in dir, and returns how many traces
// and function records there were.
func verifyAll(dir string) (traces int, records uint64, err error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.xray")) // the pattern is well formed
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			continue // max_disk took it
		} else if err != nil {
			return traces, records, err
		}
		tally, err := verify.Log(data)
		if err != nil {
			return traces, records, fmt.Errorf("%s: %w", path, err)
		}
		traces, records = traces+1, records+tally.Written
		os.Remove(path)
		os.Remove(strings.TrimSuffix(path, ".xray") + ".map")
	}
	return traces, records, nil
}
