package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
)

func llvm(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(testenv.Tool(t, "llvm-xray-22"), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%.1000s", cmd, err, &stderr)
	}
	return string(out)
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func sameLines(t *testing.T, what any, got, want []string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("%v: %d lines against %d; the first that differs is %q against %q", what, len(got), len(want), got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
}

// agree runs a command in both tools and compares the lines that digest makes of each output.
func agree(t *testing.T, digest func(string) []string, line string, paths ...string) {
	t.Helper()
	args := append(strings.Fields(line), paths...)
	sameLines(t, args, digest(contrail(t, args...)), digest(llvm(t, args...)))
}

// ignoring digests lines in any order, without the text that differs on purpose.
func ignoring(pattern string) func(string) []string {
	re := regexp.MustCompile(pattern)
	return func(text string) []string { return sortedLines(re.ReplaceAllString(text, "")) }
}

func inOrder(text string) []string { return slices.Collect(strings.Lines(text)) }

// flameValues reads flame lines by their path.
func flameValues(text string) map[string]int {
	values := make(map[string]int)
	for line := range strings.Lines(text) {
		path, value, _ := strings.Cut(strings.TrimSpace(line), "; ")
		if n, _ := strconv.Atoi(value); n != 0 {
			values[path] += n
		}
	}
	return values
}

// agreeOnFlames checks that self times add up to llvm-xray's inclusive ones.
func agreeOnFlames(t *testing.T, flags, path string) {
	t.Helper()
	args := append(strings.Fields("stack --all-stacks --stack-format=flame "+flags), path)
	self := flameValues(contrail(t, args...))
	for stack, want := range flameValues(llvm(t, args...)) {
		got := 0
		for other, value := range self {
			if strings.HasPrefix(other+";", stack+";") {
				got += value
			}
		}
		if got != want {
			t.Fatalf("%v: %s adds up to %d, want %d", args, stack, got, want)
		}
	}
}

func agreeOnTraceEvents(t *testing.T, path string) {
	t.Helper()
	read := func(text string) (lines []string, times []float64) {
		var file struct {
			TraceEvents []struct{ Name, Ph, Tid, Pid, Ts, Sf string }
			StackFrames map[string]struct{ Name, Parent string }
		}
		if err := json.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		events := file.TraceEvents
		slices.SortStableFunc(events, func(a, b struct{ Name, Ph, Tid, Pid, Ts, Sf string }) int { return strings.Compare(a.Tid, b.Tid) })
		for _, e := range events {
			if e.Ph != "B" && e.Ph != "E" {
				continue
			}
			line := fmt.Sprintln(e.Name, e.Ph, e.Tid, e.Pid, len(e.Ts))
			for id := e.Sf; id != ""; id = file.StackFrames[id].Parent {
				line += file.StackFrames[id].Name + " in "
			}
			ts, _ := strconv.ParseFloat(e.Ts, 64)
			lines, times = append(lines, line), append(times, ts)
		}
		return lines, times
	}
	got, gotTimes := read(contrail(t, "convert", "-f", "trace_event", path))
	want, wantTimes := read(llvm(t, "convert", "-f", "trace_event", path))
	sameLines(t, path, got, want)
	for i, want := range wantTimes {
		if math.Abs(gotTimes[i]-want) > 0.001+want*1e-15 { // llvm-xray rounds through a float64
			t.Fatalf("%s: event %d is at %f, want %f", path, i, gotTimes[i], want)
		}
	}
}

// agreeOnAll compares all that works on any sound log.
func agreeOnAll(t *testing.T, path string) {
	t.Helper()
	agree(t, ignoring(`func-id: \d+, function: '\d+', (cpu.*event.*\n)`), "convert -f yaml", path)
	agree(t, ignoring(` style=dashed|0\.000000e\+00`), "graph -e 90p -v med", path)
	agree(t, ignoring(` style=dashed`), "graph -e sum -v count", path)
	agreeOnTraceEvents(t, path)
	agreeOnFlames(t, "", path)
	agreeOnFlames(t, "--aggregate-threads", path)
	agree(t, ignoring(`.* 0\n`), "stack --all --stack-format=flame --aggregation-type=count", path)
}

func TestAgreesWithLLVMOnRandomLogs(t *testing.T) {
	for seed := range uint64(9) {
		b, _ := tracetest.Random(seed)
		log := tracetest.Log(t, tracetest.Foreign(uint16(1+seed%3)), b)
		path := tracetest.File(t, "random.xray", log)
		agreeOnAll(t, path)
		agree(t, inOrder, "account -f csv", path)
		agree(t, inOrder, "account -f csv -s sum -r dsc -p 3", path)
		agree(t, inOrder, "account -f csv --recursive-calls-only", path)
		agree(t, inOrder, "fdr-dump", path)
		agree(t, sortedLines, "fdr-dump --verify", path)

		// What convert writes reads back the same, and llvm-xray reads the raw form too.
		want := contrail(t, "account", "-f", "csv", path)
		raw, yaml := filepath.Join(t.TempDir(), "raw"), filepath.Join(t.TempDir(), "log.yaml")
		contrail(t, "convert", "-o", raw, path)
		contrail(t, "convert", "-o", yaml, path)
		theirs := tracetest.File(t, "theirs.yaml", []byte(llvm(t, "convert", "-f", "yaml", path)))
		for _, path := range []string{raw, yaml, theirs} {
			sameLines(t, path, inOrder(contrail(t, "account", "-f", "csv", path)), inOrder(want))
		}
		agree(t, inOrder, "convert -f yaml --sort=false", raw)
		agree(t, inOrder, "account -f csv", tracetest.File(t, "big.fdr", tracetest.BigEndian(t, log, false)))
		if seed%3 == 0 { // llvm-xray reloads only version 1
			agree(t, inOrder, "account -f csv", yaml)
			agree(t, inOrder, "account -f csv", tracetest.File(t, "big.xray", tracetest.BigEndian(t, []byte(contrail(t, "convert", path)), false)))
		}
	}
}

func TestAgreesWithLLVMOnTheCorpus(t *testing.T) {
	paths, _ := filepath.Glob(testenv.Corpus(t, "*/*.xray"))
	before, after := testenv.Corpus(t, "llvm/graph-diff-A.yaml"), testenv.Corpus(t, "llvm/graph-diff-B.yaml")
	if len(paths) < 10 {
		t.Fatalf("the corpus has only %q", paths)
	}
	for _, path := range append(paths, before, after) {
		agreeOnAll(t, path)
		if filepath.Base(path) != "threads.xray" { // which llvm-xray's account may refuse
			agree(t, inOrder, "account -f csv", path)
		}
	}
	// Vertices are numbered in another order, and colors are mixed in another space.
	agree(t, ignoring(`(?m)^F\d+( -> F\d+)?| (labelfont)?color="#\w+"`), "graph-diff -e sum -v max -c sum", before, after)
	agree(t, ignoring(`(?m)^F\d+( -> F\d+)?`), "graph-diff", before, after)
	agree(t, inOrder, "account -f csv -m", testenv.Corpus(t, "llvm/simple-instrmap.yaml"), before)
	if got := contrail(t, "account", "-m", testenv.Corpus(t, "clang/events.map.yaml"), testenv.Corpus(t, "clang/events.xray")); !strings.Contains(got, "with_arg(unsigned long)") {
		t.Errorf("a YAML map gives no names:\n%s", got)
	}
}

func TestAgreesWithLLVMOnDeducedCalls(t *testing.T) {
	b, _ := tracetest.Random(1)
	b.Enter(7, 1<<40).Enter(8, 1<<40+10).Enter(9, 1<<40+30).Exit(7, 1<<40+70)
	path := tracetest.File(t, "siblings.xray", tracetest.Log(t, tracetest.Foreign(3), b))
	agree(t, inOrder, "account -d -f csv", path)
	agree(t, sortedLines, "graph -d -e max", path)
}

func TestProgramBuiltByClang(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("maps are read from ELF programs")
	}
	program := tracetest.BuildWorkload(t)
	log := tracetest.RunWorkload(t, program, "3000")
	for _, line := range []string{"extract", "extract -s", "extract -s --no-demangle"} {
		agree(t, ignoring(`'`), line, program)
	}
	agree(t, inOrder, "account -f csv -m", program, log)
	agree(t, sortedLines, "graph -m", program, log)
	agree(t, inOrder, "convert -f yaml -y -m", program, log)

	names := filepath.Join(t.TempDir(), "map.yaml")
	contrail(t, "extract", "-s", "--no-demangle", "-o", names, program)
	if got := contrail(t, "account", "-m", names, "--match", "shop::*", log); !strings.Contains(got, "shop::Serve(long)") {
		t.Errorf("a map from extract gives no names:\n%s", got)
	}

	// A ring that has wrapped starts in mid-history, in the middle of the file.
	wrapped := tracetest.RunWorkload(t, program, "100000", "1", "4096", "50")
	if got := contrail(t, "account", "-m", program, wrapped); !strings.Contains(got, "without an entry") || strings.Contains(got, "without an exit") {
		t.Errorf("a wrapped ring gives:\n%s", got)
	}
}
