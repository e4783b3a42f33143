// Package yamltext writes strings into the one-line YAML records of llvm-xray,
// which an encoder would be too slow for and would lay out differently.
package yamltext

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Append appends s as a scalar that reads back as the same bytes.
func Append(b []byte, s string) []byte {
	switch {
	case isPlain(s):
		return append(b, s...)
	case !utf8.ValidString(s):
		return append(base64.StdEncoding.AppendEncode(append(b, "!!binary '"...), []byte(s)), '\'')
	case strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }):
		return strconv.AppendQuote(b, s) // YAML has all of Go's escapes
	}
	return append(append(append(b, '\''), strings.ReplaceAll(s, "'", "''")...), '\'')
}

var keywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

func isPlain(s string) bool {
	for i, c := range []byte(s) {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789_-.", rune(c))) {
			return false
		}
	}
	return s != "" && !slices.ContainsFunc(keywords, func(k string) bool { return strings.EqualFold(k, s) })
}

// Brief cuts a decoder's list of complaints down to the first.
func Brief(err error) error {
	if list, ok := errors.AsType[*yaml.TypeError](err); ok && len(list.Errors) > 0 {
		return fmt.Errorf("yaml: %s", list.Errors[0])
	}
	return err
}
