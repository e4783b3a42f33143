// Package settings reads the value of CONTRAIL. docs/settings.md is its manual.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Variable is the name of the environment variable.
const Variable = "CONTRAIL"

// DefaultBufferSize is large enough that changing buffers costs nothing to speak of.
const DefaultBufferSize = 64 << 10

// Settings is a parsed value. Zero stands for "not given" where a default depends on the machine.
type Settings struct {
	On         bool
	Dir        string
	Stream     bool
	Include    []string
	Exclude    []string
	Budget     float64 // a fraction of the process's CPU; 0 if off
	BufferSize int
	BufferMax  int
	Threshold  time.Duration
	Args       []string
	Triggers   []Trigger
	RingDir    string
	MaxDisk    int64
	Signal     string // "USR1" or "USR2"
	Listen     string
	Token      string
	Histograms []string
	Monotonic  bool

	given []string // the pairs but the token, as they would be typed
}

// A Trigger asks for a snapshot when a call of a matching function takes longer than Limit.
type Trigger struct {
	Pattern string
	Limit   time.Duration
}

// String returns the pairs that were given, without the token.
func (s *Settings) String() string {
	if len(s.given) == 0 {
		return "on"
	}
	return strings.Join(s.given, ",")
}

// Encode returns a value of CONTRAIL that turns these settings on in another process,
// whatever its working folder. It has the pairs that were given, Dir, RingDir and the token.
func (s *Settings) Encode() string {
	text := s.String()
	for _, it := range []item{{key: "dir", value: s.Dir}, {key: "ring_dir", value: s.RingDir}, {key: "token", value: s.Token}} {
		if it.value != "" {
			text += "," + it.key + "=" + quote(it.value)
		}
	}
	return text
}

// Parse reads a value of CONTRAIL. An error names the key, the value and what would be accepted.
func Parse(text string) (*Settings, error) {
	s := &Settings{Budget: 0.02, MaxDisk: 1 << 30}
	items, err := split(text)
	if err != nil {
		return nil, err
	}
	var on, off bool
	for i, it := range items {
		if it.pair {
			if err := s.set(it.key, it.value); err != nil {
				return nil, err
			}
			continue
		}
		switch strings.ToLower(it.value) {
		case "on", "1", "true":
			on = true
		case "off", "0", "false", "":
			off = true
		default:
			if i == 0 || !items[i-1].pair {
				return nil, fmt.Errorf("%q is not on, off or key=value", redact("", it.value))
			}
			last := items[i-1] // the word may be the rest of its value
			return nil, fmt.Errorf("%q, after %v, is not key=value; repeat a key for each of its values, and quote a value that holds a comma or a space",
				redact(last.key, it.value), last)
		}
	}
	if on && off {
		return nil, errors.New("it says both on and off")
	}
	s.On = len(items) > 0 && !off
	return s, s.check()
}

func (s *Settings) check() error {
	for _, t := range s.Triggers {
		if t.Limit < s.Threshold {
			return fmt.Errorf("trigger=%s:%v: want a limit no shorter than func_duration_threshold_us, which erases such calls", t.Pattern, t.Limit)
		}
	}
	if int64(cmp.Or(s.BufferSize, DefaultBufferSize))*int64(s.BufferMax) > 16<<30 {
		return fmt.Errorf("buffer_max=%d: want buffer_size times buffer_max to be at most 16GiB", s.BufferMax)
	}
	return nil
}

// keys lists each key with what it accepts.
var keys = [...]struct{ name, want string }{
	{"dir", wantPath},
	{"mode", "ring or stream"},
	{"include", wantPattern},
	{"exclude", wantPattern},
	{"budget", "a percentage above 0 and up to 100, with its sign, such as 2% or 0.5%, or off"},
	{"buffer_size", "a size from 256 bytes to 64MiB, such as 65536, 64k or 64KiB"},
	{"buffer_max", "a number of buffers from 2 to 65536"},
	{"func_duration_threshold_us", "microseconds from 0 to 500000, such as 5"},
	{"args", wantPattern},
	{"trigger", "PATTERN:DURATION, such as main.handle*:250ms"},
	{"ring_dir", wantPath},
	{"max_disk", "a size of 4KiB or more, such as 500M or 1GiB"},
	{"signal", "USR1 or USR2"},
	{"listen", "a port, or a host and a port, such as :6061 or localhost:6061"},
	{"token", "a secret of 8 characters or more"},
	{"histogram", wantPattern},
	{"clock", "auto or monotonic"},
}

