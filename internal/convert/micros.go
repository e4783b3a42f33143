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
	units = min(units, m.perSecond-1)
	whole, fraction := units/10_000, units%10_000
	if m.decimals == 3 {
		whole, fraction = units/1000, units%1000*10
	}
	if len(m.text) == 0 {
		b = strconv.AppendUint(b, whole, 10)
	} else {
		b = appendPair(appendPair(appendPair(append(b, m.text...), whole/10_000), whole/100%100), whole%100)
	}
	b = appendPair(appendPair(append(b, '.'), fraction/100), fraction%100)
	return b[:len(b)-4+m.decimals]
}

// appendPair appends a number below 100 as two digits.
func appendPair(b []byte, n uint64) []byte { return append(b, '0'+byte(n)/10, '0'+byte(n)%10) }
