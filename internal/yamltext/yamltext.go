// Package yamltext reads and writes YAML as llvm-xray does: a number may stand
// in quotes, and a record takes one line, which an encoder would be too slow for.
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

// Decode is node.Decode, but takes '7' for a number and 'true' for a truth
// value where one is wanted, and gives only the first complaint.
func Decode(node *yaml.Node, v any) error {
	unquote(node)
	err := node.Decode(v)
	if list, ok := errors.AsType[*yaml.TypeError](err); ok && len(list.Errors) > 0 {
		return fmt.Errorf("yaml: %s", list.Errors[0])
	}
	return err
}

// unquote loses nothing: a plain scalar decodes into a string as it is spelled.
func unquote(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Tag == "!!str" {
		if _, err := strconv.ParseUint(node.Value, 0, 64); err == nil || node.Value == "true" || node.Value == "false" {
			node.Tag, node.Style = "", 0
		}
	}
	for _, child := range node.Content {
		unquote(child)
	}
}
