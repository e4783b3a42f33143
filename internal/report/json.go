package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/contrail/contrail/trace"
)

// A Source says, in a JSON report, which trace its figures come from.
type Source struct {
	Files    []string  `json:"files"`
	Program  string    `json:"program,omitempty"`
	PID      uint32    `json:"pid,omitempty"`
	Start    time.Time `json:"start,omitzero"`
	WindowNS int64     `json:"window_ns"`
	// Notes says what the figures leave out.
	Notes []string `json:"notes"`
}

// NewSource describes what f keeps of t.
func NewSource(t *trace.Trace, f trace.Filter, calls *Coverage) Source {
	s := Source{Files: t.Files, WindowNS: Nanos(t, t.End-t.Start), Notes: append([]string{}, Lacks(t, f, calls)...)}
	if s.Start, _ = t.Time(t.Start); t.Info != nil {
		s.Program, s.PID = t.Info.Program, t.Info.PID
	}
	return s
}

// Nanos converts a length of time in t to nanoseconds.
func Nanos[N uint64 | float64](t *trace.Trace, ticks N) int64 {
	const most = 1<<63 - 1024 // the largest float64 that fits
	return int64(max(min(math.Round(float64(ticks)*(1e9/float64(t.Frequency()))), most), -most))
}

// WriteJSON writes a report for programs, indented so that people can read it too.
func WriteJSON(w io.Writer, report any) error {
	text, err := json.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = w.Write(append(SafeJSON(text), '\n'))
	}
	return err
}

// SafeJSON escapes the characters that package json lets through and a terminal would act on.
func SafeJSON(text []byte) []byte {
	unsafe := func(r rune) bool { return r > '~' && !strconv.IsGraphic(r) }
	var safe []byte
	for {
		i := bytes.IndexFunc(text, unsafe)
		if i < 0 {
			return append(safe, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		safe, text = append(safe, text[:i]...), text[i+size:]
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
}
