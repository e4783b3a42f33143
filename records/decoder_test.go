package records_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

// everyKind composes two blocks that hold each kind of record that a version has.
func everyKind(version uint16) *records.Builder {
	b := new(records.Builder)
	b.Block(42, 7, 1000).Enter(1, 1010, 5, 1<<63).CPU(3, 1020).Enter(2, 1<<40).TypedEvent(1<<40+5, 9, []byte("typed"))
	if version < 5 {
		b.Event(1<<40+6, []byte("\x0f\x01odd"))
	} else {
		b.Add(records.CustomEventV5{Data: []byte("\x0f\x01odd")})
	}
	b.TailExit(2, 1<<40+7).Exit(1, 1<<40+8)
	return b.Block(42, 0xfffffff0, 2000).Enter(0xfffff, 2001).Exit(0xfffff, 2002)
}

func decode(t testing.TB, log []byte) (all []records.Record, errs []string) {
	t.Helper()
	d, err := records.NewDecoder(log)
	if err != nil {
		t.Fatal(err)
	}
	for r, err := range d.All() {
		if err != nil {
			errs = append(errs, err.Error())
		} else {
			all = append(all, r)
		}
	}
	return all, errs
}

func without[R records.Record](all []records.Record) []records.Record {
	return slices.DeleteFunc(slices.Clone(all), func(r records.Record) bool { _, is := r.(R); return is })
}

func TestStoredForm(t *testing.T) {
	for want, r := range map[string]records.Record{
		"3412000078563412":                   records.Function{Kind: records.TailExit, ID: 0x123, Delta: 0x12345678},
		"01040302010000000000000000000000":   records.NewBuffer{Thread: 0x01020304},
		"03000000000000000000000000000000":   records.EndOfBuffer{},
		"05020108070605040302010000000000":   records.NewCPUID{CPU: 0x0102, TSC: 0x0102030405060708},
		"07080706050403020100000000000000":   records.TSCWrap{TSC: 0x0102030405060708},
		"0908070605040302010d0c0b0a000000":   records.Wallclock{Seconds: 0x0102030405060708, Micros: 0x0a0b0c0d},
		"0b01000000080706050403020102010078": records.CustomEvent{TSC: 0x0102030405060708, CPU: 0x0102, Data: []byte("x")},
		"0b01000000feffffff0000000000000078": records.CustomEventV5{Delta: -2, Data: []byte("x")},
		"0d080706050403020100000000000000":   records.CallArg{Value: 0x0102030405060708},
		"0f500000000000000000000000000000":   records.BufferExtents{Size: 80},
		"1101000000feffffff0201000000000078": records.TypedEvent{Delta: -2, Type: 0x0102, Data: []byte("x")},
		"13040302010000000000000000000000":   records.PID{Process: 0x01020304},
	} {
		if got := hex.EncodeToString(r.Append(nil)); got != want {
			t.Errorf("%T is stored as %s, want %s", r, got, want)
		}
	}
}

func TestEachVersionRoundTrips(t *testing.T) {
	for version := uint16(1); version <= records.MaxFDRVersion; version++ {
		header, want := tracetest.Foreign(version), everyKind(version).Records()
		log := tracetest.Log(t, header, everyKind(version))
		got, errs := decode(t, log)
		if version < 3 {
			want = without[records.PID](want)
		}
		if body := without[records.BufferExtents](without[records.EndOfBuffer](got)); !reflect.DeepEqual(body, want) || errs != nil {
			t.Errorf("version %d: got %v with errors %q, want %v", version, body, errs, want)
		}
		if again, err := records.Marshal(header, got); err != nil || !bytes.Equal(again, log) {
			t.Errorf("version %d: writing what was read gives other bytes (error %v)", version, err)
		}
		if h, _, _ := records.ParseHeader(log); h != header {
			t.Errorf("header is %+v, want %+v", h, header)
		}
	}
}

