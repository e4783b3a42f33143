package logwriter

import (
	"sync/atomic"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

// Config is what a Session records with.
type Config struct {
	Queue     *bufferqueue.Queue
	Clock     tsc.Clock
	Threshold uint64 // ticks; shorter calls are erased
	Functions int    // one more than the highest function id
	Frames    *Frames
	Brake     Brake
}

// A Session is one spell of recording. At most one is active in a process.
type Session struct {
	config   Config
	mem      []byte  // the lanes, the owners and the counts of erased calls
	erased   uintptr // where those counts start
	maxEvent int

	// Atomic.
	lanesUsed uint64 // one more than the highest lane that has had a buffer
	filled    uint64 // buffers, since the last ReleaseBrake
	braking   uint64
}

// Ps share tables of erased calls in groups, to bound their size. The counts
// steer the governor, which can bear an increment lost to a race.
const erasedTables = 16

// The state that probes read. Start stores it before laneCount, and Stop clears
// laneCount and waits for a barrier before it touches the rest.
var (
	laneCount uint64  // 0 while nothing records
	lanes     uintptr // a lane for each P
	owners    uintptr // for each goroutine id modulo ownerCount, id<<16 | the mark of its last lane
	current   *Session

	// beyond is set by a probe on a P past the last lane.
	beyond uint64
)

const (
	laneShift  = 12
	laneSize   = 1 << laneShift
	ownerCount = 1 << 16
)

//go:nosplit
//go:norace
func ownerAddress(goroutine uint64) uintptr { return owners + uintptr(goroutine%ownerCount)*8 }

// Start makes probes record into c.Queue. The caller orders calls of Start and Stop.
func Start(c Config) (*Session, error) {
	const tables = bufferqueue.MaxCPUs*laneSize + ownerCount*8
	mem, err := raw.Map(tables + erasedTables*c.Functions*4)
	if err != nil {
		return nil, err
	}
	s := &Session{config: c, mem: mem, erased: raw.Address(mem) + tables, maxEvent: min(MaxEventSize, c.Queue.Geometry().BufferSize-eventSize(0, 0))}
	current, lanes, beyond = s, raw.Address(mem), 0
	owners = lanes + bufferqueue.MaxCPUs*laneSize
	atomic.StoreUint64(&laneCount, bufferqueue.MaxCPUs)
	return s, nil
}

// Stop ends the recording and finalizes the queue. When it returns, no probe is writing.
func (s *Session) Stop() {
	atomic.StoreUint64(&laneCount, 0)
	goruntime.Barrier()
	s.config.Queue.Finalize()
	current = nil
	raw.Unmap(s.mem)
}

// Active reports whether a Session is recording.
//
//go:norace
func Active() bool { return laneCount != 0 }

// Overrun reports whether a P past bufferqueue.MaxCPUs has run a probe, and so lost records.
func (s *Session) Overrun() bool { return raw.Load(&beyond) != 0 }

// TakeErased adds each function's erased calls since the last time to counts,
// which is indexed by id.
func (s *Session) TakeErased(counts []uint64) {
	all := raw.View[uint32](raw.Bytes(s.erased, erasedTables*s.config.Functions*4))
	for table := range min(erasedTables, len(s.config.Queue.Accounts(nil))) {
		row := all[table*s.config.Functions:][:len(counts)]
		for id, n := range row {
			if n != 0 {
				counts[id] += uint64(n)
				row[id] = 0
			}
		}
	}
}

// Record writes a function record for the running goroutine, as a probe would.
func Record(kind records.FunctionKind, id uint32) {
	word := uint32(records.FunctionWord(kind, id, 0))
	if kind == records.Exit {
		recordExit(word)
	} else {
		recordEntry(word)
	}
}
