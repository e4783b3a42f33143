package pattern

import "strings"

// MatchFunction is MatchAny, but also lets main.Map stand for the generic main.Map[...].
func MatchFunction(patterns []string, name string) bool {
	if MatchAny(patterns, name) {
		return true
	}
	before, after, generic := strings.Cut(name, "[...]")
	return generic && MatchAny(patterns, before+after)
}
