// Package pattern matches function names against the patterns that users write
// in settings and on the command line.
package pattern

import "strings"

// Match reports whether pattern matches the whole of name. A * matches any
// text, and every other character only itself.
func Match(pattern, name string) bool {
	literal, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return name == literal
	}
	name, ok := strings.CutPrefix(name, literal)
	for ok {
		if literal, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, literal)
		}
		// The leftmost place leaves the most for what follows, so there is no going back.
		_, name, ok = strings.Cut(name, literal)
	}
	return false
}

// MatchAny reports whether one of patterns matches name.
func MatchAny(patterns []string, name string) bool {
	for _, p := range patterns {
		if Match(p, name) {
			return true
		}
	}
	return false
}