const (
	wantPath    = "a folder's path, which may start with ~ or a variable that is set"
	wantPattern = "a function name in which * matches any text, such as main.* or net/http.(*conn).serve"
)

func (s *Settings) set(key, value string) error {
	key = strings.ReplaceAll(strings.ToLower(key), "-", "_")
	var names []string
	for _, k := range keys {
		if names = append(names, k.name); k.name != key {
			continue
		}
		if value == "" || !s.store(key, value) {
			return fmt.Errorf("%v: want %s", item{key: key, value: value}, k.want)
		}
		if key != "token" {
			s.given = append(s.given, key+"="+quote(value))
		}
		return nil
	}
	return fmt.Errorf("%v: unknown key; want one of %s", item{key: key, value: value}, strings.Join(names, ", "))
}

// store reports whether a value is one that the key accepts.
func (s *Settings) store(key, value string) (ok bool) {
	switch word := strings.ToLower(value); key {
	case "dir":
		s.Dir, ok = absolute(value)
	case "ring_dir":
		s.RingDir, ok = absolute(value)
	case "mode":
		s.Stream, ok = word == "stream", word == "stream" || word == "ring"
	case "clock":
		s.Monotonic, ok = word == "monotonic", word == "monotonic" || word == "auto"
	case "include":
		s.Include, ok = append(s.Include, value), true
	case "exclude":
		s.Exclude, ok = append(s.Exclude, value), true
	case "args":
		s.Args, ok = append(s.Args, value), true
	case "histogram":
		s.Histograms, ok = append(s.Histograms, value), true
	case "budget":
		if s.Budget = 0; word == "off" {
			return true
		}
		number, percent := strings.CutSuffix(word, "%")
		s.Budget = decimal(number) / 100
		ok = percent && s.Budget > 0 && s.Budget <= 1
	case "buffer_size":
		n := size(word)
		s.BufferSize, ok = int(n)&^7, n >= 256 && n <= 64<<20
	case "buffer_max":
		n, err := strconv.Atoi(word)
		s.BufferMax, ok = n, err == nil && n >= 2 && n <= 1<<16
	case "max_disk":
		n := size(word)
		s.MaxDisk, ok = int64(n), n >= 4<<10 && n < 1<<62
	case "func_duration_threshold_us":
		n := decimal(strings.TrimSuffix(strings.TrimSuffix(word, "us"), "µs"))
		s.Threshold, ok = time.Duration(n*1e3), n >= 0 && n <= 500_000
	case "trigger":
		colon := max(strings.LastIndexByte(value, ':'), 0)
		limit, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value[colon+1:], " ", "")))
		s.Triggers, ok = append(s.Triggers, Trigger{strings.TrimSpace(value[:colon]), limit}), colon > 0 && err == nil && limit > 0
	case "signal":
		s.Signal = strings.TrimPrefix(strings.ToUpper(value), "SIG")
		ok = s.Signal == "USR1" || s.Signal == "USR2"
	case "listen":
		if s.Listen = value; !strings.Contains(value, ":") {
			s.Listen = ":" + value
		}
		// The host is for agent/web to judge: importing net would link cgo.
		_, err := strconv.ParseUint(s.Listen[strings.LastIndexByte(s.Listen, ':')+1:], 10, 16)
		ok = err == nil
	case "token":
		s.Token, ok = value, len(value) >= 8
	}
	return ok
}

// absolute fixes a path before the program changes directory. It expands one that
// starts with ~ or $, which units, env files and quotes leave alone.
func absolute(path string) (string, bool) {
	set := true
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		path, set = home+path[1:], err == nil
	case strings.HasPrefix(path, "$"):
		path = os.Expand(path, func(name string) string {
			set = set && os.Getenv(name) != ""
			return os.Getenv(name)
		})
	}
	path, err := filepath.Abs(path)
	return path, set && err == nil
}

// decimal returns NaN, which fails every comparison, for anything but digits and a point.
func decimal(text string) float64 {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseFloat(text, 64); err == nil && strings.Trim(text, "0123456789.") == "" {
		return n
	}
	return math.NaN()
}

// size reads a number of bytes. k, kb, ki and kib all mean 1024.
func size(text string) float64 {
	text = strings.TrimSuffix(text, "b")
	for i, unit := range []string{"k", "m", "g", "t"} {
		if number, ok := strings.CutSuffix(strings.TrimSuffix(text, "i"), unit); ok {
			return decimal(number) * float64(int64(1)<<(10*(i+1)))
		}
	}
	return decimal(text)
}
