// Package records defines XRay's flight data recorder (FDR) log format, once,
// for the code that writes logs and the code that reads them.
//
// A log is a [Header] followed by blocks. A block holds one thread's records:
// a preamble that names the thread and sets the clock, then a body of function
// records, arguments and events.
//
//	BufferExtents  NewBuffer  Wallclock  PID  NewCPUID  body...  EndOfBuffer
//	from version 2                       from 3                  version 1 only
//
// A function record carries the ticks since the record before it. [NewCPUID]
// and [TSCWrap] set the clock outright.
//
// The package has two levels. [Word] and [Packed] are records in their stored
// form, for code that cannot afford to allocate. [Record] has a type for each
// kind: a [Builder] composes them, a [Writer] stores them, a [Decoder] reads
// them back, perhaps into a [Visitor], and a [Verifier] checks their order.
//
// In a log that Contrail wrote, every custom event holds a [Note].
//
// To read calls rather than records, use package trace.
package records
