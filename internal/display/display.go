// Package display turns figures and names into text for people at a terminal.
package display

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/contrail/contrail/trace"
)

// Seconds writes a time with three significant digits, as in 412ns, 1.30ms or 2m05s.
func Seconds(s float64) string {
	switch whole := math.Round(s); {
	case s < 0:
		return "-" + Seconds(-s)
	case s == 0:
		return "0"
	case s < 999.5e-9:
		return string(strconv.AppendInt(make([]byte, 0, 3), int64(math.Round(s*1e9)), 10)) + "ns"
	case s < 999.5e-6:
		return threeDigits(s*1e6, "µs")
	case s < 999.5e-3:
		return threeDigits(s*1e3, "ms")
	case s < 59.95:
		return threeDigits(s, "s")
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", int(whole)/60, int(whole)%60)
	}
	minutes := math.Round(s / 60)
	return fmt.Sprintf("%.0fh%02.0fm", math.Floor(minutes/60), math.Mod(minutes, 60))
}

// threeDigits writes a number from 1 to 999, and its unit.
func threeDigits(v float64, unit string) string {
	point := 1
	for v *= 100; v >= 999.5; v /= 10 {
		point++
	}
	digits := strconv.AppendInt(make([]byte, 0, 8), int64(math.Round(v)), 10)
	if point < len(digits) {
		digits = slices.Insert(digits, point, '.')
	}
	return string(append(digits, unit...))
}

// Ticks writes a length of time in t, or the bare ticks if t does not know their rate.
func Ticks[N uint64 | float64](t *trace.Trace, ticks N) string {
	if t.Header.Frequency == 0 {
		return strconv.FormatFloat(float64(ticks), 'f', 0, 64) + " ticks"
	}
	return Seconds(float64(ticks) / float64(t.Header.Frequency))
}

// Count writes n with commas between thousands.
func Count[N int | uint64](n N) string {
	s := strconv.FormatUint(uint64(n), 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Plural writes a count and its noun, as in "1 call" or "1,200 calls".
func Plural[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Safe returns s with an escape in place of whatever is not printable text, so
// that a name or payload can neither drive a terminal nor break a line.
func Safe(s string) string {
	if _, plain := plainWidth(s); plain {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		text := s[:size]
		if !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			text = strings.Trim(strconv.Quote(text), `"`)
		}
		b.WriteString(text)
		s = s[size:]
	}
	return b.String()
}

// Width returns the terminal columns that s takes.
func Width(s string) int {
	if width, plain := plainWidth(s); plain {
		return width
	}
	return uniseg.StringWidth(s)
}

// plainWidth is the short way for nearly all text: printable ASCII and the µ of a time.
func plainWidth(s string) (width int, plain bool) {
	for _, r := range s {
		if width++; (r < ' ' || r > '~') && r != 'µ' {
			return 0, false
		}
	}
	return width, true
}

// ShortName drops the folders of a Go function's import path:
// "net/http.(*conn).serve" becomes "http.(*conn).serve". A major version stays
// with the folder before it.
func ShortName(name string) string {
	end := strings.IndexAny(name, "([< :")
	if end < 0 {
		end = len(name)
	}
	slash := strings.LastIndexByte(name[:end], '/')
	pkg, _, isGo := strings.Cut(name[slash+1:end], ".")
	if !isGo {
		return name
	}
	if slash > 0 && len(pkg) > 1 && strings.TrimRight(pkg, "0123456789") == "v" {
		slash = strings.LastIndexByte(name[:slash], '/')
	}
	return name[slash+1:]
}

// Fit cuts the middle out of s if it is wider than width.
func Fit(s string, width int) string {
	excess := Width(s) - width
	if excess <= 0 {
		return s
	}
	var b strings.Builder
	keep, at := max(width-1, 0)/2, 0
	for g := uniseg.NewGraphemes(s); g.Next(); at += g.Width() {
		switch {
		case at+g.Width() <= keep || at > keep+excess:
			b.WriteString(g.Str())
		case at <= keep:
			b.WriteString("…")
		}
	}
	return b.String()
}

// FileName returns the last element of a path from any system.
func FileName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// Position returns "file.go:12", or as much of that as is known.
func Position(f trace.Function) string {
	if f.File == "" || f.Line == 0 {
		return FileName(f.File)
	}
	return FileName(f.File) + ":" + strconv.Itoa(f.Line)
}

// Wrap breaks text at spaces into lines that fit a width, or leaves it whole if
// width is 0. Lines after the first begin with indent.
func Wrap(text string, width int, indent string) string {
	if width <= 0 {
		return text
	}
	var b strings.Builder
	column := 0
	for i, word := range strings.Split(text, " ") {
		if i > 0 && column+1+Width(word) > width {
			b.WriteString("\n" + indent)
			column = len(indent)
		} else if i > 0 {
			b.WriteByte(' ')
			column++
		}
		b.WriteString(word)
		column += Width(word)
	}
	return b.String()
}
