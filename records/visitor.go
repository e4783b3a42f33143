package records

// A Visitor holds a function for each kind of record that its user cares about.
// A record whose function is nil goes to Default, if that is set.
type Visitor struct {
	Function      func(Function)
	BufferExtents func(BufferExtents)
	NewBuffer     func(NewBuffer)
	EndOfBuffer   func(EndOfBuffer)
	Wallclock     func(Wallclock)
	PID           func(PID)
	NewCPUID      func(NewCPUID)
	TSCWrap       func(TSCWrap)
	CallArg       func(CallArg)
	CustomEvent   func(CustomEvent)
	CustomEventV5 func(CustomEventV5)
	TypedEvent    func(TypedEvent)

	Default func(Record)
}

// Visit hands each record to the function for its kind.
func (v *Visitor) Visit(records ...Record) {
	for _, r := range records {
		r.accept(v)
	}
}

func deliver[R Record](v *Visitor, f func(R), r R) {
	if f != nil {
		f(r)
	} else if v.Default != nil {
		v.Default(r)
	}
}

func (r Function) accept(v *Visitor)      { deliver(v, v.Function, r) }
func (r BufferExtents) accept(v *Visitor) { deliver(v, v.BufferExtents, r) }
func (r NewBuffer) accept(v *Visitor)     { deliver(v, v.NewBuffer, r) }
func (r EndOfBuffer) accept(v *Visitor)   { deliver(v, v.EndOfBuffer, r) }
func (r Wallclock) accept(v *Visitor)     { deliver(v, v.Wallclock, r) }
func (r PID) accept(v *Visitor)           { deliver(v, v.PID, r) }
func (r NewCPUID) accept(v *Visitor)      { deliver(v, v.NewCPUID, r) }
func (r TSCWrap) accept(v *Visitor)       { deliver(v, v.TSCWrap, r) }
func (r CallArg) accept(v *Visitor)       { deliver(v, v.CallArg, r) }
func (r CustomEvent) accept(v *Visitor)   { deliver(v, v.CustomEvent, r) }
func (r CustomEventV5) accept(v *Visitor) { deliver(v, v.CustomEventV5, r) }
func (r TypedEvent) accept(v *Visitor)    { deliver(v, v.TypedEvent, r) }
