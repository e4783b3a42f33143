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

// String returns the item as an error shows it.
func (it item) String() string {
	return strings.TrimPrefix(it.key+"="+quote(redact(it.key, it.value)), "=")
}

// redact returns as much of a key's value as may go into a log. A token may be under a
// misspelt key, or inside another value for want of the right separator.
func redact(key, value string) string {
	if strings.HasPrefix(strings.ToLower(key), "tok") {
		return "(hidden)"
	}
	value = value[:min(len(value), 200)]
	for end := len("token="); end < len(value); end++ {
		if before := strings.ToLower(value[:end]); strings.HasSuffix(before, "token=") || strings.HasSuffix(before, "token:") {
			return value[:end] + "(hidden)"
		}
	}
	return value
}

// space takes in the byte-order mark, with which some editors start a file.
func space(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func separator(r rune) bool { return r == ',' || space(r) }

// split cuts text at commas and white space, outside quotes.
func split(text string) ([]item, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("it is %d bytes long, and the limit is %d", len(text), maxText)
	}
	// Some files of variables, such as Docker's, keep the quotes around a whole value.
	text = strings.TrimFunc(text, space)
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
			if spaced := strings.TrimLeftFunc(value, space); !strings.Contains(word(spaced), "=") {
				text = spaced
			}
		}
		inner, rest, quoted, closed := unquote(text)
		switch {
		case quoted && (!closed || word(rest) != ""):
			return nil, fmt.Errorf("%v: want a closing quote at the value's end", item{key: it.key, value: word(text)})
		case quoted:
			it.value, text = inner, rest
		default:
			it.value = word(text)
			text = text[len(it.value):]
			_, after, _ := strings.Cut(it.value, ";")
			if strings.Contains(after, "=") || strings.HasSuffix(it.value, ";") && !strings.EqualFold(it.key, "token") {
				return nil, fmt.Errorf("%v: want commas or spaces between settings, not semicolons", it)
			}
			// "64 KiB" and "2 %" are one value.
			if next := strings.TrimLeft(text, " "); it.pair && isUnit(word(next)) {
				it.value, text = it.value+" "+word(next), next[len(word(next)):]
			}
		}
		items = append(items, it)
	}
}

// word returns text up to the first separator.
func word(text string) string {
	if end := strings.IndexFunc(text, separator); end >= 0 {
		return text[:end]
	}
	return text
}

// quotes holds the opening and closing marks. Chat programs and word processors make the last two.
var quotes = [...]struct{ open, close string }{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}}

// unquote cuts a quoted value off the front of text, if one starts there.
func unquote(text string) (inner, rest string, quoted, closed bool) {
	for _, q := range quotes {
		if after, found := strings.CutPrefix(text, q.open); found {
			inner, rest, closed = strings.Cut(after, q.close)
			return inner, rest, true, closed
		}
	}
	return "", "", false, false
}

// quote makes a value read back as itself. One with every kind of quote was given bare.
func quote(value string) string {
	if value == "" || strings.ContainsFunc(value, separator) || strings.ContainsAny(value, `"'“‘;`) {
		for _, q := range quotes {
			if !strings.Contains(value, q.close) {
				return q.open + value + q.close
			}
		}
	}
	return value
}

func isUnit(word string) bool {
	return slices.Contains([]string{"%", "b", "k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib", "us", "µs", "ms", "s"}, strings.ToLower(word))
}
