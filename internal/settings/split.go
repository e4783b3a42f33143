package settings

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// maxText bounds the value, and with it the number of patterns to match.
const maxText = 64 << 10

// An item is a word such as "on", or a key with its value.
type item struct {
	key, value string
	pair       bool
}

func separator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// split cuts text at commas and white space, outside quotes.
func split(text string) ([]item, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("it is %d bytes long, and the limit is %d", len(text), maxText)
	}
	// Some files of variables, such as Docker's, keep the quotes around a whole value.
	text = strings.TrimSpace(text)
	if inner, rest, quoted, closed := unquote(text); quoted && closed && rest == "" {
		text = inner
	}
	var items []item
	for {
		if text = strings.TrimLeftFunc(text, separator); text == "" {
			return items, nil
		}
		var it item
		key, value, found := strings.Cut(text, "=")
		if key = strings.TrimSpace(key); found && !strings.ContainsFunc(key, separator) {
			it.key, it.pair, text = key, true, value
			// In "dir= mode=ring" the value is missing, not "mode=ring".
			if spaced := strings.TrimLeftFunc(value, unicode.IsSpace); !strings.Contains(word(spaced), "=") {
				text = spaced
			}
		}
		inner, rest, quoted, closed := unquote(text)
		switch {
		case quoted && (!closed || word(rest) != ""):
			return nil, fmt.Errorf("%s=%s: want a closing quote at the value's end", it.key, shown(it.key, word(text)))
		case quoted:
			it.value, text = inner, rest
		default:
			it.value = word(text)
			text = text[len(it.value):]
			if _, after, _ := strings.Cut(it.value, ";"); strings.Contains(after, "=") {
				return nil, fmt.Errorf("%s=%s: want commas or spaces between settings, not semicolons", it.key, shown(it.key, it.value))
			}
			// "64 KiB" and "2 %" are one value.
			if next := strings.TrimLeft(text, " "); it.pair && isUnit(word(next)) {
				it.value, text = it.value+" "+word(next), next[len(word(next)):]
			}
		}
		items = append(items, it)
	}
}

func word(text string) string {
	if end := strings.IndexFunc(text, separator); end >= 0 {
		return text[:end]
	}
	return text
}

func unquote(text string) (inner, rest string, quoted, closed bool) {
	if text == "" || text[0] != '"' && text[0] != '\'' {
		return "", "", false, false
	}
	inner, rest, closed = strings.Cut(text[1:], text[:1])
	return inner, rest, true, closed
}

// quote makes a value read back as itself. One with both kinds of quote was given bare.
func quote(value string) string {
	switch {
	case value != "" && !strings.ContainsFunc(value, separator) && !strings.ContainsAny(value, `"';`),
		strings.Contains(value, `"`) && strings.Contains(value, "'"):
		return value
	case strings.Contains(value, `"`):
		return "'" + value + "'"
	}
	return `"` + value + `"`
}

func isUnit(word string) bool {
	return slices.Contains([]string{"%", "b", "k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib", "us", "µs", "ms", "s"}, strings.ToLower(word))
}
