// Package pattern matches function names against the patterns that users write
// in settings and on the command line.
package pattern

import "strings"

// Match reports whether pattern matches the whole of name. A * matches any
// text, and every other character only itself. So does the * of a receiver such
// as (*conn), which would otherwise match (*persistConn) too.
func Match(pattern, name string) bool {
	literal, pattern, wild := cut(pattern)
	if !wild {
		return name == literal
	}
	name, ok := strings.CutPrefix(name, literal)
	for ok {
		if literal, pattern, wild = cut(pattern); !wild {
			return strings.HasSuffix(name, literal)
		}
		// The leftmost place leaves the most for what follows, so there is no going back.
		_, name, ok = strings.Cut(name, literal)
	}
	return false
}

// cut cuts a pattern at its first wildcard.
func cut(pattern string) (literal, rest string, wild bool) {
	for i := range len(pattern) {
		if pattern[i] == '*' && (i == 0 || i == len(pattern)-1 || pattern[i-1] != '(' || strings.IndexByte("*)", pattern[i+1]) >= 0) {
			return pattern[:i], pattern[i+1:], true
		}
	}
	return pattern, "", false
}

// MatchFunction reports whether one of patterns matches a function's name. It lets
// main.Map stand for the generic main.Map[...].
func MatchFunction(patterns []string, name string) bool {
	if matchAny(patterns, name) {
		return true
	}
	before, after, generic := strings.Cut(name, "[...]")
	return generic && matchAny(patterns, before+after)
}

func matchAny(patterns []string, name string) bool {
	for _, p := range patterns {
		if Match(p, name) {
			return true
		}
	}
	return false
}
