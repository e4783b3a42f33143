package tsc

import (
	"os"
	"strings"
	"testing"
)

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		invariant, guest bool
		sources          string
		trusted          bool
	}{
		{true, false, "tsc hpet", true},
		{true, true, "", true}, // no sysfs
		{true, false, "hpet acpi_pm", false},
		{true, true, "kvm-clock", false},
		{false, true, "kvm-clock tsc", true},
		{false, false, "tsc hpet", false},
		{false, true, "", false},
	} {
		if reason := judge(c.invariant, c.guest, strings.Fields(c.sources)); (reason == "") != c.trusted {
			t.Errorf("%+v: %q", c, reason)
		}
	}
}

func TestFlagsAgreeWithTheKernel(t *testing.T) {
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		t.Skip(err)
	}
	if _, nonstop := Counter.Flags(); nonstop != strings.Contains(string(info), " nonstop_tsc ") {
		t.Errorf("nonstop is %v", nonstop)
	}
}
