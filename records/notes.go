package records

import "time"

// A Note is the payload of a custom event in a log that Contrail wrote: one
// byte that names its kind, then its fields. docs/format.md has the layout.
//
// The notes about the whole trace stand in two blocks of thread 0: Info,
// Functions and Muted in the file's first block, and Tally in its last. All
// others stand in the block of the goroutine that they concern.
type Note interface {
	kind() byte
	fields(c *codec)
}

// The first bytes of the notes that a program writes through the agent's API.
const (
	NoteEvent = 'L'
	NoteTag   = 'K'
)

// What made Contrail write a file: the values of Info.Cause.
const (
	CauseExit    = "exit"    // main returned or os.Exit was called
	CauseStop    = "stop"    // the program stopped the recorder
	CauseStream  = "stream"  // a part of a stream, with more to come
	CauseAPI     = "api"     // the program asked for a snapshot
	CauseSignal  = "signal"  // the snapshot signal arrived
	CauseHTTP    = "http"    // an endpoint of agent/web
	CauseTrigger = "trigger" // a call passed its limit; see Info.Trigger
	CauseLive    = "live"    // read from the ring of a running process
	CauseCrash   = "crash"   // read from the ring of a dead process
)

// Info describes a file: who wrote it, why, and what span of time it covers.
// Times are ticks on the file's own scale, which all files of one Run share.
type Info struct {
	Program   string
	PID       uint32
	Host      string
	Module    string // the main module's path
	GoVersion string
	Settings  string // as CONTRAIL would spell them, without secrets
	Clock     string // "counter" or "monotonic"

	Run  uint64 // random; the same in all files from one start of the recorder
	Part uint32 // from 1 in a stream, whose parts follow on without overlap; 0 in a snapshot

	Cause   string
	Reason  string // the program's own words for CauseAPI
	Trigger Trigger

	Start, End uint64 // the window in which history is whole
	WallTick   uint64 // the tick at which the wall clock read WallNanos
	WallNanos  uint64 // Unix nanoseconds

	Threshold time.Duration // calls shorter than this left no record
}

// Trigger is the call that caused a snapshot. Function is empty if none did.
type Trigger struct {
	Function   string
	Goroutine  uint64
	Start, End uint64 // End is 0 if the call was still open; Start may precede the window
	Limit      time.Duration
}

// Is reports whether t is the call of a function that a goroutine began at a tick.
func (t Trigger) Is(function string, goroutine, start uint64) bool {
	return t.Function == function && t.Goroutine == goroutine && t.Start == start
}

// Functions names function ids. Ids are dense from 1 and keep their meaning
// through the parts of a stream, but not from one snapshot to the next.
type Functions struct{ List []FunctionName }

// FunctionName is one entry of Functions.
type FunctionName struct {
	ID     uint32
	Name   string
	File   string
	Line   uint32
	Region bool // a named region, not a function
}

// Muted lists the spans of the window in which functions were not patched.
// The counts of those functions are partial.
type Muted struct{ List []MutedSpan }

// MutedSpan is one entry of Muted.
type MutedSpan struct {
	ID       uint32
	From, To uint64
	Budget   bool // the governor muted it; otherwise the program or an operator did
}

// Tally closes a file and accounts for every function record: Written is the
// sum of the other counts. A snapshot counts from the start of the recorder,
// and a part of a stream from the end of the part before.
type Tally struct {
	Written     uint64
	Read        uint64 // in this file as function records or Return notes
	Unpaired    uint64 // in this file as EntryOnly and ExitOnly notes
	Overwritten uint64 // older than the window
	Dropped     uint64 // never stored, for want of a free buffer
	Erased      uint64 // of calls under the threshold
	Gaps        []Span // when records were dropped
}

// Span is a stretch of time in ticks.
type Span struct{ From, To uint64 }

// Anchor opens every goroutine's block, at Info.Start. The shared time is what
// lets llvm-xray account for several threads.
type Anchor struct {
	Goroutine uint64 // the true id if the block's 32-bit thread id is not it; else 0
}

