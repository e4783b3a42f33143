package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Unsetenv("COLUMNS")
	os.Exit(m.Run())
}

// tryContrail runs the program in this process.
func tryContrail(stdin []byte, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = run(args, bytes.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), status
}

// contrail runs the program, which must succeed, and returns its standard output.
func contrail(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, status := tryContrail(nil, args...)
	if status != 0 {
		t.Fatalf("contrail %q: status %d\n%s", args, status, stderr)
	}
	return stdout
}

// golden compares text with the file testdata/NAME.golden.
func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		tracetest.FileIn(t, "testdata", name+".golden", []byte(got))
	}
	if want, err := os.ReadFile(path); err != nil || got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("%s differs (%v); -update rewrites it. Got:\n%s", path, err, got)
	}
}

// shopTrace has two requests, the second of which is still running, and one of each kind of lack.
func shopTrace(t testing.TB) []byte {
	const ms = 1_000_000
	o := tracetest.NewOwn(records.Info{
		Program: "shop", PID: 42, Start: 1 * ms, End: 101 * ms, WallTick: 1 * ms, WallNanos: 1_800_000_000e9, Threshold: 5 * time.Microsecond,
	}, "net/http.(*conn).serve", "main.checkout", "example.com/shop/internal/storage/v2.(*Inventory).ReserveItems", "main.render")
	o.Note(1*ms, &records.Muted{List: []records.MutedSpan{{ID: 4, From: 50 * ms, To: 101 * ms, Budget: true}}})
	o.Tally = records.Tally{Overwritten: 12000, Dropped: 6, Erased: 80, Gaps: []records.Span{{From: 60 * ms, To: 61 * ms}}}
	o.Goroutine(7).Note(2*ms, &records.ExitOnly{ID: 2}).Enter(1, 3*ms).Enter(2, 4*ms, 404).Note(4*ms, &records.Tag{Key: "request", Value: "r-81"})
	o.Enter(3, 5*ms).Exit(3, 25*ms).Enter(3, 26*ms).Exit(3, 28*ms).Enter(4, 29*ms).Exit(4, 29*ms+7000).Exit(2, 30*ms).Exit(1, 32*ms)
	o.Goroutine(8).Enter(1, 70*ms).Enter(2, 71*ms).Enter(3, 72*ms).Note(73*ms, &records.Event{Name: "retry", Data: "2"}).TailExit(3, 80*ms)
	return o.Bytes(t)
}

func TestGoldenReports(t *testing.T) {
	for _, line := range []string{
		"account", "account -f csv", "account --from -40ms", "stack -p 2", "stack -p 1 --per-thread-stacks", "stack -p 1 --aggregate-threads --match *Reserve*",
		"stack --all", "graph -e sum -v count -c max -b self", "convert -f yaml", "convert -f trace_event", "fdr-dump",
	} {
		args := strings.Fields(line)
		stdout, stderr, _ := tryContrail(shopTrace(t), append(args, "-")...)
		name := strings.Join(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" -*", r) }), "_")
		golden(t, name, stdout+stderr)
	}
}

func TestTextFitsATerminal(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	path := tracetest.File(t, "shop.xray", shopTrace(t))
	golden(t, "account_80_columns", contrail(t, "account", path))
	for _, command := range []string{"account", "stack"} {
		for line := range strings.Lines(contrail(t, command, path)) {
			if display.Width(strings.TrimSuffix(line, "\n")) > 80 {
				t.Errorf("%s: too wide: %s", command, line)
			}
		}
	}
}

