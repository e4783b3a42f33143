package convert

import (
	"math/bits"
	"strconv"

	"github.com/contrail/contrail/trace"
)

// micros writes ticks as microseconds. It works in integers: a float64 cannot
// hold Unix nanoseconds to better than 256.
type micros struct {
	frequency uint64
	decimals  int
	perSecond uint64 // units of the last decimal

	// The latest whole second, in ticks and as text.
	second uint64
	text   []byte
}

func newMicros(t *trace.Trace) micros {
	if t.Header.Version < 3 {
		return micros{frequency: t.Frequency(), decimals: 3, perSecond: 1e9}
	}
	return micros{frequency: t.Frequency(), decimals: 4, perSecond: 1e10}
}

func (m *micros) append(b []byte, ticks uint64) []byte {
	if ticks < m.second || ticks-m.second >= m.frequency {
		m.second, m.text = ticks-ticks%m.frequency, m.text[:0]
		if m.second > 0 {
			m.text = strconv.AppendUint(m.text, ticks/m.frequency, 10)
		}
	}
	hi, lo := bits.Mul64(ticks-m.second, m.perSecond)
	lo, carry := bits.Add64(lo, m.frequency/2, 0)
	units, _ := bits.Div64(hi+carry, lo, m.frequency)
	// A leading 1 makes the zeros after it come out, and is then dropped.
	var room [20]byte
	digits := strconv.AppendUint(room[:0], m.perSecond+min(units, m.perSecond-1), 10)[1:]
	whole := digits[:len(digits)-m.decimals]
	for len(m.text) == 0 && len(whole) > 1 && whole[0] == '0' {
		whole = whole[1:]
	}
	return append(append(append(append(b, m.text...), whole...), '.'), digits[len(digits)-m.decimals:]...)
}
