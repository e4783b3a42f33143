package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// test/collector has the tests against the real receiver, in each protocol.

const ms = uint64(time.Millisecond)

const (
	serve = iota + 1
	handle
	query
)

var usual = Selection{Min: -1, Limit: 1000}

// A bench is an exporter with a receiver on loopback.
type bench struct {
	*testing.T
	dir    string
	config *Config
	*Exporter

	mu      sync.Mutex
	answers []http.HandlerFunc // for the next requests, which are not kept
	got     []*span
	said    []string
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, dir: t.TempDir()}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	var err error
	b.config, err = ReadConfig(func(string) string { return "" }, server.URL, JSON)
	b.check(err)
	b.restart()
	t.Cleanup(func() { b.outbox.Close() })
	return b
}

func (b *bench) check(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) restart() {
	if b.Exporter != nil {
		b.check(b.outbox.Close())
	}
	o, err := OpenOutbox(filepath.Join(b.dir, "outbox"))
	b.check(err)
	b.Exporter = New(b.config, o, func(format string, args ...any) { b.said = append(b.said, fmt.Sprintf(format, args...)) })
}

func (b *bench) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.answers) > 0 {
		b.answers[0](w, r)
		b.answers = b.answers[1:]
		return
	}
	var body request
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil || r.URL.Path != "/v1/traces" {
		b.Errorf("%s: %v", r.URL, err)
		return
	}
	b.got = append(b.got, body.ResourceSpans[0].ScopeSpans[0].Spans...)
}

// write makes a trace of run 7 that ends at one second unless info says otherwise.
func (b *bench) write(name string, info records.Info, fill func(*tracetest.Own)) *trace.Trace {
	if info.Run, info.WallNanos = 7, 1e18; info.End == 0 {
		info.End = 1000 * ms
	}
	o := tracetest.NewOwn(info, "serve", "handle", "query")
	fill(o)
	t, err := trace.Open(tracetest.FileIn(b, b.dir, name, o.Bytes(b)))
	b.check(err)
	b.Cleanup(func() { t.Close() })
	return t
}

func (b *bench) export(t *trace.Trace, s Selection) {
	b.check(b.Queue(t, s))
	b.check(b.Drain(b.Context(), 0))
}

// expect compares the spans so far, each as NAME:MILLISECONDS<PARENT@TRACE. A
// parent that is no span of ours, and a trace from a tag, go by their last digit.
func (b *bench) expect(want string) {
	b.Helper()
	var got []string
	var traces []traceID
	for _, s := range b.got {
		text := fmt.Sprintf("%s:%d", s.Name, (s.End-s.Start)/ms)
		if i := slices.IndexFunc(b.got, func(p *span) bool { return p.SpanID == s.ParentSpanID }); i >= 0 {
			text += "<" + b.got[i].Name
		} else if s.ParentSpanID != (spanID{}) {
			text += fmt.Sprint("<", s.ParentSpanID[7])
		}
		if bytes.HasPrefix(s.TraceID[:], make([]byte, 15)) {
			got = append(got, fmt.Sprint(text, "@", s.TraceID[15]))
			continue
		}
		if !slices.Contains(traces, s.TraceID) {
			traces = append(traces, s.TraceID)
		}
		got = append(got, fmt.Sprintf("%s@%c", text, 'a'+slices.Index(traces, s.TraceID)))
	}
	if strings.Join(got, " ") != want {
		b.Errorf("got  %s\nwant %s\n%s", strings.Join(got, " "), want, strings.Join(b.said, "\n"))
	}
}

func parent(n int) *records.Tag {
	return &records.Tag{Key: "traceparent", Value: fmt.Sprintf("00-%032x-%016x-01", n, n)}
}

// request40 writes a handle of 40 ms around a query of 20.
func request40(b *records.Builder, at uint64) *records.Builder {
	return b.Enter(handle, at*ms).Enter(query, (at+1)*ms).Exit(query, (at+21)*ms).Exit(handle, (at+40)*ms)
}

func oneRequest(o *tracetest.Own) { request40(o.Goroutine(1), 0) }

