package report

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/contrail/contrail/internal/display"
)

var (
	// Graphviz reads backslash escapes and HTML entities inside quotes.
	dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "<", "&lt;", ">", "&gt;")
	// In a record shape, these divide fields.
	recordEscaper = strings.NewReplacer("{", `\{`, "}", `\}`, "|", `\|`)
)

// longestName bounds a name that is written many times over. Graphviz also refuses a string of over 16 KiB.
const longestName = 1000

// dotText returns s as it must stand between quotes.
func dotText(s string) string { return dotEscaper.Replace(display.Safe(cutAfter(s, longestName))) }

func cutAfter(s string, limit int) string {
	for at := range s {
		if limit--; limit < 0 {
			return s[:at] + "..."
		}
	}
	return s
}

// vertexLabel returns a name, perhaps as a record with a value below it.
func (style GraphStyle) vertexLabel(name string, withValue bool, value string) string {
	if utf8.RuneCountInString(name) > style.NameLimit {
		name = cutAfter(display.ShortName(name), style.NameLimit)
	}
	if name = dotText(name); style.VertexLabel != None {
		name = recordEscaper.Replace(name)
	}
	if withValue {
		return "{" + name + "|" + value + "}"
	}
	return name
}

// A gradient is evenly spaced colors, as 0xRRGGBB.
type gradient []uint32

// The OrRd and PiYG schemes of Cynthia Brewer's ColorBrewer, which llvm-xray uses too.
var (
	orangeRed = gradient{0xFFF7EC, 0xFEE8C8, 0xFDD49E, 0xFDBB84, 0xFC8D59, 0xEF6548, 0xD7301F, 0xB30000, 0x7F0000}
	pinkGreen = gradient{0x8E0152, 0xC51B7D, 0xDE77AE, 0xF1B6DA, 0xFDE0EF, 0xF7F7F7, 0xE6F5D0, 0xB8E186, 0x7FBC41, 0x4D9221, 0x276419}
)

// at returns the color at a point from 0 to 1.
func (g gradient) at(point float64) string {
	point = min(max(point, 0), 1) * float64(len(g)-1)
	i := min(int(point), len(g)-2)
	var mixed uint32
	for shift := 0; shift < 24; shift += 8 {
		from, to := float64(uint8(g[i]>>shift)), float64(uint8(g[i+1]>>shift))
		mixed |= uint32(from+(to-from)*(point-float64(i))+0.5) << shift
	}
	return fmt.Sprintf("#%06X", mixed)
}
