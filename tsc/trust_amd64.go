package tsc

import (
	"os"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// advancedPower returns EDX of CPUID leaf 0x80000007, or 0 if there is no such
// leaf. The cpuid package does not expose it.
func advancedPower() uint32

// invariant reports CPUID's "invariant TSC", from which Linux derives both
// constant_tsc and nonstop_tsc.
func invariant() bool { return advancedPower()&(1<<8) != 0 }

func distrust() string {
	sources, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/available_clocksource")
	return judge(invariant(), cpuid.CPU.VM(), strings.Fields(string(sources)))
}

// judge weighs what the CPU claims against what the kernel has seen. The kernel
// compares the CPUs' counters at boot and watches them afterwards, and takes
// "tsc" off its list of clock sources when they disagree. Hypervisors often hide
// the CPUID bit of a steady counter, so in a guest the kernel's word is enough.
func judge(invariant, guest bool, sources []string) string {
	listed := slices.Contains(sources, "tsc")
	switch {
	case len(sources) > 0 && !listed:
		return "the kernel found the CPU's counter unstable"
	case invariant, guest && listed:
		return ""
	}
	return "the CPU's counter does not tick at a constant rate"
}
