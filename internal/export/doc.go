// Package export sends the slow calls of traces to an OpenTelemetry receiver, as spans.
//
// Spans go from a trace into an [Outbox] on disk, and from there to the receiver.
// The two steps do not wait for each other, which keeps three promises:
//
//  1. Nothing is lost while the receiver is down, even if the recorder deletes the
//     trace meanwhile: a batch leaves the outbox only once the receiver has taken it.
//  2. No call is queued twice, though snapshots overlap: a span's id is a hash of
//     the call, and the outbox remembers the ids that it has taken.
//  3. Both hold across a crash: one line in the state's file commits a trace's batches
//     and their ids.
//
// A batch whose answer is lost is sent again, as OTLP requires. Its ids are the same.
//
// The package writes OTLP itself. The OpenTelemetry SDK and gRPC would enter the
// module graph of every service that imports the agent.
package export
