// Package report works out what the reading commands print: latencies by
// function, time by call stack, and call graphs.
//
// Each report walks a trace once, on all cores, and only complete calls enter
// its figures. [Coverage] tells what it had to leave out.
package report
