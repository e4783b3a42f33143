package pattern

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzMatch(f *testing.F) {
	for _, pattern := range []string{"", "*", "**", "main.*", "*.serve", "net/http.(*conn).serve", "a*a", "a*b*a", "*ab*b", "[a]?"} {
		for _, name := range []string{"", "a", "aa", "ab", "aba", "abb", "main.f", "xmain.f", "net/http.(*conn).serve", "[a]?"} {
			f.Add(pattern, name)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		re, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`)
		if err != nil || !utf8.ValidString(name) {
			t.Skip("regexp takes only UTF-8")
		}
		if got, want := MatchAny([]string{pattern}, name), re.MatchString(name); got != want {
			t.Errorf("Match(%q, %q) = %v, want %v", pattern, name, got, want)
		}
	})
}
