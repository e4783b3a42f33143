package logwriter

// Probes holds the addresses that a patched function's stubs jump to. The
// assembly file of each architecture says how they are called.
type Probes struct {
	Entry, Exit uintptr
	// Leaf is Entry for a function with no stack check, and Inside is Leaf for a
	// place where no register is free.
	//
	// The runtime can preempt a loop that calls only such functions just by a
	// signal, and nearly every signal would land in a probe. So these two do what
	// the signal would have done: when the runtime has asked the goroutine to yield,
	// and would have let it, they enter runtime.asyncPreempt from the patched
	// instruction, which then runs again.
	Leaf, Inside uintptr
}

// The address of runtime.asyncPreempt and the stack that it needs.
var preemptAddress, preemptStack uintptr //nolint:unused // the assembly reads them

// NewProbes returns where the probes are. Call it before any is reachable.
func NewProbes(asyncPreempt, stack uintptr) Probes {
	preemptAddress, preemptStack = asyncPreempt, stack
	entry, exit, leaf, inside := addresses()
	return Probes{entry, exit, leaf, inside}
}
