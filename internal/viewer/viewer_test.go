package viewer

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

func serve(t *testing.T, log []byte) *Server {
	t.Helper()
	tr, err := trace.Open(tracetest.File(t, "t.xray", log))
	if err != nil {
		t.Fatal(err)
	}
	return serveTrace(t, tr)
}

func serveTrace(t *testing.T, tr *trace.Trace) *Server {
	t.Helper()
	s, err := Listen(tr, 0)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx) }()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		tr.Close()
	})
	return s
}

func request(s *Server, method, url string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(method, url, nil))
	return w
}

func get[T any](t *testing.T, s *Server, query string) (answer T) {
	t.Helper()
	w := request(s, http.MethodGet, s.URL()+"api/"+query)
	if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil {
		t.Fatalf("%s: %d %s: %v", query, w.Code, w.Body, err)
	}
	return answer
}

// ragged returns a log of many chunks with every kind of incomplete call, at ticks above 2^53.
func ragged(t *testing.T, seed uint64) []byte {
	const start = 1<<60 + 1
	rng := rand.New(rand.NewPCG(seed, 0))
	o := tracetest.NewOwn(records.Info{Start: start, End: start + 1e8}, "main.a", "main.b", "main.c", "x.d", "x.e")
	for g := range uint32(3) {
		b, now, open := o.Goroutine(g+1), uint64(start), []uint32{}
		for range 5000 << g {
			id := 1 + rng.Uint32N(5)
			if now += rng.Uint64N(200); rng.IntN(500) == 0 {
				now += 100_000
			}
			switch dice, n := rng.IntN(1000), len(open); {
			case dice < 2:
				b.Note(now, &records.EntryOnly{ID: id})
			case dice < 4:
				b.Note(now, &records.ExitOnly{ID: id})
			case dice < 10:
				b.Note(now, &records.Event{Name: "tick"})
			case dice < 12 && n > 2:
				b.Exit(open[n-2], now) // the innermost call may lose its exit
				if open[n-1] != open[n-2] {
					n--
				}
				open = open[:n-1]
			case rng.IntN(24) >= n:
				b.Enter(id, now)
				open = append(open, id)
			default:
				b.Exit(open[n-1], now)
				open = open[:n-1]
			}
		}
	}
	return o.Bytes(t)
}

// truth walks the whole trace, with no index. It lists calls by lane and Seq, and the path of each.
func truth(s *Server) (calls [][]call, paths [][]string) {
	for i := range s.trace.Goroutines {
		var list []call
		var spelled []string
		var open []int
		s.trace.Goroutines[i].Walk(trace.Visitor{
			Enter: func(c *trace.Call) {
				path := ""
				if open = append(open[:c.Depth], len(list)); c.Depth > 0 {
					path = spelled[open[c.Depth-1]]
				}
				list, spelled = append(list, call{}), append(spelled, path+string(rune('a'+c.Func)))
			},
			Exit: func(c *trace.Call) bool {
				s.place(&list[open[c.Depth]], c, open[c.Depth], 0)
				return true
			},
		})
		calls, paths = append(calls, list), append(paths, spelled)
	}
	return calls, paths
}
