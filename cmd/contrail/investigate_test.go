package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

// ordersTrace has twenty orders. Each makes so many queries of a millisecond, and
// the thirteenth, which set off the snapshot, also waits for a lock.
func ordersTrace(t testing.TB, queries uint64) []byte {
	const ms, slow = 1_000_000, 13
	o := tracetest.NewOwn(records.Info{
		Program: "shop", PID: 42, End: 2100 * ms, WallNanos: 1_800_000_000e9, Cause: records.CauseTrigger,
		Trigger: records.Trigger{Function: "main.(*Shop).checkout", Goroutine: slow, Start: slow * 100 * ms, Limit: 50 * ms},
	}, "net/http.(*conn).serve", "main.(*Shop).checkout", "database/sql.(*DB).QueryContext", "sync.(*Mutex).lockSlow", "main.checkoutTotal")
	for order := uint64(1); order <= 20; order++ {
		at := order * 100 * ms
		o.Goroutine(uint32(order)).Enter(1, at-ms).Enter(2, at).Note(at, &records.Tag{Key: "order", Value: display.Count(order)})
		for range queries {
			o.Enter(3, at).Exit(3, at+ms)
			at += ms
		}
		if order == slow {
			o.Note(at, &records.Event{Name: "stock", Data: "row is locked"}).Enter(4, at).Exit(4, at+60*ms)
			at += 60 * ms
		}
		o.Enter(5, at).Exit(5, at+5000).Exit(2, at+ms+order*1000).Exit(1, at+2*ms)
	}
	return o.Bytes(t)
}

// withOrders writes some traces, and returns a function that runs a line in which @a is the path of trace a.
func withOrders(t *testing.T) func(line string) (output string, status int) {
	dir := t.TempDir()
	for name, data := range map[string][]byte{
		"a": ordersTrace(t, 2), "b": ordersTrace(t, 12), "shop": shopTrace(t),
		"xray": tracetest.Log(t, tracetest.Foreign(3), new(records.Builder).Block(1, 1, 0).Enter(1, 0).Exit(1, 9)),
	} {
		tracetest.FileIn(t, dir, name, data)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	return func(line string) (string, int) {
		args := strings.Fields(line)
		for i := range args {
			args[i] = strings.Replace(args[i], "@", dir+string(filepath.Separator), 1)
		}
		stdout, stderr, status := tryContrail(nil, args...)
		escaped, _ := json.Marshal(dir + string(filepath.Separator))
		return strings.NewReplacer(dir+string(filepath.Separator), "", strings.Trim(string(escaped), `"`), "").Replace(stdout + stderr), status
	}
}

func TestGoldenInvestigations(t *testing.T) {
	try := withOrders(t)
	for name, line := range map[string]string{
		"slowest": "slowest -n 2 checkout @a", "slowest_json": "slowest -n 1 --json @a", "slowest_lacks": "slowest --min 0 checkout @shop",
		"diff": "diff @a @b", "diff_json": "diff -f json @a @b", "convert_f_folded": "convert -f folded @a", "export_dry_run": "export --dry-run -n 2 @a",
	} {
		output, _ := try(line)
		golden(t, name, output)
	}
	t.Setenv("COLUMNS", "72")
	for _, line := range []string{"slowest * @a", "slowest checkout @shop", "diff @a @b", "diff @shop @b"} {
		output, status := try(line)
		if status != 0 || slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool { return display.Width(line) > 72 }) {
			t.Errorf("%s is too wide:\n%s", line, output)
		}
	}
}

func TestWaysToNameACall(t *testing.T) {
	try := withOrders(t)
	want, _ := try("slowest -n 1 main.(*Shop).checkout @a")
	for _, line := range []string{"-n 1 checkout @a", "-n1 @a", "*Shop).c @a --top=1", "@a --tag order=13", "-t order=13 checkout @a", "-n 1 --match *.checkout @a"} {
		if got, status := try("slowest " + line); got != want || status != 0 {
			t.Errorf("%s gives\n%s\nwant\n%s", line, got, want)
		}
	}
}

