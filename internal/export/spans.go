package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// batchBytes keeps a request well under the 4 MiB that gRPC receivers take.
const batchBytes = 1 << 20

// A batch is one request, in OTLP's JSON form.
type batch struct {
	spans int
	data  []byte
}

// A speller turns the chosen calls of a trace into spans.
type speller struct {
	*Config
	trace *trace.Trace
}

// batches returns the requests for a choice, and halves any that is too large.
func (s speller) batches(c *choice) ([]batch, error) {
	var batches []batch
	resource, spans := s.resource(), s.spans(c)
	for part := range slices.Chunk(spans, s.BatchSize) {
		for todo := [][]*span{part}; len(todo) > 0; {
			next := todo[0]
			data, err := json.Marshal(newRequest(resource, next))
			if err != nil {
				return nil, err
			}
			if todo = todo[1:]; len(data) > batchBytes && len(next) > 1 {
				todo = slices.Insert(todo, 0, next[:len(next)/2], next[len(next)/2:])
			} else {
				batches = append(batches, batch{len(next), append(data, '\n')})
			}
		}
	}
	return batches, nil
}

func (s speller) spans(c *choice) []*span {
	if c.chosen == 0 {
		return nil
	}
	// A call that has ended since its callees were sent joins their trace.
	for _, call := range slices.Backward(c.calls) {
		if call.known && call.context == nil {
			for around := call.caller; around != nil && around.chosen && around.traceID != call.traceID; around = around.caller {
				around.traceID = call.traceID
			}
		}
	}
	var spans []*span
	var filter trace.Filter
	drafts := make(map[*trace.Goroutine][]*draft)
	for _, call := range c.calls {
		if call.chosen {
			spans, filter.Goroutines = append(spans, s.begin(call)), append(filter.Goroutines, call.Goroutine.ID)
			drafts[call.Goroutine] = append(drafts[call.Goroutine], &draft{call, spans[len(spans)-1], make(map[uint32]*callee)})
		} else if call.known {
			drafts[call.Goroutine] = append(drafts[call.Goroutine], &draft{call: call})
		}
	}
	s.trace.Walk(filter, func() trace.Visitor {
		f := &filler{speller: s, all: drafts}
		return trace.Visitor{Enter: f.enter, Exit: f.exit, Event: f.event}
	})
	return spans
}

// begin makes a call's span, without what lies inside the call. Its callers'
// spans must have been begun, since it takes its trace id from them.
func (s speller) begin(c *call) *span {
	f := s.trace.Function(c.Func)
	out := &span{
		SpanID: c.id, Name: valid(f.Name), Kind: kindInternal, Flags: flagSampled | flagKnowsRemote,
		Start: s.unixNanos(c.Start), End: s.unixNanos(c.End),
	}
	parent := c.caller
	for parent != nil && !parent.chosen && !parent.known {
		parent = parent.caller
	}
	if context := c.context; context != nil {
		c.traceID, out.ParentSpanID, out.TraceState = context.trace, context.span, valid(context.state)
		out.Flags = uint32(context.flags) | flagSampled | flagKnowsRemote | flagRemoteParent
	}
	if parent != nil && (c.context == nil || parent.context != nil && parent.context.trace == c.context.trace && parent.context.span == c.context.span) {
		c.traceID, out.ParentSpanID, out.Flags = parent.traceID, parent.id, out.Flags&^flagRemoteParent
	}
	out.TraceID = c.traceID

	out.Attributes = []attribute{s.text("code.function.name", f.Name), number("contrail.goroutine", int64(c.Goroutine.ID))}
	if f.File != "" {
		out.Attributes = append(out.Attributes, s.text("code.file.path", f.File), number("code.line.number", int64(f.Line)))
	}
	out.Attributes = append(out.Attributes, s.text("contrail.file", display.FileName(s.trace.Files[len(s.trace.Files)-1])))
	if c.State.Complete() {
		out.Attributes = append(out.Attributes, number("contrail.self_ns", report.Nanos(s.trace, c.Self)))
	}
	if c.isTrigger {
		out.Attributes = append(out.Attributes, attribute{"contrail.trigger", value{Bool: new(true)}})
	}
	switch c.State {
	case trace.Running:
		// Under its own name, a length that is only a lower bound would enter the function's latency figures.
		out.Name += " (still running)"
	case trace.Unwound:
		out.Status = status{"ended by a panic or runtime.Goexit", statusError}
	}
	return out
}

func (s speller) resource() []attribute {
	info := s.trace.Info
	all := map[string]attribute{"process.pid": number("process.pid", int64(info.PID))}
	texts := map[string]string{
		"service.name": cmp.Or(info.Program, "unknown_service"), "host.name": info.Host,
		"process.executable.name": info.Program, "process.runtime.name": "go", "process.runtime.version": info.GoVersion,
	}
	maps.Copy(texts, s.Resource)
	for key, text := range texts {
		if text != "" { // a resource has no limit on its values' length
			all[key] = attribute{key, value{String: &text}}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b attribute) int { return cmp.Compare(a.Key, b.Key) })
}

func (s speller) unixNanos(tick uint64) uint64 {
	wall, _ := s.trace.Time(tick)
	return uint64(wall.UnixNano())
}

// valid makes text UTF-8, without which a receiver refuses the whole batch.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (s speller) text(key, text string) attribute {
	if text = valid(text); len(text) > s.ValueLength {
		text = fmt.Sprintf("%.*s", s.ValueLength, text) // which counts characters
	}
	return attribute{valid(key), value{String: &text}}
}

func number(key string, n int64) attribute { return attribute{key, value{Int: &n}} }
