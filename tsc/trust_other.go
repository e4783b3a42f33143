//go:build !amd64

package tsc

import "runtime"

// The arm64 architecture requires one steady counter for all CPUs.
func invariant() bool { return runtime.GOARCH == "arm64" }

func distrust() string {
	if invariant() {
		return ""
	}
	return "Contrail reads no counter on " + runtime.GOARCH
}
