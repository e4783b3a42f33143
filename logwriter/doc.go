// Package logwriter writes records into buffers. FDRLogWriter fills one buffer;
// a Session gives each P a writer, changes its buffers, and is what the probes
// of a patched program record into.
//
// It is not meant for users, and its API may change in any release. A service
// records through package agent; a tool writes logs with package records.
//
// A buffer holds FDR version 3 records, with four differences that the flusher
// undoes:
//
//   - In place of a preamble, one switch record (see UnpackSwitch) opens the
//     buffer and each stretch of another goroutine.
//   - Event payloads are padded to eight bytes.
//   - A Pid record is a brake record (see Brake). It holds the id of a function
//     that is muted from then on.
//   - Function id 0 marks a goroutine whose stack was unwound to an unknown depth.
//
// # What a probe may do
//
// A probe runs in the middle of a function whose pointers the collector cannot
// see, so it must end without the runtime noticing: it does not grow the stack,
// allocate, block, panic, write a pointer or offer a point of preemption. That
// is also why a P's writer needs no lock. The common cases are assembly. For the
// rest the probe pins its thread, saves the registers on a small stack that belongs
// to the P, and calls Go code, all of which says
//
//	//go:nosplit  no stack check
//	//go:norace   no calls into the race detector
//
// A test in test/e2e proves this on built binaries.
//
// # The order of a goroutine's records
//
// A goroutine may leave a P and come back before any other has recorded there.
// So that the flusher never has to interleave two stretches, a table notes the P
// on which each goroutine last recorded, and a probe that finds another P there
// writes a switch record. Its time is set after the other P's latest, which
// keeps stretches in order even if the CPUs' counters disagree.
package logwriter
