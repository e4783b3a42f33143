package display

import (
	"strings"
	"testing"
	"time"

	"github.com/contrail/contrail/trace"
)

func TestSeconds(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0", 999: "999ns", 1000: "1.00µs", 9996: "10.0µs", 999_600: "1.00ms", -1_300_000: "-1.30ms", 59_940e6: "59.9s",
		59_960e6: "1m00s", 125e9: "2m05s", 3599_600e6: "1h00m", 100*time.Hour + 7*time.Minute: "100h07m",
	} {
		if got := Seconds(d.Seconds()); got != want {
			t.Errorf("Seconds(%d) = %s, want %s", d, got, want)
		}
	}
}

func TestText(t *testing.T) {
	for _, c := range [][2]string{
		{Count(999), "999"},
		{Plural(1234567, "call"), "1,234,567 calls"},
		{Safe("é\"\\\x1b\n\xff\u202e\u009b"), `é"\\x1b\n\xff\u202e\u009b`},
		{ShortName("net/http.(*conn).serve"), "http.(*conn).serve"},
		{ShortName("math/rand/v2.N[a/b.T]"), "rand/v2.N[a/b.T]"},
		{ShortName("operator/(a, b)"), "operator/(a, b)"},
		{Position(trace.Function{File: `c:\src\a.cc`, Line: 3}), "a.cc:3"},
		{Position(trace.Function{File: "src/a.cc"}), "a.cc"},
		{Fit("abcdefghij", 10), "abcdefghij"},
		{Fit("abcdefghij", 6), "ab…hij"},
		{Fit("一二三四五", 7), "一…五"},
		{Wrap("one two three", 7, "> "), "one two\n> three"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTableDropsSpareColumnsAndThenCutsNames(t *testing.T) {
	table := Table{Columns: []Column{{Title: "n"}, {Title: "spare", Spare: 1}, {Title: "empty"}, {Title: "name", Name: true}}}
	table.Add("10", "1", "", "example.com/pkg.LongFunction")
	for width, want := range map[int]string{
		0:  " n  spare  name\n10      1  example.com/pkg.LongFunction\n",
		32: " n  spare  name\n10      1  pkg.LongFunction\n",
		20: " n  name\n10  pkg.LongFunction\n",
		17: " n  name\n10  pkg.Lo…nction\n",
	} {
		var got strings.Builder
		if err := table.Write(&got, width); err != nil || got.String() != want {
			t.Errorf("width %d: got\n%swant\n%s", width, &got, want)
		}
	}
}
