// Package report works out what the reading commands print: latencies by
// function, time by call stack, and call graphs.
//
// Each report walks a trace once, on all cores, and only complete calls enter
// its figures. [Coverage] counts what it had to leave out, and [Lacks] puts that
// in words.
//
// There are two ways to gather. An [Account] and a [Graph] need percentiles, so
// they book each call's length in a ledger. [TopStacks] and [Flame] need only
// sums, and read a [Profile], which has them for each path of a [Tree].
package report