func TestBigEndian(t *testing.T) {
	for version := uint16(1); version <= records.MaxFDRVersion; version++ {
		log := tracetest.Log(t, tracetest.Foreign(version), everyKind(version))
		want, _ := decode(t, log)
		for _, topDown := range []bool{false, true} {
			big := tracetest.BigEndian(t, log, topDown)
			if got, errs := decode(t, big); !reflect.DeepEqual(got, want) || errs != nil {
				t.Errorf("version %d, top down %v: got %v with errors %q, want %v", version, topDown, got, errs, want)
			}
			if h, _, _ := records.ParseHeader(big); h != tracetest.Foreign(version) {
				t.Errorf("version %d, top down %v: header is %+v", version, topDown, h)
			}
		}
	}
}

func TestDamageIsNamedAndPassed(t *testing.T) {
	var b records.Builder
	b.Block(1, 7, 100).Enter(1, 110).Event(115, []byte("payload!")).Exit(1, 120) // from 32; its body from 112
	b.Block(1, 8, 100).Enter(2, 110).Exit(2, 120)                                // from 152
	sound := tracetest.Log(t, tracetest.Foreign(3), &b)
	set := func(at int, data ...byte) []byte {
		return slices.Replace(slices.Clone(sound), at, at+len(data), data...)
	}
	for _, c := range []struct {
		name      string
		log       []byte
		functions int
		err       string
	}{
		{"function kind", set(112, 0x18), 2, "offset 112: Function kind: 4 is unknown, the highest is 3"},
		{"metadata kind", set(120, 21), 3, "offset 120: metadata kind: 10 is unknown, the highest is 9"},
		{"end of buffer", set(120, 3), 3, "offset 120: metadata kind: EndOfBuffer belongs to version 1, not 3"},
		{"event size", set(121, 0xff, 0xff, 0xff, 0x7f), 3, "offset 121: CustomEvent size: claims 2147483647 bytes, the block has 16 left"},
		{"order", set(80, 0x07), 2, "offset 80: record order: TSCWrap cannot follow Wallclock"},
		{"hole", set(144, make([]byte, 8)...), 3, "offset 144: Function: all of its bytes are zero"},
		{"count inside a record", set(33, 100), 3, "offset 144: Function: the block ends after 4 of its 8 bytes"},
		{"count short", set(33, 96), 3, "offset 144: block: 8 bytes belong to no block"},
		{"count too large", set(33, 120), 4, ""},
		{"count beyond any file", set(33, 255, 255, 255, 255, 255, 255, 255, 255), 4, ""},
		{"cut in a record", sound[:len(sound)-3], 3, "offset 240: Function: the file ends after 5 of its 8 bytes"},
		{"cut between records", sound[:len(sound)-8], 3, "offset 240: block: the file ends 8 bytes before the block does"},
		{"zeros between blocks", slices.Insert(slices.Clone(sound), 152, make([]byte, 21)...), 4, ""},
		{"junk between blocks", slices.Insert(slices.Clone(sound), 152, 0x0f, 1, 2), 4, "offset 152: block: 3 bytes belong to no block"},
		{"empty extents", records.BufferExtents{}.Append(slices.Clone(sound)), 4, ""},
	} {
		all, errs := decode(t, c.log)
		functions := len(all) - len(without[records.Function](all))
		if got := strings.Join(errs, "; "); got != c.err || functions != c.functions {
			t.Errorf("%s: %d function records and %q, want %d and %q", c.name, functions, got, c.functions, c.err)
		}
	}
}

func TestHeaderRefusals(t *testing.T) {
	newerNotes := records.ContrailHeader(1, true, true)
	newerNotes.Free[15]++
	for _, c := range []struct {
		log  []byte
		want error
	}{
		{nil, records.ErrEmpty},
		{[]byte("\x7fELF and so on, for more than a header"), records.ErrForeign},
		{make([]byte, 64), records.ErrForeign},
		{tracetest.Foreign(6).Append(nil), records.ErrNewer},
		{records.Header{Version: 4}.Append(nil), records.ErrNewer},
		{newerNotes.Append(nil), records.ErrNewer},
	} {
		if _, err := records.NewDecoder(c.log); !errors.Is(err, c.want) {
			t.Errorf("%q: got %v, want %v", c.log, err, c.want)
		}
	}
}