func TestSpellings(t *testing.T) {
	path := tracetest.File(t, "shop.xray", shopTrace(t))
	for _, same := range [][]string{
		{"account -f csv -s max -r dsc -p 2", "account -format=csv -sort=max -sortorder dsc -top=2 -k", "account --f=CSV --s max -r=desc -p2 --keep_going -deduce_sibling_calls"},
		{"stack --all", "stack -all-stacks -stack-format=flame", "stack --stack-format flame -keep-going"},
		{"convert -f yaml --sort=false", "convert -output-format=yaml -s=0 -symbolize -no-demangle -demangle"},
		{"account -f csv --from 65ms", "account -f csv --from -35ms", "account -f csv --from=08:00:00.065", "account -f csv --from 2027-01-15T09:00:00.065+01:00", "account -f csv --thread 8,9"},
		{"account -f csv --from 65ms", "account -f csv --from 65MS"},
		{"account -f csv", "account -f csv --from 2027-01-15T08:00 --to 2027-01-15T08:01"},
	} {
		want := contrail(t, append(strings.Fields(same[0]), path)...)
		for _, line := range same[1:] {
			if got := contrail(t, slices.Insert(strings.Fields(line), 1, path)...); got != want {
				t.Errorf("%s gives\n%s\nbut %s gives\n%s", line, got, same[0], want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, data := range map[string][]byte{
		"shop": shopTrace(t), "empty": nil, "picture": []byte("\x89PNG\r\n\x1a\n"), "future": tracetest.Foreign(6).Append(nil),
		"foreign": tracetest.Log(t, tracetest.Foreign(3), new(records.Builder).Block(1, 1, 1)),
	} {
		tracetest.FileIn(t, ".", name, data)
	}
	for line, want := range map[string]string{
		"account":                          "TRACE is missing",
		"graph-diff shop":                  "AFTER is missing",
		"account shop shop":                "one argument too many",
		"acount shop":                      "Did you mean this?",
		"account empty":                    "empty: the file is empty",
		"account picture":                  `picture: not an XRay log: it starts with "\x89PNG`,
		"account future":                   "FDR version 6 is newer than this release reads",
		"account .":                        "holds no trace",
		"account -s slow shop":             "want funcid, count,",
		"account --from 5 shop":            "want a time with a unit",
		"account --from 2s shop":           "after the trace",
		"account --from 9ms --to 2ms shop": "before --from",
		"account --to 12:00 foreign":       "no wall clock",
		"account --goroutine main shop":    "want ids such as",
		"account -m empty shop":            "the map is empty",
		"account -m picture shop":          "neither an ELF binary nor a YAML map",
		"convert -o shop shop":             "would overwrite an input",
		"convert -o no/such/folder shop":   "no/such/folder",
	} {
		if stdout, stderr, status := tryContrail(nil, strings.Fields(line)...); status != 1 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, output %q, message %q; want one with %q", line, status, stdout, stderr, want)
		}
	}
}

// everyReport is each way to read the trace on standard input.
var everyReport = []string{
	"account", "account -f csv --recursive-calls-only -d", "account --match *a* --from 1ns", "stack", "stack --per-thread-stacks", "stack --all",
	"stack --all --aggregate-threads", "graph -e 99p -v self -c min -b count", "convert", "convert -f yaml -s=false",
	"convert -f trace_event", "convert -f trace_event --match *1 --to -1ns", "fdr-dump",
}

func TestCutFileWarnsAndSucceeds(t *testing.T) {
	log := shopTrace(t)
	log = log[:bytes.Index(log, []byte("retry"))]
	for _, line := range slices.Delete(slices.Clone(everyReport), 1, 2) {
		stdout, stderr, status := tryContrail(log, append(strings.Fields(line), "-")...)
		if status != 0 || stdout == "" || !strings.Contains(stderr, "warning: standard input: offset ") {
			t.Errorf("%s: status %d, message %q", line, status, stderr)
		}
	}
	if _, stderr, status := tryContrail(log, "fdr-dump", "--verify", "-"); status != 1 {
		t.Errorf("--verify: status %d, message %q", status, stderr)
	}
}

func TestConversionPairsNothingAcrossDamage(t *testing.T) {
	b := new(records.Builder).Block(1, 7, 100).Enter(1, 110).Exit(1, 120).Enter(1, 900).Block(1, 7, 905).Exit(1, 910)
	log := tracetest.Log(t, tracetest.Foreign(3), b)
	log[120] = 0xfe // the first exit
	path := tracetest.File(t, "damaged.xray", log)
	for _, format := range []string{"raw", "yaml"} {
		converted := tracetest.File(t, format, []byte(contrail(t, "convert", "-f", format, path)))
		if got := contrail(t, "account", converted); !strings.Contains(got, "\n0 complete calls") {
			t.Errorf("after a trip through %s:\n%s", format, got)
		}
	}
}

func TestConversionLeavesNoCallRunningWhoseExitIsLost(t *testing.T) {
	b := new(records.Builder).Block(1, 7, 100).Enter(1, 110).Exit(1, 120).Block(1, 7, 905).Enter(2, 910).Enter(3, 920).Exit(3, 930)
	log := tracetest.Log(t, tracetest.Foreign(3), b)
	log[120] = 0xfe // the first exit
	path := tracetest.File(t, "damaged.xray", log)
	if got := contrail(t, "convert", "-f", "yaml", path); !strings.Contains(got, "1 (exit lost)") {
		t.Errorf("no event stands for the call:\n%s", got)
	}
	for _, format := range []string{"raw", "yaml"} {
		converted := tracetest.File(t, format, []byte(contrail(t, "convert", "-f", format, path)))
		if got := contrail(t, "account", converted); !strings.Contains(got, " 1 still open") {
			t.Errorf("after a trip through %s:\n%s", format, got)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, os.ErrInvalid }

func TestWriteErrorFails(t *testing.T) {
	path := serviceTrace(t, 100, 500)
	for _, line := range everyReport {
		var stderr strings.Builder
		if status := run(append(strings.Fields(line), path), nil, fullDisk{}, &stderr); status != 1 {
			t.Errorf("%s: status %d, message %q", line, status, &stderr)
		}
	}
}

func TestLongThreadsSurviveConversion(t *testing.T) {
	path := serviceTrace(t, 2, 40_000)
	want := contrail(t, "convert", path)
	for _, format := range []string{"raw", "yaml"} {
		converted := tracetest.File(t, format, []byte(contrail(t, "convert", "-f", format, path)))
		if contrail(t, "convert", "--sort=false", converted) != want {
			t.Errorf("the records differ after a trip through %s", format)
		}
	}
}

func TestFolderSaysWhichTrace(t *testing.T) {
	dir := t.TempDir()
	tracetest.FileIn(t, dir, "old.xray", tracetest.NewOwn(records.Info{WallNanos: 1}).Bytes(t))
	path := tracetest.FileIn(t, dir, "new.xray", shopTrace(t))
	if _, stderr, _ := tryContrail(nil, "account", dir); !strings.Contains(stderr, path+", the newest of 2 traces") {
		t.Errorf("message is %q", stderr)
	}
}

const hostileName = "=f[struct { a int `j:\"a,b\"` }];|<&>\\\n\x1b[2J\u202e"

func hostileTrace(t testing.TB) []byte {
	o := tracetest.NewOwn(records.Info{Program: hostileName, Start: 1, End: 9}, hostileName)
	o.Goroutine(1).Enter(1, 2).Note(3, &records.Event{Name: hostileName, Data: "\xff\x00"}).Exit(1, 4)
	return o.Bytes(t)
}

func TestHostileNamesStayText(t *testing.T) {
	path := tracetest.File(t, "hostile.xray", hostileTrace(t))
	for _, line := range everyReport {
		stdout, stderr, _ := tryContrail(nil, append(strings.Fields(line), path)...)
		if line != "convert" && strings.ContainsAny(stdout+stderr, "\x1b\x00\u202e") {
			t.Errorf("%s lets control characters through: %q", line, stdout+stderr)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(contrail(t, "account", "-f", "csv", path))).ReadAll()
	if err != nil || len(rows) != 2 || rows[1][9] != "'"+display.Safe(hostileName) {
		t.Errorf("CSV is %q, %v", rows, err)
	}
	var events struct{ TraceEvents []struct{ Name string } }
	if err := json.Unmarshal([]byte(contrail(t, "convert", "-f", "trace_event", path)), &events); err != nil || events.TraceEvents[2].Name != hostileName {
		t.Errorf("JSON is %q, %v", events, err)
	}
	var log struct {
		Records []struct{ Function, Data string }
	}
	err = yaml.Unmarshal([]byte(contrail(t, "convert", "-f", "yaml", path)), &log)
	if err != nil || log.Records[0].Function != hostileName || log.Records[1].Data != hostileName+"=\xff\x00" {
		t.Errorf("YAML is %q, %v", log, err)
	}
	if flame := contrail(t, "stack", "--all", path); strings.Count(flame, ";") != 2 || strings.Count(flame, "\n") != 1 {
		t.Errorf("flame line is %q", flame)
	}
}

func TestGraphvizShowsHostileNames(t *testing.T) {
	path := tracetest.File(t, "hostile.xray", hostileTrace(t))
	for _, args := range [][]string{{"graph"}, {"graph", "-v", "sum"}, {"graph-diff", "-v", "sum", path}} {
		dot := exec.Command(testenv.Tool(t, "dot"), "-Tsvg")
		dot.Stdin = strings.NewReader(contrail(t, append(args, "-t", "99", path)...))
		if svg, err := dot.CombinedOutput(); err != nil || !bytes.Contains(svg, []byte(">=f[struct { a int `j:&quot;a,b&quot;` }];|&lt;&amp;&gt;\\\\n\\x1b[2J")) {
			t.Errorf("%v: Graphviz says %v:\n%s", args, err, svg)
		}
	}
}

// Two builds number their functions differently.
func TestTracesAreMatchedByName(t *testing.T) {
	before, after := tracetest.NewOwn(records.Info{End: 99}, "a", "b", "gone"), tracetest.NewOwn(records.Info{End: 99}, "new", "b", "a")
	before.Goroutine(1).Enter(1, 10).Enter(2, 20).Exit(2, 30).Exit(1, 50).Enter(3, 60).Exit(3, 70)
	after.Goroutine(1).Enter(3, 10).Enter(2, 20).Exit(2, 50).Exit(3, 60).Enter(1, 60).Exit(1, 70)
	a, b := tracetest.File(t, "a", before.Bytes(t)), tracetest.File(t, "b", after.Bytes(t))
	golden(t, "graph_diff", contrail(t, "graph-diff", "-e", "sum", "-c", "sum", "-v", "max", a, b))
	if got, want := contrail(t, "stack", "--all", "--aggregate-threads", a, b), "a; 50\na;b; 40\ngone; 10\nnew; 10\n"; got != want {
		t.Errorf("stacks are\n%swant\n%s", got, want)
	}
}

func TestDeepRecursionGivesBoundedOutput(t *testing.T) {
	const depth = 50_000
	b := new(records.Builder).Block(1, 1, 0)
	for i := range uint64(2 * depth) {
		if i < depth {
			b.Enter(1, 1+i)
		} else {
			b.Exit(1, 1+i)
		}
	}
	path := tracetest.File(t, "deep.xray", tracetest.Log(t, tracetest.Foreign(3), b))
	flame := contrail(t, "stack", "--all", path)
	if strings.Count(flame, "\n") != 1001 || !strings.HasSuffix(flame, "#1;[deeper]; 97999\n") {
		t.Errorf("%d lines, ending in %q", strings.Count(flame, "\n"), flame[len(flame)-30:])
	}
	if text := contrail(t, "stack", "-p", "1", path); !strings.Contains(text, "… 49,936 levels") {
		t.Errorf("text is %.3000s", text)
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	for _, cmd := range commands() {
		if cmd.Hidden {
			continue
		}
		if help := contrail(t, cmd.Name(), "-help"); !strings.Contains(help, "Examples:\n  ") {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
	if got := contrail(t, "--version"); !strings.Contains(got, "(go1.") {
		t.Errorf("version is %q", got)
	}
	if got := contrail(t, "__complete", "account", "--sort", ""); !strings.Contains(got, "\n99p\n") {
		t.Errorf("completions are %q", got)
	}
}

// FuzzReports checks that no file makes a report panic or write broken JSON.
func FuzzReports(f *testing.F) {
	b := new(records.Builder).Block(1, 7, 100).Exit(3, 100).Enter(1, 110, 4).Enter(1, 111).Enter(2, 111).TypedEvent(112, 1, []byte("t")).TailExit(1, 120)
	log := tracetest.Log(f, tracetest.Foreign(2), b)
	basic, _, _ := tryContrail(log, "convert", "-")
	text, _, _ := tryContrail(log, "convert", "-f", "yaml", "-")
	for _, seed := range [][]byte{shopTrace(f), hostileTrace(f), log, []byte(basic), []byte(text)} {
		for report := range everyReport {
			f.Add(seed, uint8(report))
		}
	}
	f.Fuzz(func(t *testing.T, log []byte, report uint8) {
		line := everyReport[int(report)%len(everyReport)]
		stdout, _, status := tryContrail(log, append(strings.Fields(line), "-")...)
		if status == 0 && strings.Contains(line, "trace_event") && !json.Valid([]byte(stdout)) {
			t.Errorf("%s writes %s", line, stdout)
		}
	})
}
