// Package bufferqueue keeps the recorder's buffers: one mapping, cut into equal
// buffers that wait on lock-free queues, one queue per CPU. A CPU here is a Go
// P, which one thread holds at a time.
//
// It is not meant for users, and its API may change in any release. The layout
// of the mapping is part of a ring's, which later releases go on reading.
//
// A buffer is either held by one CPU's writer or waiting on one queue. A writer
// that fills its buffer releases it to the tail of its own queue and acquires
// the oldest head among all queues, so one busy CPU can use the whole pool. In
// Overwrite mode any waiting buffer may be taken. In Drain mode only one that a
// reader has finished with may be; with none, the writer counts a loss.
//
// Readers never touch the queues. All they need is in the shared mapping, in a
// descriptor per buffer and a ledger per CPU, so another process can read the
// buffers, also after the writer's process has died.
//
// Invariants:
//
//  1. Only the holder of a CPU calls Acquire, Release or Drop for it, and is not
//     preempted meanwhile. Each queue therefore has one producer, and each
//     ledger and held buffer one writer. Two would tear records.
//  2. A buffer leaves a queue by a compare-and-swap on the queue's head, a count
//     that only grows. No two writers get one buffer, and there is no ABA.
//  3. A queue has room for every buffer, so Release cannot fail or wait.
//  4. A writer stores a record before it publishes the extent that covers it,
//     with release ordering. Whatever a reader finds below the extent is whole,
//     wherever the writer stopped.
//  5. Bytes below the stable mark do not change while the buffer keeps its
//     ticket. Between that mark and the extent lie only function entries, which
//     the writer may take back to erase a short call.
//  6. Acquire zeroes a buffer's ticket before it changes anything else, and sets
//     the new one last. Tickets never repeat, so a reader that sees one ticket
//     before and after its copy has a true copy. Writers never wait for readers.
//  7. A CPU's buffers carry consecutive tickets and the CPU's totals before
//     them. A reader can tell exactly how much was overwritten, and until when.
//  8. Every Queue is a new generation and takes back only its own buffers. After
//     Finalize it hands out none, and all its buffers report Finalized.
//
// Probes reach the writer's side, which is therefore nosplit and norace, and
// free of bounds checks and pointer writes: see package logwriter.
package bufferqueue
