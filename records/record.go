package records

// A Record is one record of an FDR log. The types in this file are all there are.
type Record interface {
	// Append appends the record's stored form, little-endian, to b.
	Append(b []byte) []byte
	accept(v *Visitor)
}

// Function marks the entry to or the exit from a function.
type Function struct {
	Kind  FunctionKind
	ID    uint32 // up to MaxFuncID
	Delta uint32 // ticks added to the clock
}

// BufferExtents counts the bytes in the rest of its block.
type BufferExtents struct{ Size uint64 }

// NewBuffer opens a block of a thread.
type NewBuffer struct{ Thread uint32 }

// EndOfBuffer closes a block in version 1.
type EndOfBuffer struct{}

// Wallclock is the time at which a block was begun. XRay's runtime reads it
// from the monotonic clock.
type Wallclock struct {
	Seconds uint64
	Micros  uint32
}

// PID names a block's process.
type PID struct{ Process uint32 }

// NewCPUID sets the CPU and the clock.
type NewCPUID struct {
	CPU uint16
	TSC uint64
}

// TSCWrap sets the clock.
type TSCWrap struct{ TSC uint64 }

// CallArg is an argument of the entry before it.
type CallArg struct{ Value uint64 }

// CustomEvent is a payload from the program in versions 1 to 4. It carries its
// own time and leaves the clock alone.
type CustomEvent struct {
	TSC  uint64
	CPU  uint16
	Data []byte
}

// CustomEventV5 is a payload from the program in version 5.
type CustomEventV5 struct {
	Delta int32 // ticks added to the clock
	Data  []byte
}

// TypedEvent is a payload with a type number that the program chose.
type TypedEvent struct {
	Delta int32 // ticks added to the clock
	Type  uint16
	Data  []byte
}

// Append implements [Record].
func (r Function) Append(b []byte) []byte { return FunctionWord(r.Kind, r.ID, r.Delta).Append(b) }

// Append implements [Record].
func (r BufferExtents) Append(b []byte) []byte { return PackBufferExtents(r.Size).Append(b) }

// Append implements [Record].
func (r NewBuffer) Append(b []byte) []byte { return PackNewBuffer(r.Thread).Append(b) }

// Append implements [Record].
func (EndOfBuffer) Append(b []byte) []byte { return pack(KindEndOfBuffer, 0, 0, 0).Append(b) }

// Append implements [Record].
func (r Wallclock) Append(b []byte) []byte { return PackWallclock(r.Seconds, r.Micros).Append(b) }

// Append implements [Record].
func (r PID) Append(b []byte) []byte { return PackPID(r.Process).Append(b) }

// Append implements [Record].
func (r NewCPUID) Append(b []byte) []byte { return PackNewCPUID(r.CPU, r.TSC).Append(b) }

// Append implements [Record].
func (r TSCWrap) Append(b []byte) []byte { return PackTSCWrap(r.TSC).Append(b) }

// Append implements [Record].
func (r CallArg) Append(b []byte) []byte { return PackCallArg(r.Value).Append(b) }

// Append implements [Record].
func (r CustomEvent) Append(b []byte) []byte {
	return append(PackCustomEvent(uint32(len(r.Data)), r.TSC, r.CPU).Append(b), r.Data...)
}

// Append implements [Record].
func (r CustomEventV5) Append(b []byte) []byte {
	return append(pack(KindCustomEvent, uint64(len(r.Data)), 4, uint64(uint32(r.Delta))).Append(b), r.Data...)
}

// Append implements [Record].
func (r TypedEvent) Append(b []byte) []byte {
	head := pack(KindTypedEvent, uint64(len(r.Data)), 4, uint64(uint32(r.Delta))|uint64(r.Type)<<32)
	return append(head.Append(b), r.Data...)
}
