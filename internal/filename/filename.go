// Package filename puts a program's name into the names of its rings and traces.
package filename

import (
	"cmp"
	"strings"
	"unicode"
)

// Safe makes a program's name fit to start a file's name.
func Safe(program string) string {
	const longest = 100
	name := strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(program[:min(len(program), longest)], "_"))
	return cmp.Or(strings.TrimLeft(name, "."), "program")
}
