package viewer

import (
	"strconv"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/origin"
)

// longText bounds a name or payload that the page shows in full.
const longText = 4096

// text cuts s to about length bytes, and escapes what is not printable.
func text(s string, length int) string {
	if len(s) > length {
		s = strings.ToValidUTF8(s[:length], "") + "…"
	}
	return display.Safe(s)
}

// A function is what the page shows of one.
type function struct {
	Name   string `json:"name"`
	Short  string `json:"short"`
	Where  string `json:"where,omitempty"`
	Own    bool   `json:"own,omitempty"`    // of the program's own module
	Sought bool   `json:"sought,omitempty"` // the search matches it
}

// names holds the functions that an answer speaks of.
type names map[uint32]*function

func (x *index) function(id uint32) *function {
	f := x.trace.Function(id)
	name := text(f.Name, longText)
	out := &function{Name: name, Short: display.ShortName(name), Own: origin.IsOwn(x.trace.Info, f.Name)}
	if f.File != "" {
		out.Where = text(f.File, longText) + ":" + strconv.Itoa(f.Line)
	}
	return out
}

// name adds a function to an answer's names.
func (x *index) name(to names, id uint32) *function {
	if to[id] == nil {
		to[id] = x.function(id)
	}
	return to[id]
}