func TestWriterRefusals(t *testing.T) {
	block := func() *records.Builder { return new(records.Builder).Block(1, 1, 1) }
	for _, c := range []struct {
		version uint16
		b       *records.Builder
		want    string
	}{
		{3, new(records.Builder), "at least one block"},
		{6, block(), "cannot write FDR version 6"},
		{3, new(records.Builder).Enter(1, 0), "record 0: Function cannot open a block"},
		{3, block().Add(records.CallArg{}), "record 4: CallArg cannot follow NewCPUID"},
		{3, block().Add(records.NewBuffer{}), "ends after NewBuffer"},
		{3, block().Event(1, nil), "not 0"},
		{3, block().Enter(records.MaxFuncID+1, 1), "out of range"},
		{5, block().Event(1, []byte("x")), "other form of custom event"},
	} {
		if _, err := records.Marshal(tracetest.Foreign(c.version), c.b.Records()); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestVisitAllocatesNothing(t *testing.T) {
	b := new(records.Builder)
	for i := range uint32(100) {
		b.Block(1, i, 1).Enter(1, 2, 3).Event(4, []byte("x")).Exit(1, 5)
	}
	d, _ := records.NewDecoder(tracetest.Log(t, tracetest.Foreign(3), b))
	var v records.Visitor
	if allocs := testing.AllocsPerRun(50, func() {
		for range 9 {
			if err := d.Visit(&v); err != nil {
				t.Fatal(err)
			}
		}
	}); allocs != 0 {
		t.Errorf("%v allocations for a block", allocs)
	}
}

// Every traced service links this package.
func TestImportsStayLight(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{join .Imports " "}}`).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range strings.Fields(string(out)) {
		if !slices.Contains([]string{"bytes", "encoding/binary", "errors", "fmt", "io", "iter", "math", "time"}, path) {
			t.Errorf("records imports %s", path)
		}
	}
}

// FuzzDecoder checks that decoding ends, that records lie in order within the
// log, and that skipping function records agrees with decoding them.
func FuzzDecoder(f *testing.F) {
	for version := uint16(1); version <= records.MaxFDRVersion; version++ {
		log := tracetest.Log(f, tracetest.Foreign(version), everyKind(version))
		f.Add(log)
		f.Add(tracetest.BigEndian(f, log, version%2 == 0))
	}
	f.Fuzz(func(t *testing.T, log []byte) {
		type totals struct{ functions, ticks, errors uint64 }
		read := func(skip bool) (sum totals) {
			d, err := records.NewDecoder(log)
			if err != nil {
				return sum
			}
			v := records.Visitor{Function: func(r records.Function) { sum.functions, sum.ticks = sum.functions+1, sum.ticks+uint64(r.Delta) }}
			for steps, last := 0, 0; ; steps++ {
				err := d.Visit(&v)
				start, end := d.Extent()
				switch _, isDamage := errors.AsType[*records.FormatError](err); {
				case errors.Is(err, io.EOF):
					return sum
				case steps > len(log):
					t.Fatal("decoding does not end")
				case isDamage:
					sum.errors++
				case err != nil || start < last || end > len(log):
					t.Fatalf("record from %d to %d after %d, error %v", start, end, last, err)
				default:
					last = end
				}
				if skip {
					count, ticks := d.SkipFunctions(100)
					sum.functions, sum.ticks = sum.functions+uint64(count), sum.ticks+ticks
				}
			}
		}
		if slow, fast := read(false), read(true); slow != fast {
			t.Errorf("decoded %+v, skipped %+v", slow, fast)
		}
	})
}
