//go:build linux

package e2e_test

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/inspect"
)

func TestListGivesReasons(t *testing.T) {
	s := newSubject(t, mode{name: "stripped", flags: []string{"-ldflags=-s -w"}})
	out := "\n" + s.contrail("list", s.binary)
	for _, want := range []string{
		"yes  main.tLoop\n",
		"yes  main.tGeneric[...]\n",
		"yes  time.Sleep\n",
		"no   main.(*walk).out  (inlined into every caller)",
		"no   runtime.mallocgc  (part of the Go runtime)",
		"no   sync.runtime_Semrelease  (part of the Go runtime)",
		"no   runtime.memmove  (written in assembly)",
		"no   syscall.RawSyscall6  (nosplit",
		"no   " + module + "/agent.Snapshot  (",
	} {
		if !strings.Contains(out, "\n"+want) {
			t.Errorf("no line starts with %q", want)
		}
	}
	for path, want := range map[string]string{"list_test.go": "not a Linux executable", "/bin/sh": "not a Go program"} {
		if o := finish(t, exec.Command(plain.build(t, "../../cmd/contrail"), "list", path)); o.status != "exit status 1" || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: %v", path, o)
		}
	}
}

func TestNearlyEveryFunctionIsTraced(t *testing.T) {
	s := newSubject(t, plain)
	listed := func(binary string) (traceable, allowed int) {
		var rows []struct {
			Traceable, Denied bool
			File              string
		}
		if err := json.Unmarshal([]byte(s.contrail("list", "--json", binary)), &rows); err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			if row.Traceable {
				traceable++
			}
			if row.File != "" && !row.Denied {
				allowed++
			}
		}
		return traceable, allowed
	}
	if traceable, allowed := listed(plain.build(t, "../../cmd/contrail")); allowed < 5000 || traceable < allowed*99/100 {
		t.Errorf("%d of %d", traceable, allowed)
	}
	// Which addresses are free can differ a little from what list assumes.
	traceable, _ := listed(s.binary)
	if patched := s.serve(s.on()).status().Patched; max(patched-traceable, traceable-patched) > traceable/200 {
		t.Errorf("list promises %d functions, and the agent patched %d", traceable, patched)
	}
}

// FuzzList damages the parts of an executable that the planner reads.
func FuzzList(f *testing.F) {
	path, err := os.Executable()
	whole, readErr := os.ReadFile(path)
	file, elfErr := elf.NewFile(bytes.NewReader(whole))
	if err != nil || readErr != nil || elfErr != nil {
		f.Fatal(err, readErr, elfErr)
	}
	sections := []*elf.Section{file.Section(".gopclntab"), file.Section(".text"), file.Section(".go.module")}
	for i := range uint32(12) {
		f.Add(uint8(i), i*i*i*997, bytes.Repeat([]byte{byte(i * 37), 0xe9, 3}, int(i*i*300)+1))
	}
	f.Fuzz(func(t *testing.T, section uint8, at uint32, damage []byte) {
		data, s := bytes.Clone(whole), sections[int(section)%len(sections)]
		copy(data[s.Offset+uint64(at)%s.Size:s.Offset+s.Size], damage)
		if b, err := inspect.Read(bytes.NewReader(data), int64(len(data))); err == nil && len(b.Functions()) < b.Table.Len() {
			t.Error("a function has no verdict")
		}
	})
}
