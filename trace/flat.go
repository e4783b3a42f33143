package trace

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/contrail/contrail/records"
)

// A flatLog turns a log without blocks, in which each record has its own thread
// and time, into FDR blocks. Walks then know one format.
type flatLog struct {
	trace   *Trace
	source  *source
	threads map[[2]uint32]*flatThread
	order   []*flatThread
	done    []Block
	current *flatThread
}

type flatThread struct {
	block Block
	data  []byte
	clock uint64
	cpu   uint16
}

// flatBlockSize is where a block ends, so that a long thread is never copied to make room.
const flatBlockSize = 256 << 10

// A run is a number of records of one thread that stand together in the file.
type run struct{ process, thread, count uint32 }

// at prepares for a record of a thread, and returns the delta that it must carry.
func (l *flatLog) at(process, thread uint32, cpu uint16, tsc, maxDelta uint64) uint32 {
	t, th := l.trace, l.current
	if th == nil || th.block.Thread != thread || th.block.Process != process || t.runs[len(t.runs)-1].count == math.MaxUint32 {
		key := [2]uint32{process, thread}
		if th = l.threads[key]; th == nil {
			th = &flatThread{clock: tsc, cpu: cpu}
			th.block = Block{Thread: thread, Process: process, Start: tsc, goroutine: uint64(thread), clock: tsc, cpu: cpu}
			l.threads[key], l.order = th, append(l.order, th)
		}
		l.current, t.runs = th, append(t.runs, run{process, thread, 0})
	}
	t.runs[len(t.runs)-1].count++
	if len(th.data) >= flatBlockSize {
		l.endBlock(th)
		th.data = make([]byte, 0, flatBlockSize+4*records.MetadataSize)
		th.block.Start, th.block.clock, th.block.cpu, th.block.records = tsc, th.clock, th.cpu, 0
	}
	delta := tsc - th.clock
	if tsc < th.clock {
		t.Lacks.BackSteps++
	}
	if tsc < th.clock || delta > maxDelta || cpu != th.cpu {
		th.data, delta = records.NewCPUID{CPU: cpu, TSC: tsc}.Append(th.data), 0
	}
	th.clock, th.cpu, th.block.End = tsc, cpu, max(th.block.End, tsc)
	return uint32(delta)
}

func (l *flatLog) function(process, thread uint32, cpu uint16, tsc uint64, kind records.FunctionKind, id uint32) {
	delta := l.at(process, thread, cpu, tsc, math.MaxUint32)
	l.current.data = records.FunctionWord(kind, id, delta).Append(l.current.data)
	l.current.block.records++
}

// add appends a record to the thread of the latest one.
func (l *flatLog) add(r records.Record) { l.current.data = r.Append(l.current.data) }

func (l *flatLog) endBlock(th *flatThread) {
	th.block.Offset, th.block.Size = len(l.done), len(th.data)
	l.done, l.source.bodies = append(l.done, th.block), append(l.source.bodies, th.data)
}

func (l *flatLog) blocks() []Block {
	for _, th := range l.order {
		l.endBlock(th)
	}
	return l.done
}

func (t *Trace) newFlatLog(s *source) *flatLog {
	return &flatLog{trace: t, source: s, threads: make(map[[2]uint32]*flatThread)}
}

// basicSize is the size of every record of a basic-mode log.
const basicSize = 32

// indexBasic reads a basic-mode log. Its records stand alone, so a damaged one costs only itself.
func (t *Trace) indexBasic(s *source, order binary.ByteOrder) []Block {
	l := t.newFlatLog(s)
	var called uint32 // by the latest record, if that is an entry
	for at := records.HeaderSize; at < len(s.data); at += basicSize {
		damage := func(offset int, field, format string, args ...any) {
			t.Lacks.addDamage(s.name, &records.FormatError{Offset: int64(at + offset), Field: field, Problem: fmt.Sprintf(format, args...)})
			called = 0
		}
		r := s.data[at:]
		if len(r) < basicSize {
			damage(0, "record", "the file ends after %d of its %d bytes", len(r), basicSize)
			break
		}
		if at%stride == 0 {
			t.touch(s, stride)
		}
		recordType, kind, id := order.Uint16(r), records.FunctionKind(r[3]), order.Uint32(r[4:])
		switch {
		case recordType > 1:
			damage(0, "record type", "%d is unknown, the highest is 1", recordType)
		case id == 0 || id > records.MaxFuncID:
			damage(4, "function id", "%d is not from 1 to %d", int32(id), records.MaxFuncID)
		case recordType == 1 && (id != called || order.Uint32(r[8:]) != l.current.block.Thread):
			damage(4, "argument", "no entry to function %d comes before it", id)
		case recordType == 1:
			l.add(records.CallArg{Value: order.Uint64(r[16:])})
		case kind > records.EntryArg:
			damage(3, "function kind", "%d is unknown, the highest is %d", kind, records.EntryArg)
		default:
			var process uint32
			if t.Header.Version >= 3 {
				process = order.Uint32(r[20:])
			}
			l.function(process, order.Uint32(r[16:]), uint16(r[2]), order.Uint64(r[8:]), kind, id)
			if called = 0; isEntry(kind) {
				called = id
			}
		}
	}
	return l.blocks()
}

func isEntry(kind records.FunctionKind) bool {
	return kind == records.Entry || kind == records.EntryArg
}