func TestAGenericFunctionIsNamedAsInTheFilter(t *testing.T) {
	const ms = 1_000_000
	// A looser pattern would fit the second, which is slower.
	o := tracetest.NewOwn(records.Info{End: 200 * ms, WallNanos: 1e18}, "main.Map[...]", "main.MapKeys", "main.(*List[...]).Push")
	o.Goroutine(1).Enter(1, 0).Exit(1, 20*ms).Enter(2, 20*ms).Exit(2, 100*ms).Enter(3, 100*ms).Exit(3, 120*ms)
	path := tracetest.File(t, "generic.xray", o.Bytes(t))
	for pattern, want := range map[string]string{
		"main.Map": "main.Map[...]", "main.Map[...]": "main.Map[...]", "*.Map": "main.Map[...]", "main.(*List).Push": "main.(*List[...]).Push",
	} {
		for _, command := range [][]string{{"account", "--match"}, {"slowest"}, {"export", "--dry-run", "--match"}} {
			if got := contrail(t, append(command, pattern, path)...); !strings.Contains(got, want) || strings.Contains(got, "MapKeys") {
				t.Errorf("%s %s: want %s alone in\n%s", command[0], pattern, want, got)
			}
		}
	}
}

func TestInvestigationsThatFindNothing(t *testing.T) {
	try := withOrders(t)
	for line, want := range map[string]string{
		"slowest":                       "TRACE is missing",
		"slowest checkout":              "usage: contrail slowest [PATTERN] TRACE",
		"slowest @a checkout":           "usage: contrail slowest [PATTERN] TRACE",
		"slowest @shop":                 "no trigger set off this trace, so give a PATTERN before it, or a --tag; try 'main.checkout' (up to 26.0ms)",
		"slowest chekout @a":            "found no call of chekout; try 'main.(*Shop).checkout' (up to 63.0ms)",
		"slowest --tag order=99 @a":     "no call is tagged order=99 in shop",
		"slowest -t order=99 serve @a":  "no call of serve is tagged order=99",
		"slowest -t =1 @a":              "want KEY=VALUE",
		"slowest -n 0 @a":               "want 1 to 1000",
		"diff @a":                       "B is missing",
		"diff --json --match out @a @b": "found no call of out in either trace",
		"diff - -":                      "only one",
		"diff @a @b -o @b":              "would overwrite an input",
		"export @a":                     "no endpoint, so nothing is sent",
		"export --dry-run @xray":        "no wall clock",
		"export --dry-run -n 0 @a":      "--limit 0",
	} {
		if output, status := try(line); status != 1 || !strings.Contains(output, want) {
			t.Errorf("%s: status %d, %q; want %q", line, status, output, want)
		}
	}
	if output, status := try("export --dry-run --match checkout @a"); status != 0 || !strings.Contains(output, "fits none here") {
		t.Errorf("part of a name: status %d, %q", status, output)
	}
	t.Setenv("OTEL_SDK_DISABLED", "TRUE")
	if output, status := try("export @a"); status != 0 || !strings.Contains(output, "OTEL_SDK_DISABLED=TRUE, so nothing is sent") {
		t.Errorf("turned off: status %d, %q", status, output)
	}
}

// everyInvestigation is each of these commands on the trace in a file.
func everyInvestigation(path string) [][]string {
	return [][]string{
		{"slowest", "--min=0", "*", path}, {"slowest", "--json", "*", path}, {"slowest", "-t", "*", path}, {"slowest", "-d", "--from=1ns", "*1", path},
		{"diff", path, path}, {"diff", "--json", path, path}, {"convert", "-f", "folded", path}, {"export", "--dry-run", "--min=0", path},
	}
}

func TestInvestigationsKeepNamesAsText(t *testing.T) {
	path := tracetest.File(t, "hostile.xray", hostileTrace(t))
	for _, args := range append(everyInvestigation(path), []string{"diff", path, tracetest.File(t, "a", ordersTrace(t, 1))}) {
		if stdout, stderr, _ := tryContrail(nil, args...); strings.ContainsAny(stdout+stderr, "\x1b\x00\u202e") {
			t.Errorf("%s lets control characters through: %q", args, stdout+stderr)
		}
	}
	if folded := contrail(t, "convert", "-f", "folded", path); strings.Count(folded, "\n") != 1 || strings.Contains(folded, ";") {
		t.Errorf("one call folds to %q", folded)
	}
}

// FuzzInvestigations checks that no file makes these commands panic or write broken JSON.
func FuzzInvestigations(f *testing.F) {
	b, _ := tracetest.Random(3)
	for _, seed := range [][]byte{shopTrace(f), hostileTrace(f), ordersTrace(f, 1), tracetest.Log(f, tracetest.Foreign(3), b)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log []byte) {
		path := tracetest.File(t, "fuzz.xray", log)
		for _, args := range append(everyInvestigation(path), []string{"convert", "-f", "pprof", path}) {
			if stdout, _, status := tryContrail(nil, args...); status == 0 && args[1] == "--json" && !json.Valid([]byte(stdout)) {
				t.Errorf("%s writes %s", args, stdout)
			}
		}
	})
}

