package export

import (
	"encoding/hex"
	"strings"
)

// A traceContext is a place in a distributed trace.
type traceContext struct {
	trace traceID
	span  spanID
	flags byte
	state string // from a tracestate tag
}

// parseTraceparent reads a W3C traceparent header: version-trace-span-flags.
func parseTraceparent(text string) (c traceContext, ok bool) {
	parts := strings.Split(strings.TrimSpace(text), "-")
	if len(parts) < 4 || len(parts[0]) != 2 || len(parts[3]) != 2 {
		return c, false
	}
	ends, err := hex.DecodeString(parts[0] + parts[3])
	// Version ff is forbidden, and only versions after 00 may add fields.
	if err != nil || ends[0] == 0xff || ends[0] == 0 && len(parts) > 4 {
		return c, false
	}
	c.flags = ends[1]
	ok = decodeID(c.trace[:], []byte(parts[1])) == nil && decodeID(c.span[:], []byte(parts[2])) == nil
	return c, ok && c.trace != traceID{} && c.span != spanID{}
}
