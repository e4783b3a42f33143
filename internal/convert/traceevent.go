package convert

import (
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// TraceEvent writes the JSON that Perfetto and Chrome's trace viewer read, laid
// out as llvm-xray does it. Contrail's own traces differ in one way: ids and times
// are numbers, not strings, since Perfetto names a track after an id that is a string.
func TraceEvent(w io.Writer, j *Job) error {
	e := &eventEncoder{Job: j, tracks: make([]track, len(j.Trace.Goroutines)), clock: newMicros(j.Trace)}
	if j.Trace.Info == nil {
		e.quote = `"`
	}
	e.names.spell = func(id uint32) []byte { return appendJSON(nil, j.name(id)) }
	if err := j.stream(w, []byte("{\n  \"traceEvents\": ["), e.encode); err != nil {
		return err
	}
	b := append(e.markTrigger(nil), "\n  ],\n  \"displayTimeUnit\": \"ns\",\n  \"stackFrames\": {"...)
	for path := range e.tree.Len() {
		if path > 0 {
			b = append(b, ',')
		}
		b = append(append(appendField(b, "\n    \"", uint64(path)), `" : { "name" : `...), e.names.of(e.tree.Function(path))...)
		if parent := e.tree.Parent(path); parent != report.Root {
			b = append(appendField(b, `, "parent": "`, uint64(parent)), '"')
		}
		if _, err := w.Write(append(b, " }"...)); err != nil {
			return err
		}
		b = b[:0]
	}
	_, err := w.Write(append(b, "\n  }\n}\n"...))
	return err
}

type eventEncoder struct {
	*Job
	tracks []track // by goroutine
	tree   report.Tree
	names  spelling
	clock  micros
	quote  string // around ids and times
	begun  bool   // an event has been written
}

// A track is what is kept of a goroutine from one record to the next.
type track struct {
	ids  []byte       // the text between the phase and the time
	path int          // of the innermost open call
	tags []pendingTag // of the open calls, outermost first
}

type pendingTag struct {
	path int
	trace.Tag
}

func (e *eventEncoder) encode(b []byte, r *trace.Record) []byte {
	t := &e.tracks[r.Goroutine.Index]
	if t.ids == nil {
		b = e.openTrack(b, t, r.Goroutine)
	}
	switch {
	case r.Kind == trace.Enter || r.Kind == trace.EnterArg:
		t.path = e.tree.Child(t.path, r.Func)
		b = appendFrame(e.open(b, e.names.of(r.Func), 'B', t, r.Time), t.path)
		if r.Detail != nil {
			before := `, "args" : { "arg`
			for i, arg := range r.Detail.Args {
				b, before = append(appendField(appendField(b, before, uint64(i)), `" : "`, arg), '"'), `, "arg`
			}
			b = append(b, " }"...)
		}
	case r.Detail != nil:
		b = e.event(b, t, &r.Detail.Event, r.Time)
	case r.State == trace.NoEntry || r.Kind == trace.LoneEnter:
		b = append(e.open(b, appendJSON(nil, e.loneName(r)), 'i', t, r.Time), `, "s" : "t"`...)
	case r.State == trace.Running:
		return b // viewers draw a call without an end as such
	default:
		b = appendFrame(e.open(b, e.names.of(r.Func), 'E', t, r.Time), t.path)
		if len(t.tags) > 0 || r.State != trace.Returned {
			b = t.appendOutcome(b, r.State)
		}
		t.path = e.tree.Parent(t.path)
	}
	return append(b, " }"...)
}

// appendOutcome appends the arguments of a call's end, which viewers show with
// the call: its tags, and its state if that is unusual.
func (t *track) appendOutcome(b []byte, state trace.State) []byte {
	own := len(t.tags)
	for own > 0 && t.tags[own-1].path == t.path {
		own--
	}
	before, after := `, "args" : { `, ""
	if !state.Complete() || state == trace.Unwound {
		b, before, after = fmt.Appendf(b, `%s"state" : "%s"`, before, state), ", ", " }"
	}
	before += `"tags" : { `
	for _, tag := range t.tags[own:] {
		b = appendJSON(append(appendJSON(append(b, before...), tag.Key), " : "...), tag.Value)
		before, after = ", ", " } }"
	}
	t.tags = t.tags[:own]
	return append(b, after...)
}

// markTrigger flags, across all tracks, the start of the call that set off a snapshot.
func (e *eventEncoder) markTrigger(b []byte) []byte {
	if e.Trace.Info == nil || e.Trace.Info.Trigger.Function == "" {
		return b
	}
	trigger := e.Trace.Info.Trigger
	g := e.Trace.Goroutine(trigger.Goroutine)
	if g == nil || e.tracks[g.Index].ids == nil { // a filter left it out
		return b
	}
	name := fmt.Sprintf("trigger: %s passed %s in goroutine %d", trigger.Function, trigger.Limit, g.ID)
	b = e.open(b, appendJSON(nil, name), 'i', &e.tracks[g.Index], max(trigger.Start, e.Trace.Start))
	return append(b, `, "s" : "g", "cat" : "trigger" }`...)
}

// openTrack prepares for a goroutine's first record. A Go trace gets its tracks named.
func (e *eventEncoder) openTrack(b []byte, t *track, g *trace.Goroutine) []byte {
	process := uint64(g.Process)
	if e.Trace.Header.Version < 3 {
		process = 1
	}
	t.path = report.Root
	t.ids = fmt.Appendf(make([]byte, 0, 64), `", "tid" : %[1]s%[2]d%[1]s, "pid" : %[1]s%[3]d%[1]s, "ts" : %[1]s`, e.quote, thread(g), process)
	if e.Trace.Info == nil {
		return b
	}
	if !e.begun {
		b = append(e.open(b, []byte(`"process_name"`), 'M', t, e.Trace.Start), `, "args" : { "name" : `...)
		b = append(appendJSON(b, e.Trace.Info.Program), " } }"...)
	}
	b = e.open(b, []byte(`"thread_name"`), 'M', t, e.Trace.Start)
	return append(appendField(b, `, "args" : { "name" : "goroutine `, g.ID), `" } }`...)
}

func (e *eventEncoder) event(b []byte, t *track, event *trace.Event, at uint64) []byte {
	name, category := display.EventName(*event), "event"
	if event.Kind == trace.EventTag {
		if category = "tag"; t.path != report.Root {
			t.tags = append(t.tags, pendingTag{t.path, trace.Tag{Key: event.Name, Value: event.Data}})
		}
	}
	b = fmt.Appendf(e.open(b, appendJSON(nil, name), 'i', t, at), `, "s" : "t", "cat" : "%s", "args" : { "data" : `, category)
	return append(appendJSON(b, event.Data), " }"...)
}

// open appends an event's fields up to its time.
func (e *eventEncoder) open(b, name []byte, phase byte, t *track, at uint64) []byte {
	if e.begun {
		b = append(b, ',')
	}
	e.begun = true
	b = append(append(append(b, "\n    { \"name\" : "...), name...), `, "ph" : "`...)
	return append(e.clock.append(append(append(b, phase), t.ids...), at), e.quote...)
}

func appendFrame(b []byte, path int) []byte {
	return append(appendField(b, `, "sf" : "`, uint64(path)), '"')
}

// appendJSON appends s in quotes. Unlike package json, it leaves the angle
// brackets of C++ names readable, and escapes all that a terminal would act on.
func appendJSON(b []byte, s string) []byte {
	b = append(b, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case strconv.IsGraphic(r):
			b = utf8.AppendRune(b, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				b = fmt.Appendf(b, `\u%04x`, unit)
			}
		}
	}
	return append(b, '"')
}