func TestPprofReadsTheProfile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wall.pprof")
	contrail(t, "convert", "-o", path, tracetest.File(t, "a", ordersTrace(t, 2)))
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if p, err := profile.ParseData(data); err != nil || p.TimeNanos != 1_800_000_000e9 || p.DurationNanos != 2100e6 {
		t.Fatalf("got %v, %v", p, err)
	}
	for want, flags := range map[string][]string{
		"60ms 37.50% 37.50% 60ms 37.50% sync.(*Mutex).lockSlow shop/main.go:40": {"-lines", "-unit=ms"},
		"120.21ms 75.13% main.(*Shop).checkout":                                 {"-unit=ms"},
		"40 39.60% 39.60% 40 39.60% database/sql.(*DB).QueryContext":            {"-sample_index=calls"},
	} {
		out, err := exec.Command(testenv.Tool(t, "go"), slices.Concat([]string{"tool", "pprof", "-top"}, flags, []string{path})...).CombinedOutput()
		if err != nil || !strings.Contains(strings.Join(strings.Fields(string(out)), " "), want) {
			t.Errorf("pprof %s: %v; want %q in\n%s", flags, err, want, out)
		}
	}
}

func TestPprofOfADeepRecursionStaysSmall(t *testing.T) {
	const depth = 20_000
	b := new(records.Builder).Block(1, 1, 0)
	for i := range uint64(depth) {
		b.Enter(1, i)
	}
	for i := range uint64(depth) {
		b.Exit(1, depth+i)
	}
	p, err := profile.ParseData([]byte(contrail(t, "convert", "-f", "pprof", tracetest.File(t, "deep", tracetest.Log(t, tracetest.Foreign(3), b)))))
	if err != nil {
		t.Fatal(err)
	}
	var calls, wall int64
	for _, s := range p.Sample {
		calls, wall = calls+s.Value[0], wall+s.Value[1]
	}
	if len(p.Sample) != 1000 || calls != depth || wall != 2*depth-1 {
		t.Errorf("%d samples hold %d calls and %d ns", len(p.Sample), calls, wall)
	}
}

func TestFlameGraphReadsFoldedStacks(t *testing.T) {
	// Debian's libdevel-nytprof-perl has Brendan Gregg's script.
	cmd := exec.Command(testenv.Tool(t, "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"))
	cmd.Stdin = strings.NewReader(contrail(t, "convert", "-f", "folded", tracetest.File(t, "a", ordersTrace(t, 2))))
	svg, err := cmd.CombinedOutput()
	for _, want := range []string{"<title>all (160,000,000 samples", "<title>main.(*Shop).checkout (120,210,000 samples"} {
		if err != nil || !strings.Contains(string(svg), want) || strings.Contains(string(svg), "<title> (") {
			t.Errorf("%v; want %q, and no frame without a name, in\n%s", err, want, svg)
		}
	}
}

func TestTraceEventsForPerfetto(t *testing.T) {
	var file struct {
		TraceEvents []struct {
			Name, Ph, S string
			Pid, Tid    int // as strings, they would replace the tracks' names
			Ts          float64
			Args        json.RawMessage
		}
	}
	if err := json.Unmarshal([]byte(contrail(t, "convert", "-f", "trace_event", "--goroutine=13", tracetest.File(t, "a", ordersTrace(t, 0)))), &file); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range file.TraceEvents {
		if e.Pid != 42 || e.Tid != 13 || e.Ts > 2100e3 {
			t.Errorf("got %+v", e)
		}
		if e.Args != nil || e.S != "" {
			got = append(got, strings.TrimSpace(e.Ph+e.S+" "+e.Name+" "+strings.ReplaceAll(string(e.Args), " ", "")))
		}
	}
	want := []string{
		`M process_name {"name":"shop"}`, `M thread_name {"name":"goroutine13"}`, `it order {"data":"13"}`, `it stock {"data":"rowislocked"}`,
		`E main.(*Shop).checkout {"tags":{"order":"13"}}`, `ig trigger: main.(*Shop).checkout passed 50ms in goroutine 13`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
