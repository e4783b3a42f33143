package pattern

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzMatch(f *testing.F) {
	for _, pattern := range []string{"", "*", "**", "main.*", "*.serve", "net/http.(*conn).serve", "a*a", "a*b*a", "*ab*b", "[a]?", "*.(*).serve", "*(**)*"} {
		for _, name := range []string{"", "a", "aa", "ab", "aba", "abb", "main.f", "xmain.f", "net/http.(*conn).serve", "net/http.(*myconn).serve", "[a]?"} {
			f.Add(pattern, name)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		var source strings.Builder
		for i, literal := range strings.Split(pattern, "*") {
			if receiver := strings.HasSuffix(source.String(), "(") && literal != "" && literal[0] != ')'; receiver {
				source.WriteString(`\*`)
			} else if i > 0 {
				source.WriteString(`.*`)
			}
			source.WriteString(regexp.QuoteMeta(literal))
		}
		re, err := regexp.Compile(`(?s)^` + source.String() + `$`)
		if err != nil || !utf8.ValidString(name) {
			t.Skip("regexp takes only UTF-8")
		}
		if got, want := matchAny([]string{pattern}, name), re.MatchString(name); got != want {
			t.Errorf("Match(%q, %q) = %v, want %v", pattern, name, got, want)
		}
	})
}
