package records

import "fmt"

// Two states of a Verifier beyond the kinds of metadata record.
const (
	kindFunction = KindPID + 1 + iota
	kindCount
)

var kindNames = [kindCount]string{
	KindNewBuffer: "NewBuffer", KindEndOfBuffer: "EndOfBuffer", KindNewCPUID: "NewCPUID", KindTSCWrap: "TSCWrap",
	KindWallclock: "Wallclock", KindCustomEvent: "CustomEvent", KindCallArg: "CallArg",
	KindBufferExtents: "BufferExtents", KindTypedEvent: "TypedEvent", KindPID: "PID", kindFunction: "Function",
}

const (
	opening = 1<<KindBufferExtents | 1<<KindNewBuffer
	inBody  = opening | 1<<KindEndOfBuffer | 1<<KindNewCPUID | 1<<KindTSCWrap | 1<<KindCustomEvent | 1<<KindTypedEvent | 1<<kindFunction
)

// successors has, for each kind, a bit for each kind that may follow it.
var successors = [kindCount]uint16{
	KindBufferExtents: opening,
	KindNewBuffer:     1 << KindWallclock,
	KindWallclock:     1<<KindPID | 1<<KindNewCPUID,
	KindPID:           1 << KindNewCPUID,
	KindNewCPUID:      inBody,
	KindTSCWrap:       inBody,
	KindCustomEvent:   inBody,
	KindTypedEvent:    inBody,
	kindFunction:      inBody | 1<<KindCallArg,
	KindCallArg:       inBody | 1<<KindCallArg,
	KindEndOfBuffer:   opening,
}

// A Verifier checks that records come in a legal order. The zero value stands
// at the start of a log.
type Verifier struct {
	last    MetadataKind
	allowed uint16 // successors[last], or 0 at the start
}

// Check takes the next record. If it may not stand here, the error names it
// and the record before it, and the Verifier stays as it was.
func (v *Verifier) Check(r Record) error {
	if _, ok := r.(Function); ok {
		return v.step(kindFunction)
	}
	var head [MetadataSize]byte
	return v.step(MetadataKind(r.Append(head[:0])[0] >> 1))
}

// End reports whether the log may end here.
func (v *Verifier) End() error {
	if !v.allows(KindNewBuffer) {
		return fmt.Errorf("the block ends after %s, before its NewCPUID", kindNames[v.last])
	}
	return nil
}

func (v *Verifier) allows(kind MetadataKind) bool {
	if v.allowed == 0 {
		return opening>>kind&1 != 0
	}
	return v.allowed>>kind&1 != 0
}

func (v *Verifier) step(kind MetadataKind) error {
	switch {
	case v.allows(kind):
		v.last, v.allowed = kind, successors[kind]
		return nil
	case v.allowed == 0:
		return fmt.Errorf("%s cannot open a block", kindNames[kind])
	}
	return fmt.Errorf("%s cannot follow %s", kindNames[kind], kindNames[v.last])
}
