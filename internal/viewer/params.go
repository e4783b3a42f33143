package viewer

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// params reads a request's query. A bad value gives its default, and sets err.
type params struct {
	url.Values
	err error
}

func (p *params) parse(key, text string, low, high, otherwise int64) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < low || n > high {
		p.err = cmp.Or(p.err, fmt.Errorf("%s=%.40q: want a whole number from %d to %d", key, text, low, high))
		return otherwise
	}
	return n
}

func (p *params) number(key string, low, high, otherwise int64) int64 {
	if !p.Has(key) {
		return otherwise
	}
	return p.parse(key, p.Get(key), low, high, otherwise)
}

func (p *params) integer(key string, low, high int64, otherwise int) int {
	return int(p.number(key, low, high, int64(otherwise)))
}

func (p *params) integers(key string) []int {
	var list []int
	for text := range strings.FieldsFuncSeq(p.Get(key), func(r rune) bool { return r == ',' }) {
		list = append(list, int(p.parse(key, text, 0, 1<<31-1, 0)))
	}
	return list
}

// time keeps to a quarter of int64's range, so that margins and differences fit.
func (p *params) time(key string, otherwise int64) int64 {
	return p.number(key, -1<<61, 1<<61, otherwise)
}

// span reads from and to.
func (p *params) span(otherwise span) span {
	s := span{p.time("from", otherwise.Start), p.time("to", otherwise.End)}
	if s.End < s.Start {
		p.err = cmp.Or(p.err, fmt.Errorf("to=%d is before from=%d", s.End, s.Start))
		return otherwise
	}
	return s
}
