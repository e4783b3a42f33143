package trace

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/contrail/contrail/internal/yamltext"
)

// yamlItems hands over each item of the list under a line "records:", with the
// number of its first line, and returns the rest of the document.
func yamlItems(document []byte, item func(line int, text []byte)) (rest []byte) {
	inList, indent := false, -1
	pos, number := 0, 0
	start, startNumber := -1, 0 // of the item being gathered
	flush := func() {
		if start >= 0 {
			item(startNumber, document[start:pos])
		}
		start = -1
	}
	for line := range bytes.Lines(document) {
		number++
		text := bytes.TrimLeft(line, " ")
		switch spaces := len(line) - len(text); {
		case !inList:
			inList = string(bytes.TrimRight(line, " \t\r\n")) == "records:"
		case bytes.HasPrefix(line, []byte("...")) || bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("header:")):
			flush()
			inList = false
		case bytes.HasPrefix(text, []byte("- {")) || bytes.HasPrefix(text, []byte("-")) && (indent < 0 || spaces == indent):
			flush()
			start, startNumber, indent = pos, number, spaces
		}
		if pos += len(line); start < 0 {
			rest = append(rest, line...)
		}
	}
	flush()
	return rest
}

// parse reads one item of a YAML list.
func (r *yamlRecord) parse(item []byte) error {
	if *r = blankRecord; r.parsePlain(string(item)) {
		return nil
	}
	var list []yaml.Node
	*r = blankRecord
	err := yaml.Unmarshal(item, &list)
	if err == nil && len(list) != 1 {
		err = errors.New("this is not one record")
	}
	if err == nil {
		err = yamltext.Decode(&list[0], r)
	}
	if err == nil {
		return nil
	}
	// The library counts lines from the item's first.
	problem := err.Error()
	if _, after, ok := strings.Cut(problem, "line "); ok {
		_, problem, _ = strings.Cut(after, ": ")
	}
	return fmt.Errorf("bad record: %s", problem)
}

// parsePlain reads a record as converters write nearly all of them, thirty times
// faster than the library. It declines whatever needs more of YAML.
func (r *yamlRecord) parsePlain(item string) bool {
	fields, opened := strings.CutPrefix(strings.Trim(item, " \r\n"), "- { ")
	fields, closed := strings.CutSuffix(fields, " }")
	ok := opened && closed
	number := func(text string, bits int) uint64 {
		n, err := strconv.ParseUint(text, 10, bits)
		ok = ok && err == nil && (text[0] != '0' || len(text) == 1) // a leading 0 means octal
		return n
	}
	for ok && fields != "" {
		var key, value string
		key, fields, _ = strings.Cut(fields, ": ")
		if quoted, isQuoted := strings.CutPrefix(fields, "'"); isQuoted && (key == "function" || key == "data") {
			value, fields, ok = strings.Cut(quoted, "'")
			var more bool
			fields, more = strings.CutPrefix(fields, ", ")
			ok = ok && (more || fields == "") && !strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' })
		} else {
			value, fields, _ = strings.Cut(fields, ", ")
			ok = value != "" && value[0] != '-' && !strings.EqualFold(value, "null") && !strings.ContainsFunc(value, needsYAML)
		}
		switch key {
		case "type":
			r.Type = uint16(number(value, 16))
		case "func-id":
			r.ID = number(value, 64)
		case "cpu":
			r.CPU = uint16(number(value, 16))
		case "thread":
			r.Thread = number(value, 64)
		case "process":
			r.Process = uint32(number(value, 32))
		case "tsc":
			r.TSC = number(value, 64)
		case "function":
			r.Function = value
		case "kind":
			r.Kind = value
		case "data":
			r.Data = value
		default:
			return false
		}
	}
	return ok
}

func needsYAML(c rune) bool {
	return (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && c != '-' && c != '.' && c != '_'
}
