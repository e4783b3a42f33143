// Package trace reads XRay logs as calls.
//
// [Open] takes a file or a folder, and [Load] takes bytes. They read FDR logs of
// versions 1 to 5 and basic-mode logs, in either byte order, and llvm-xray's
// YAML. The parts of a stream read as one trace, with the calls that span parts
// joined. Of a damaged file they keep all that is whole, and [Trace.Lacks] says
// what is missing. Nothing fails after that.
//
// There are four ways through a trace, none of which holds it in memory:
//
//   - [Goroutine.Calls] yields one goroutine's calls as they end.
//   - [Goroutine.Walk] also tells of entries and events, and can be taken up again
//     from a [Checkpoint].
//   - [Trace.Walk] walks many goroutines on all cores, through a [Filter].
//   - [Trace.Records] yields the entries, exits and events of all goroutines in
//     order of time.
//
// In a log that Contrail did not write, read "thread" for "goroutine".
//
// Times are ticks of the traced machine's counter. [Trace.Duration] and
// [Trace.Time] convert them. A Trace is safe for concurrent use once its
// exported fields are left alone.
package trace
