package records

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// MaxLabel is the most bytes that an Event's name or a Tag's key holds.
const MaxLabel = 255

// ErrUnknownNote marks a note of a kind that a later release added. Readers skip it.
var ErrUnknownNote = errors.New("unknown kind of note")

// AppendNote appends n to b as the payload of a custom event.
func AppendNote(b []byte, n Note) []byte {
	c := codec{data: append(b, n.kind())}
	n.fields(&c)
	return c.data
}

// AppendNoteEvent appends a whole custom event that carries n.
func AppendNoteEvent(b []byte, tsc uint64, cpu uint16, n Note) []byte {
	head := len(b)
	b = AppendNote(Packed{}.Append(b), n)
	PackCustomEvent(uint32(len(b)-head-MetadataSize), tsc, cpu).Append(b[:head])
	return b
}

// ParseNote decodes the payload of a custom event. It ignores bytes after the
// fields that it knows, so a later release may add fields at the end.
func ParseNote(payload []byte) (Note, error) {
	if len(payload) == 0 {
		return nil, errors.New("empty note")
	}
	n := newNote(payload[0])
	if n == nil {
		return nil, fmt.Errorf("%w %q", ErrUnknownNote, payload[0])
	}
	c := codec{data: payload[1:], reading: true}
	if n.fields(&c); c.damaged {
		return nil, fmt.Errorf("note %q of %d bytes has a field that is cut or out of range", payload[0], len(payload))
	}
	return n, nil
}

// A codec moves fields to or from bytes, so that one list of a note's fields
// serves both directions.
type codec struct {
	data    []byte // what has been written, or what is left to read
	reading bool
	damaged bool
}

func numbers[T ~uint32 | ~uint64 | ~int64](c *codec, fields ...*T) {
	for _, f := range fields {
		if !c.reading {
			c.data = binary.AppendUvarint(c.data, uint64(*f))
			continue
		}
		v, n := binary.Uvarint(c.data)
		if *f = T(v); n <= 0 || uint64(*f) != v || *f < 0 {
			c.damaged = true
			return
		}
		c.data = c.data[n:]
	}
}

func (c *codec) flag(f *bool) {
	var v uint32
	if *f {
		v = 1
	}
	if numbers(c, &v); c.reading {
		*f = v != 0
	}
}

func (c *codec) strings(fields ...*string) {
	for _, f := range fields {
		size := uint64(len(*f))
		numbers(c, &size)
		c.text(f, size)
	}
}

func (c *codec) text(f *string, size uint64) {
	switch {
	case !c.reading:
		c.data = append(c.data, (*f)[:size]...)
	case c.damaged || size > uint64(len(c.data)):
		c.damaged = true
	default:
		*f, c.data = string(c.data[:size]), c.data[size:]
	}
}

// labelled is one byte of length, the label, and the value up to the end: a
// layout that the recorder can write without encoding anything.
func (c *codec) labelled(label, value *string) {
	if !c.reading {
		size := min(len(*label), MaxLabel)
		c.data = append(append(append(c.data, byte(size)), (*label)[:size]...), *value...)
		return
	}
	if len(c.data) == 0 {
		c.damaged = true
		return
	}
	size := c.data[0]
	c.data = c.data[1:]
	c.text(label, uint64(size))
	c.text(value, uint64(len(c.data)))
}

// list grows as items are read, so a false count allocates nothing.
func list[T any](c *codec, items *[]T, item func(*T)) {
	count := uint64(len(*items))
	numbers(c, &count)
	for i := uint64(0); i < count && !c.damaged; i++ {
		if c.reading {
			*items = append(*items, *new(T))
		}
		item(&(*items)[i])
	}
}
