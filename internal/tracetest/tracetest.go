// Package tracetest makes the logs that the reading side is tested and timed on.
package tracetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/contrail/contrail/records"
)

// Log returns b's records as a log with a header.
func Log(tb testing.TB, h records.Header, b *records.Builder) []byte {
	tb.Helper()
	log, err := records.Marshal(h, b.Records())
	if err != nil {
		tb.Fatal(err)
	}
	return log
}

// Foreign returns the header of a log from XRay's runtime, whose ticks are nanoseconds.
func Foreign(version uint16) records.Header {
	return records.Header{Version: version, Type: records.TypeFDR, ConstantTSC: true, NonstopTSC: true, Frequency: 1e9}
}

// File writes data to a file in a folder of the test's own, and returns its path.
func File(tb testing.TB, name string, data []byte) string {
	tb.Helper()
	return FileIn(tb, tb.TempDir(), name, data)
}

// FileIn writes data to a file in dir, and returns its path.
func FileIn(tb testing.TB, dir, name string, data []byte) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// Own composes a file as Contrail's recorder writes it, with nanoseconds for ticks.
type Own struct {
	records.Builder
	Info  records.Info
	Tally records.Tally
}

// NewOwn begins a file. Function ids follow the order of names, from 1, and
// function n is at line 10n of main.go.
func NewOwn(info records.Info, names ...string) *Own {
	var functions records.Functions
	for i, name := range names {
		functions.List = append(functions.List, records.FunctionName{ID: uint32(i + 1), Name: name, File: "shop/main.go", Line: uint32(10 * (i + 1))})
	}
	o := &Own{Info: info}
	o.Block(info.PID, 0, info.Start).Note(info.Start, &info).Note(info.Start, &functions)
	return o
}

// Goroutine begins a goroutine's block, which may resume calls.
func (o *Own) Goroutine(id uint32, resumed ...records.OpenCall) *records.Builder {
	o.Block(o.Info.PID, id, o.Info.Start).Note(o.Info.Start, &records.Anchor{})
	if len(resumed) > 0 {
		o.Note(o.Info.Start, &records.Resume{Open: resumed})
	}
	return &o.Builder
}

func (o *Own) end() { o.Block(o.Info.PID, 0, o.Info.End).Note(o.Info.End, &o.Tally) }

func ownHeader() records.Header { return records.ContrailHeader(1e9, true, true) }

// Bytes ends the file and returns it.
func (o *Own) Bytes(tb testing.TB) []byte {
	tb.Helper()
	o.end()
	return Log(tb, ownHeader(), &o.Builder)
}
