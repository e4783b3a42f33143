package records

import "math"

// A Builder composes a sequence of records. Its methods take absolute times and
// work out the deltas. The zero value is empty.
type Builder struct {
	records []Record
	clock   uint64
	cpu     uint16
}

// Records returns the sequence so far.
func (b *Builder) Records() []Record { return b.records }

// Add appends records as they are. Its other methods do not learn of any that
// move the clock.
func (b *Builder) Add(records ...Record) *Builder {
	b.records = append(b.records, records...)
	return b
}

// Block opens a block of a thread at a time, on CPU 0.
func (b *Builder) Block(process, thread uint32, tsc uint64) *Builder {
	return b.Add(NewBuffer{thread}, Wallclock{}, PID{process}).CPU(0, tsc)
}

// CPU moves the thread to a CPU.
func (b *Builder) CPU(cpu uint16, tsc uint64) *Builder {
	b.cpu, b.clock = cpu, tsc
	return b.Add(NewCPUID{cpu, tsc})
}

// Enter appends the entry to a function, with any arguments.
func (b *Builder) Enter(id uint32, tsc uint64, args ...uint64) *Builder {
	if len(args) == 0 {
		return b.function(Entry, id, tsc)
	}
	b.function(EntryArg, id, tsc)
	for _, arg := range args {
		b.Add(CallArg{arg})
	}
	return b
}

// Exit appends the exit from a function.
func (b *Builder) Exit(id uint32, tsc uint64) *Builder { return b.function(Exit, id, tsc) }

// TailExit appends the exit from a function by a tail call or by unwinding.
func (b *Builder) TailExit(id uint32, tsc uint64) *Builder { return b.function(TailExit, id, tsc) }

// Event appends a custom event, in the form of versions 1 to 4.
func (b *Builder) Event(tsc uint64, data []byte) *Builder {
	return b.Add(CustomEvent{tsc, b.cpu, data})
}

// Note appends a custom event that carries n.
func (b *Builder) Note(tsc uint64, n Note) *Builder { return b.Event(tsc, AppendNote(nil, n)) }

// TypedEvent appends a typed event.
func (b *Builder) TypedEvent(tsc uint64, eventType uint16, data []byte) *Builder {
	delta := b.advance(tsc, math.MaxInt32)
	return b.Add(TypedEvent{int32(delta), eventType, data})
}

func (b *Builder) function(kind FunctionKind, id uint32, tsc uint64) *Builder {
	delta := b.advance(tsc, math.MaxUint32)
	return b.Add(Function{kind, id, uint32(delta)})
}

// advance moves the clock and returns the delta that is left for the next record to carry.
func (b *Builder) advance(tsc, limit uint64) uint64 {
	delta := tsc - b.clock
	if tsc < b.clock || delta > limit {
		b.Add(TSCWrap{tsc})
		delta = 0
	}
	b.clock = tsc
	return delta
}
