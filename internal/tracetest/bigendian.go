package tracetest

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/contrail/contrail/records"
)

// BigEndian rewrites a sound log in the other byte order. With topDown, bit
// fields start at the top bit, as a big-endian compiler has them; without, they
// are where llvm-xray looks for them.
func BigEndian(tb testing.TB, log []byte, topDown bool) []byte {
	tb.Helper()
	out := slices.Clone(log)
	swap := func(at int, sizes ...int) {
		for _, size := range sizes {
			slices.Reverse(out[at : at+size])
			at += size
		}
	}
	if swap(0, 2, 2, 4, 8); topDown {
		out[4], out[7] = log[4]<<7|log[4]&2<<5, 0
	}
	if records.LogType(log[2]) == records.TypeBasic {
		for at := records.HeaderSize; at < len(log); at += 32 {
			if log[at] == 0 {
				swap(at, 2, 1, 1, 4, 8, 4, 4)
			} else {
				swap(at, 2, 2, 4, 4, 4, 8)
			}
		}
		return out
	}
	d, err := records.NewDecoder(log)
	if err != nil {
		tb.Fatal(err)
	}
	for r, err := range d.All() {
		if err != nil {
			tb.Fatal(err)
		}
		at, _ := d.Extent()
		switch r := r.(type) {
		case records.Function:
			if swap(at, 4, 4); topDown {
				binary.BigEndian.PutUint32(out[at:], uint32(r.Kind)<<28|r.ID)
			}
			continue
		case records.NewBuffer, records.PID:
			swap(at+1, 4)
		case records.NewCPUID:
			swap(at+1, 2, 8)
		case records.CustomEvent:
			swap(at+1, 4, 8, 2)
		case records.CustomEventV5, records.TypedEvent:
			swap(at+1, 4, 4, 2)
		default:
			swap(at+1, 8, 4)
		}
		if topDown {
			out[at] = 0x80 | out[at]>>1
		}
	}
	return out
}
