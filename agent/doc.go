// Package agent records the function calls of the program that it is linked into.
//
// Most programs need only the import, and CONTRAIL=on in their environment:
//
//	import _ "github.com/contrail/contrail/agent"
//
// With CONTRAIL unset it starts no goroutine, maps nothing and prints nothing.
// With it set, recording starts before main does, and a trace is written when main
// returns or os.Exit is called. Whatever fails, the program runs on, and one line
// on standard error says why. Patching needs Linux on amd64 or arm64; elsewhere
// the package compiles, and Start returns an error.
//
// The rest is for programs that want a say:
//
//   - Start and Stop record at a time of the program's choosing.
//   - Patch, Unpatch and SetFilters change which functions are traced.
//   - Snapshot and SaveSnapshot write the recent history.
//   - Region, Event and Tag add what patching cannot see.
//   - ReadStatus reports on the recorder.
//
// All are safe for concurrent use. Settings are described in docs/settings.md.
package agent
