//go:build linux

package e2e_test

import (
	"encoding/csv"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/verify"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// open opens a log, or the newest trace in a folder, which must be sound. It
// returns the sum of its files' tallies too.
func open(t *testing.T, path string) (*trace.Trace, records.Tally) {
	t.Helper()
	tr, err := trace.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tr.Close() })
	if tr.Lacks.Damaged != 0 {
		t.Fatalf("%s is damaged: %v", path, tr.Lacks.Damage)
	}
	var sum records.Tally
	for name, data := range tr.Logs() {
		tally, err := verify.Log(data)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		sum.Written, sum.Read, sum.Unpaired = sum.Written+tally.Written, sum.Read+tally.Read, sum.Unpaired+tally.Unpaired
		sum.Overwritten, sum.Dropped, sum.Erased = sum.Overwritten+tally.Overwritten, sum.Dropped+tally.Dropped, sum.Erased+tally.Erased
	}
	return tr, sum
}

// calls visits each call as it ends.
func calls(tr *trace.Trace, visit func(name string, c *trace.Call)) {
	for i := range tr.Goroutines {
		for c := range tr.Goroutines[i].Calls() {
			visit(c.Function().Name, c)
		}
	}
}

// count returns the calls in each of the given states, or the complete ones, by name.
func count(tr *trace.Trace, states ...trace.State) map[string]int {
	counts := map[string]int{}
	calls(tr, func(name string, c *trace.Call) {
		if len(states) == 0 && c.State.Complete() || len(states) > 0 && c.State == states[0] {
			counts[name]++
		}
	})
	return counts
}

// judge has both releases of llvm-xray read a log with no rescue flags, and
// checks that they count the calls that we do, under the same names.
func judge(t *testing.T, path string) {
	t.Helper()
	tr, _ := open(t, path)
	want := count(tr)
	sidecar := strings.TrimSuffix(path, ".xray") + ".map"
	for _, tool := range []string{"llvm-xray-14", "llvm-xray-22"} {
		t.Run(tool, func(t *testing.T) {
			xray := func(args ...string) string {
				t.Helper()
				o := finish(t, exec.Command(testenv.Tool(t, tool), append(args, path)...))
				if o.status != "exit status 0" || o.stderr != "" {
					t.Fatalf("%s %v %s: %s\n%.1000s", tool, args, path, o.status, o.stderr)
				}
				return o.stdout
			}
			xray("fdr-dump", "--verify")
			if _, err := os.Stat(sidecar); err != nil { // a snapshot to a writer has none
				xray("account")
				return
			}
			rows, err := csv.NewReader(strings.NewReader(xray("account", "-m", sidecar, "-f", "csv"))).ReadAll()
			if err != nil {
				t.Fatal(err)
			}
			got := map[string]int{}
			for _, row := range rows[1:] {
				n, _ := strconv.Atoi(row[1])
				got[row[len(row)-1]] += n
			}
			if !maps.Equal(got, want) {
				t.Errorf("it counts\n%v\nand we count\n%v", got, want)
			}
			if len(want) == 0 {
				return // stack refuses a log without calls
			}
			if out := xray("stack", "-m", sidecar); !strings.Contains(out, "Unique Stacks") {
				t.Errorf("stack printed %.200q", out)
			}
			if out := xray("graph", "-m", sidecar); !strings.Contains(out, "main.") {
				t.Errorf("graph printed %.200q", out)
			}
			// Its memory grows with the square of the number of threads.
			if len(tr.Goroutines) < 200 && !json.Valid([]byte(xray("convert", "-m", sidecar, "-y", "-f", "trace_event"))) {
				t.Error("convert printed invalid JSON")
			}
		})
	}
}
