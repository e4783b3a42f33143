// Package contrail is a flight recorder for Go function calls.
//
// A service links it with one blank import,
//
//	import _ "github.com/contrail/contrail/agent"
//
// and turns it on with CONTRAIL=on. The agent then patches the running program
// so that each function entry and exit is stamped with the CPU's counter, and
// writes the calls out as LLVM XRay FDR logs, version 3.
//
// Data flows one way, through these packages:
//
//	logwriter    probes write records into a buffer
//	bufferqueue  the buffers, on lock-free per-CPU queues
//	flush        buffers become files
//	trace        files become calls
//
// Package records defines the format for all of them, package tsc turns ticks
// into time, and package agent wires them together and is the API for services.
// Users need only agent, agent/web, trace and records. This package holds the raw
// counter, and the agent's source for the contrail command.
package contrail