func TestWhatBecomesASpan(t *testing.T) {
	hung := records.Info{Trigger: records.Trigger{Function: "handle", Goroutine: 1, Start: 900 * ms, Limit: time.Second}}
	for name, c := range map[string]struct {
		info   records.Info
		change func(*Selection)
		fill   func(*tracetest.Own)
		want   string
	}{
		"each request of an open connection is a trace": {
			fill: func(o *tracetest.Own) { request40(request40(o.Goroutine(1).Enter(serve, 0), 0), 100) },
			want: "handle:40@a query:20<handle@a handle:40@b query:20<handle@b",
		},
		"a tag set after the callees": {
			fill: func(o *tracetest.Own) {
				o.Goroutine(1).Enter(serve, 0).Enter(handle, 0).Enter(query, 0).Exit(query, 20*ms).Note(21*ms, parent(5)).Exit(handle, 40*ms).Exit(serve, 50*ms)
			},
			want: "serve:50@a handle:40<5@5 query:20<handle@5",
		},
		"a loop that tags itself for each job": {
			fill: func(o *tracetest.Own) {
				request40(request40(o.Goroutine(1).Enter(serve, 0).Note(0, parent(5)), 1).Note(99*ms, parent(6)), 100)
			},
			want: "handle:40<5@5 query:20<handle@5 handle:40<6@6 query:20<handle@6",
		},
		"a match below the tag": {
			change: func(s *Selection) { s.Filter.Match = []string{"q*"} },
			fill: func(o *tracetest.Own) {
				request40(o.Goroutine(1).Enter(serve, 0).Note(0, parent(5)), 1).Exit(serve, 50*ms)
			},
			want: "query:20<5@5",
		},
		"the limit spares tagged calls, then long ones": {
			change: func(s *Selection) { s.Limit = 2 },
			fill: func(o *tracetest.Own) {
				oneRequest(o)
				o.Goroutine(2).Enter(handle, 0).Note(0, parent(5)).Exit(handle, 11*ms)
			},
			want: "handle:40@a handle:11<5@5",
		},
		"a trigger's lower limit": {
			info: records.Info{Trigger: records.Trigger{Function: "query", Limit: time.Millisecond}},
			fill: func(o *tracetest.Own) { o.Goroutine(1).Enter(query, 0).Exit(query, 2*ms) },
			want: "query:2@a",
		},
		"a hung trigger": {
			info: hung,
			fill: func(o *tracetest.Own) { o.Goroutine(1).Enter(serve, 0).Enter(handle, 900*ms).Enter(query, 950*ms) },
			want: "handle (still running):100@a query (still running):50<handle (still running)@a",
		},
		"a crash": {
			info: records.Info{Cause: records.CauseCrash},
			fill: func(o *tracetest.Own) { o.Goroutine(1).Enter(serve, 0).Enter(handle, 900*ms).Note(900*ms, parent(5)) },
			want: "handle (still running):100<5@5",
		},
		"a lost exit": {
			fill: func(o *tracetest.Own) { o.Goroutine(1).Enter(serve, 0).Enter(handle, ms).Exit(serve, 90*ms) },
			want: "serve:90@a",
		},
		"an empty call at the same tick": {
			fill: func(o *tracetest.Own) { request40(o.Goroutine(1).Enter(handle, 0).Exit(handle, 0), 0) },
			want: "handle:40@a query:20<handle@a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, s := newBench(t), usual
			if c.change != nil {
				c.change(&s)
			}
			b.export(b.write("1.xray", c.info, c.fill), s)
			b.expect(c.want)
		})
	}
}

func TestOverlappingSnapshots(t *testing.T) {
	b := newBench(t)
	b.export(b.write("1.xray", records.Info{End: 30 * ms}, func(o *tracetest.Own) {
		o.Goroutine(1).Enter(serve, 0).Enter(handle, 5*ms).Enter(query, 6*ms).Exit(query, 26*ms)
	}), usual)
	b.restart()
	// The window has moved past serve's entry, so depths differ.
	later := b.write("2.xray", records.Info{Start: ms}, func(o *tracetest.Own) { request40(request40(o.Goroutine(1), 5), 100) })
	b.export(later, usual)
	b.export(later, usual)
	b.expect("query:20@a handle:40@a handle:40@b query:20<handle@b")
}

func TestRepeatingDoesNotPassTheLimit(t *testing.T) {
	b := newBench(t)
	tr := b.write("1.xray", records.Info{}, oneRequest)
	for range 2 {
		b.export(tr, Selection{Min: -1, Limit: 1})
	}
	b.expect("handle:40@a")
}

