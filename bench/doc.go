// Package bench holds Contrail's benchmarks. Each sets its figure beside a peer's
// in the same run. Those on real servers and libraries are in the module
// bench/real, and docs/performance.md has the results.
package bench
