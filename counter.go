//go:build amd64 || arm64

package contrail

// Counter reads the CPU's cycle counter: RDTSC on amd64 and CNTVCT_EL0 on arm64.
// The read is not ordered with the instructions around it. On other
// architectures it returns 0.
func Counter() uint64
