// Package origin tells a program's own functions from those of its libraries.
package origin

import (
	"strings"

	"github.com/contrail/contrail/records"
)

// IsOwn reports whether a function is of the program's main package or module or,
// in a test, of a package with the name of the one under test. Info may be nil.
func IsOwn(info *records.Info, function string) bool {
	if info == nil {
		return false
	}
	folder := strings.LastIndexByte(function, '/') + 1
	name, _, _ := strings.Cut(function[folder:], ".")
	name = strings.ReplaceAll(name, "%2e", ".") // as the linker spells a dot in a path's last element
	path := function[:folder] + name
	if info.Module != "" && strings.HasPrefix(path+"/", info.Module+"/") {
		return true
	}
	if tested, isTest := strings.CutSuffix(info.Program, ".test"); isTest {
		return strings.TrimSuffix(name, "_test") == tested // the go command wrote its main
	}
	return path == "main"
}