func TestWatchJoinsTheEdgesOfAStream(t *testing.T) {
	b := newBench(t)
	w := &watcher{Exporter: b.Exporter, dir: b.dir, selection: usual, unreadable: map[string]string{}}
	tracetest.FileIn(t, b.dir, "junk.xray", []byte("junk"))
	b.write("1.xray", records.Info{Part: 1, Cause: records.CauseStream, End: 50 * ms}, func(o *tracetest.Own) {
		request40(o.Goroutine(2), 0)
		o.Goroutine(1).Enter(handle, 45*ms).Note(45*ms, parent(5))
	})
	b.check(w.scan(t.Context()))
	b.write("2.xray", records.Info{Part: 2, Start: 50 * ms}, func(o *tracetest.Own) {
		o.Goroutine(1, records.OpenCall{ID: handle, Start: 45 * ms}).Note(75*ms, &records.Return{})
	})
	b.check(w.scan(t.Context()))
	b.check(w.send(t.Context(), time.Minute))
	b.expect("handle:40@a query:20<handle@a handle:30<5@5")
	if n := strings.Count(strings.Join(b.said, ""), "junk.xray"); n != 1 {
		t.Errorf("the junk was mentioned %d times: %q", n, b.said)
	}
}

func answer(code int, header, value, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(header, value)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func TestAnswers(t *testing.T) {
	for want, c := range map[string]struct {
		answer http.HandlerFunc
		kept   bool // for the next export to send
	}{
		"503 Service Unavailable":       {answer(503, "Retry-After", "3600", ""), true},
		"401 Unauthorized: bad key":     {answer(401, "Content-Type", "application/json", `{"message":"bad key"}`), true},
		"404 Not Found: no such path":   {answer(404, "Content-Type", "text/plain", "no such path\n"), true},
		"307 Temporary Redirect":        {answer(307, "Location", "/elsewhere", ""), true},
		"a web page":                    {answer(200, "Content-Type", "text/html", "<html>"), true},
		"EOF":                           {func(w http.ResponseWriter, _ *http.Request) { hangUp(w) }, true},
		".json.rejected: 400 Bad":       {answer(400, "Content-Type", "text/plain", ""), false},
		"rejected 1 of 2 spans: old":    {answer(200, "Content-Type", "application/json", `{"partialSuccess":{"rejectedSpans":"1","errorMessage":"old"}}`), false},
		"rejected 2 of 2 spans: binary": {answer(200, "Content-Type", "application/x-protobuf", string(message{}.bytes(1, message{}.varint(1, 2).text(2, "binary")))), false},
	} {
		b := newBench(t)
		b.answers = append(b.answers, c.answer)
		b.check(b.Queue(b.write("1.xray", records.Info{}, oneRequest), usual))
		err := b.Drain(t.Context(), 0)
		if said := fmt.Sprint(b.said, err); err == nil || !strings.Contains(said, want) {
			t.Errorf("want an error and %q, got %s", want, said)
		}
		b.restart()
		if b.check(b.Drain(t.Context(), 0)); (len(b.got) == 2) != c.kept {
			t.Errorf("%s: %d spans came later", want, len(b.got))
		}
	}
}

func hangUp(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		conn.Close()
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	b := newBench(t)
	b.answers = append(b.answers, answer(429, "Retry-After", "120", ""))
	b.check(b.Queue(b.write("1.xray", records.Info{}, oneRequest), usual))
	earliest := time.Now().Add(2 * time.Minute)
	if err := b.Drain(t.Context(), time.Minute); err == nil || b.retryAt.Before(earliest) {
		t.Errorf("the next try is at %v: %v", b.retryAt, err)
	}
}

func TestACrashBeforeTheCommitRepeatsNothing(t *testing.T) {
	b := newBench(t)
	path := filepath.Join(b.outbox.Path, stateName)
	before, err := os.ReadFile(path)
	b.check(err)
	tr := b.write("1.xray", records.Info{}, oneRequest)
	b.check(b.Queue(tr, usual))
	b.check(os.WriteFile(path, before, 0o600))
	b.restart()
	b.export(tr, usual)
	b.expect("handle:40@a query:20<handle@a")
}

func TestStateIsAppendedToAndSurvivesACutLine(t *testing.T) {
	b := newBench(t)
	path := filepath.Join(b.outbox.Path, stateName)
	var traces []*trace.Trace
	var before []byte
	rewrites := 0
	// End on a commit that only appended.
	for appended := false; len(traces) < 40 || !appended; {
		n := uint64(len(traces))
		traces = append(traces, b.write(fmt.Sprint(n, ".xray"), records.Info{}, func(o *tracetest.Own) { request40(o.Goroutine(1), n) }))
		b.check(b.Queue(traces[n], usual))
		after, err := os.ReadFile(path)
		b.check(err)
		if appended, before = bytes.HasPrefix(after, before), after; !appended {
			rewrites++
		}
		if rewrites > 12 {
			t.Fatalf("%d traces wrote the whole state %d times", len(traces), rewrites)
		}
	}
	b.check(os.WriteFile(path, before[:len(before)-10], 0o600))
	for range 2 {
		b.restart()
		for _, tr := range traces {
			b.export(tr, Selection{Min: time.Millisecond, Limit: 10}) // other settings, so that it is read again
		}
	}
	if len(b.got) != 2*len(traces) {
		t.Errorf("%d traces gave %d spans, want two each", len(traces), len(b.got))
	}
}

func TestForgettingOutlastsARestart(t *testing.T) {
	b := newBench(t)
	tr := b.write("1.xray", records.Info{}, oneRequest)
	b.export(tr, usual)
	b.outbox.room = 1 << 20
	b.outbox.Forget()
	b.export(b.write("2.xray", records.Info{}, func(*tracetest.Own) {}), usual)
	b.restart()
	if b.export(tr, usual); len(b.got) != 4 {
		t.Errorf("got %d spans, want the two twice", len(b.got))
	}
}

func TestOneExporterAtATime(t *testing.T) {
	if _, err := OpenOutbox(newBench(t).outbox.Path); err == nil || !strings.Contains(err.Error(), "another") {
		t.Errorf("got %v", err)
	}
}

func TestLimitsOnSize(t *testing.T) {
	b := newBench(t)
	b.config.Events, b.config.Attributes, b.config.BatchSize = 100, 7, 4
	tr := b.write("1.xray", records.Info{}, func(o *tracetest.Own) {
		for g := range uint32(6) {
			o.Goroutine(g+1).Enter(handle, 0).Note(0, &records.Tag{Key: "a"}).Note(0, &records.Tag{Key: "b"})
			for range 101 {
				o.Note(0, &records.Event{Name: "big", Data: strings.Repeat("x", 4000) + strings.Repeat("é", 100)})
			}
			o.Exit(handle, 20*ms)
		}
	})
	b.check(b.Queue(tr, usual))
	if len(b.outbox.queue) != 3 || slices.ContainsFunc(b.outbox.queue, func(q queued) bool { return q.size > batchBytes }) {
		t.Errorf("the batches are %+v", b.outbox.queue)
	}
	b.check(b.Drain(t.Context(), 0))
	s := b.got[5]
	if data := *s.Events[0].Attributes[0].Value.String; s.DroppedEvents != 1 || s.DroppedAttributes != 1 || len(s.Attributes) != 7 || len(data) != 4000+2*96 {
		t.Errorf("dropped %d events and %d attributes, and kept %d bytes", s.DroppedEvents, s.DroppedAttributes, len(data))
	}
}

func TestMemoryOfCallsIsBounded(t *testing.T) {
	b := newBench(t)
	old := b.write("1.xray", records.Info{}, func(o *tracetest.Own) {
		g := o.Goroutine(1)
		for i := range uint64(callMemory) {
			g.Enter(query, 2*i).Exit(query, 2*i+1)
		}
		request40(g, 100)
	})
	b.check(b.Queue(old, Selection{Limit: 2 * callMemory}))
	b.check(b.Queue(b.write("2.xray", records.Info{Start: 50 * ms}, func(o *tracetest.Own) { request40(o.Goroutine(1), 100) }), usual))
	if b.outbox.prune(); len(b.outbox.sent(7)) != callMemory+2 {
		t.Errorf("%d calls are remembered while their trace is there", len(b.outbox.sent(7)))
	}
	b.check(old.Close())
	b.check(os.Remove(old.Files[0]))
	if b.outbox.prune(); len(b.outbox.sent(7)) != 2 {
		t.Errorf("%d calls are remembered, want the 2 that a later trace may hold", len(b.outbox.sent(7)))
	}
}

func TestTooManySlowCallsRaiseTheBar(t *testing.T) {
	b := newBench(t)
	tr := b.write("1.xray", records.Info{}, func(o *tracetest.Own) {
		g := request40(o.Goroutine(1), 0)
		for i := range uint64(mostCalls) {
			g.Enter(query, 50*ms+2*i).Exit(query, 50*ms+2*i+1)
		}
	})
	b.export(tr, Selection{Limit: 10})
	b.expect("handle:40@a query:20<handle@a")
}