// Resume follows the Anchor in a part of a stream and lists the calls that
// were entered in earlier parts and are still open, outermost first. A call
// that an earlier part left open and that is not listed has lost its exit.
// With no such calls the note is left out.
type Resume struct{ Open []OpenCall }

// OpenCall is one entry of Resume.
type OpenCall struct {
	ID    uint32
	Start uint64
}

// Return is the exit of the call at index Depth of the block's Resume note.
// Resumed calls above it that are still open have lost their exits.
type Return struct {
	Depth   uint32
	Unwound bool
}

// EntryOnly is the entry of a call whose exit is unknown. It takes no part in
// nesting: the calls after it may or may not be its callees.
type EntryOnly struct{ ID uint32 }

// ExitOnly is the exit of a call whose entry is unknown.
type ExitOnly struct{ ID uint32 }

// Event is a custom event from the program, inside the innermost open call.
type Event struct{ Name, Data string }

// Tag labels the innermost open call, for instance with a request id.
type Tag struct{ Key, Value string }

func (*Info) kind() byte      { return 'I' }
func (*Functions) kind() byte { return 'N' }
func (*Muted) kind() byte     { return 'M' }
func (*Tally) kind() byte     { return 'T' }
func (*Anchor) kind() byte    { return 'G' }
func (*Resume) kind() byte    { return 'R' }
func (*Return) kind() byte    { return 'C' }
func (*EntryOnly) kind() byte { return 'B' }
func (*ExitOnly) kind() byte  { return 'E' }
func (*Event) kind() byte     { return NoteEvent }
func (*Tag) kind() byte       { return NoteTag }

func newNote(kind byte) Note {
	switch kind {
	case 'I':
		return new(Info)
	case 'N':
		return new(Functions)
	case 'M':
		return new(Muted)
	case 'T':
		return new(Tally)
	case 'G':
		return new(Anchor)
	case 'R':
		return new(Resume)
	case 'C':
		return new(Return)
	case 'B':
		return new(EntryOnly)
	case 'E':
		return new(ExitOnly)
	case NoteEvent:
		return new(Event)
	case NoteTag:
		return new(Tag)
	}
	return nil
}

func (n *Info) fields(c *codec) {
	c.strings(&n.Program, &n.Host, &n.Module, &n.GoVersion, &n.Settings, &n.Clock, &n.Cause, &n.Reason)
	numbers(c, &n.PID, &n.Part)
	numbers(c, &n.Run, &n.Start, &n.End, &n.WallTick, &n.WallNanos)
	numbers(c, &n.Threshold)
	c.strings(&n.Trigger.Function)
	numbers(c, &n.Trigger.Goroutine, &n.Trigger.Start, &n.Trigger.End)
	numbers(c, &n.Trigger.Limit)
}

func (n *Functions) fields(c *codec) {
	list(c, &n.List, func(f *FunctionName) {
		numbers(c, &f.ID, &f.Line)
		c.flag(&f.Region)
		c.strings(&f.Name, &f.File)
	})
}

func (n *Muted) fields(c *codec) {
	list(c, &n.List, func(m *MutedSpan) {
		numbers(c, &m.ID)
		numbers(c, &m.From, &m.To)
		c.flag(&m.Budget)
	})
}

func (n *Tally) fields(c *codec) {
	numbers(c, &n.Written, &n.Read, &n.Unpaired, &n.Overwritten, &n.Dropped, &n.Erased)
	list(c, &n.Gaps, func(s *Span) { numbers(c, &s.From, &s.To) })
}

func (n *Resume) fields(c *codec) {
	list(c, &n.Open, func(o *OpenCall) {
		numbers(c, &o.ID)
		numbers(c, &o.Start)
	})
}

func (n *Return) fields(c *codec) {
	numbers(c, &n.Depth)
	c.flag(&n.Unwound)
}

func (n *Anchor) fields(c *codec)    { numbers(c, &n.Goroutine) }
func (n *EntryOnly) fields(c *codec) { numbers(c, &n.ID) }
func (n *ExitOnly) fields(c *codec)  { numbers(c, &n.ID) }
func (n *Event) fields(c *codec)     { c.labelled(&n.Name, &n.Data) }
func (n *Tag) fields(c *codec)       { c.labelled(&n.Key, &n.Value) }
