//go:build amd64 || arm64

package goruntime

import (
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/contrail/contrail/internal/functab"
)

func TestVerifyOnManyThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			if err := Verify(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestUnknownVersionsAreRefusedByName(t *testing.T) {
	for version, known := range map[string]bool{
		"go1.26": true, "go1.26.8": true, "go1.27rc1": true, "go1.26.8-X:nogreenteagc": true,
		"go1.25.4": false, "go1.28": false, "go1.260": false, "devel go1.28-abcdef": false,
	} {
		if err := verify(version); (err == nil) != known || !known && !strings.Contains(err.Error(), version) {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func TestTableAgreesWithTheRuntime(t *testing.T) {
	pclntab, text := Table()
	table, err := functab.Parse(pclntab)
	if err != nil || table.Len() < 1000 {
		t.Fatal(err)
	}
	for i := range table.Len() {
		f := table.Func(i)
		want := runtime.FuncForPC(text + uintptr(f.Entry))
		if _, inlined := f.InlineTree(); inlined > 0 || i == 0 {
			continue // the runtime may name what is inlined at its entry, and takes the first name for none
		}
		if file, _ := want.FileLine(want.Entry()); f.Name() != want.Name() || f.File() != file && file != "?" {
			t.Errorf("function %d is %s in %s, want %s in %s", i, f.Name(), f.File(), want.Name(), file)
		}
	}
}

func FuzzTable(f *testing.F) {
	pclntab, _ := Table()
	f.Add(uint32(0), []byte{1})
	f.Add(uint32(40), []byte{0xff, 0xff, 0xff})
	f.Add(uint32(len(pclntab)-2000), []byte(strings.Repeat("\xff", 1000)))
	f.Fuzz(func(t *testing.T, at uint32, damage []byte) {
		data := append([]byte(nil), pclntab...)
		copy(data[int(at)%len(data):], damage)
		table, err := functab.Parse(data)
		for i := 0; err == nil && i < table.Len(); i++ {
			fn := table.Func(i)
			_, _, _ = fn.Name(), fn.File(), fn.IsWrapper()
			for end := range fn.StackDepths() {
				if end > fn.End-fn.Entry {
					t.Fatalf("function %d of %d bytes has a table up to %d", i, fn.End-fn.Entry, end)
				}
			}
		}
	})
}
