package records

// decode reads the record at d.start. It hands over nothing that is damaged.
func (d *Decoder) decode(v *Visitor) error {
	at, first := d.start, d.log[d.start]
	kind, isMetadata := MetadataKind(first>>1), first&1 != 0
	if d.topDown {
		kind, isMetadata = MetadataKind(first&0x7f), first&0x80 != 0
	}
	if !isMetadata {
		return d.decodeFunction(v)
	}
	if kind > KindPID {
		return damage(at, "metadata kind", "%d is unknown, the highest is %d", kind, KindPID)
	}
	if kind == KindEndOfBuffer && d.header.Version > 1 {
		return damage(at, "metadata kind", "EndOfBuffer belongs to version 1, not %d", d.header.Version)
	}
	if err := d.take(kind, MetadataSize); err != nil {
		return err
	}
	switch kind {
	case KindBufferExtents:
		size := d.uint(at+1, 8)
		if d.header.Version >= 3 {
			d.end = d.pos + int(min(size, uint64(unbounded-1-d.pos)))
		}
		BufferExtents{size}.accept(v)
	case KindNewBuffer:
		NewBuffer{uint32(d.uint(at+1, 4))}.accept(v)
	case KindEndOfBuffer:
		d.end = d.pos
		EndOfBuffer{}.accept(v)
	case KindWallclock:
		Wallclock{d.uint(at+1, 8), uint32(d.uint(at+9, 4))}.accept(v)
	case KindPID:
		PID{uint32(d.uint(at+1, 4))}.accept(v)
	case KindNewCPUID:
		NewCPUID{uint16(d.uint(at+1, 2)), d.uint(at+3, 8)}.accept(v)
	case KindTSCWrap:
		TSCWrap{d.uint(at+1, 8)}.accept(v)
	case KindCallArg:
		CallArg{d.uint(at+1, 8)}.accept(v)
	default:
		return d.decodeEvent(kind, v)
	}
	return nil
}

func (d *Decoder) decodeFunction(v *Visitor) error {
	at := d.start
	if err := d.take(kindFunction, FunctionSize); err != nil {
		return err
	}
	w := Word(d.uint(at, 4))
	r := Function{w.Kind(), w.FuncID(), uint32(d.uint(at+4, 4))}
	if d.topDown {
		r.Kind, r.ID = FunctionKind(w>>28), uint32(w)&MaxFuncID
	}
	switch {
	case r.Kind > EntryArg:
		return damage(at, "Function kind", "%d is unknown, the highest is %d", r.Kind, EntryArg)
	case r == Function{}:
		// Ids start at 1, so this is a hole in the file.
		return damage(at, "Function", "all of its bytes are zero")
	}
	r.accept(v)
	return nil
}

func (d *Decoder) decodeEvent(kind MetadataKind, v *Visitor) error {
	at, size := d.start, d.uint(d.start+1, 4)
	if room, of := d.room(); size > uint64(room) {
		return damage(at+1, kindNames[kind]+" size", "claims %d bytes, the %s has %d left", size, of, room)
	}
	data := d.log[d.pos : d.pos+int(size) : d.pos+int(size)]
	d.pos += len(data)
	switch {
	case kind == KindTypedEvent:
		TypedEvent{int32(d.uint(at+5, 4)), uint16(d.uint(at+9, 2)), data}.accept(v)
	case d.header.Version >= 5:
		CustomEventV5{int32(d.uint(at+5, 4)), data}.accept(v)
	default:
		CustomEvent{d.uint(at+5, 8), uint16(d.uint(at+13, 2)), data}.accept(v)
	}
	return nil
}

// take passes over the fixed part of a record, if it is all there and in its place.
func (d *Decoder) take(kind MetadataKind, size int) error {
	if room, of := d.room(); size > room {
		return damage(d.start, kindNames[kind], "the %s ends after %d of its %d bytes", of, room, size)
	}
	if err := d.order.step(kind); err != nil {
		return damage(d.start, "record order", "%v", err)
	}
	d.pos += size
	return nil
}

// room returns the number of bytes left, and what limits it.
func (d *Decoder) room() (size int, of string) {
	if d.end < len(d.log) {
		return d.end - d.pos, "block"
	}
	return len(d.log) - d.pos, "file"
}
