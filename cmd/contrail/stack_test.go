package main

import (
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

func serviceTrace(t *testing.T, goroutines, calls int) string {
	t.Helper()
	var log bytes.Buffer
	if err := tracetest.WriteService(&log, goroutines, calls); err != nil {
		t.Fatal(err)
	}
	return tracetest.File(t, "service.xray", log.Bytes())
}

// A short ranking drops stacks on the way, and on each core apart.
func TestTopStacksAreTheFirstOfAll(t *testing.T) {
	path := serviceTrace(t, 3000, 8)
	rankings := func(top string) []string { return strings.Split(contrail(t, "stack", "-p", top, path), "\nTop ")[1:] }
	all := rankings("0")
	for _, top := range []string{"1", "7", "500"} {
		for i, ranking := range rankings(top) {
			title, stacks, _ := strings.Cut(ranking, "\n")
			if _, want, _ := strings.Cut(all[i], "\n"); !strings.HasPrefix(title, top+" stack") || !strings.HasPrefix(want, stacks) {
				t.Errorf("-p %s: the top %s\n%.2000s\nwant the start of\n%.2000s", top, title, stacks, want)
			}
		}
	}
}

type byteCount struct{ n uint64 }

func (c *byteCount) Write(b []byte) (int, error) {
	c.n += uint64(len(b))
	return len(b), nil
}

// The text of all stacks is some 70 times the size of the trace.
func TestAllStacksAreNotHeldAsText(t *testing.T) {
	path := serviceTrace(t, 500, 60)
	var out byteCount
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	status := run([]string{"stack", "-p", "0", path}, nil, &out, io.Discard)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; status != 0 || allocated > 2*out.n {
		t.Errorf("status %d; %d bytes allocated for %d of text", status, allocated, out.n)
	}
}

func TestStacksOfSeveralTracesSayWhoseTheyAre(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"one", "two"} {
		o := tracetest.NewOwn(records.Info{Program: name, Start: 1, End: 99}, "in_"+name)
		o.Goroutine(7).Enter(1, 10).Exit(1, 20)
		tracetest.FileIn(t, ".", name+".xray", o.Bytes(t))
	}
	for flag, want := range map[string][]string{
		"--top=2":             {"goroutine 7 of one.xray", "in_one", "goroutine 7 of two.xray", "in_two"},
		"--per-thread-stacks": {"one (pid", "in_one", "two (pid", "in_two"},
	} {
		text := contrail(t, "stack", flag, "one.xray", "two.xray")
		rest := text
		for _, part := range want {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Fatalf("%s: want %q in this order in\n%s", flag, want, text)
			}
		}
	}
}
