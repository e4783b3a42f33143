package viewer

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

func TestTimelineHoldsEveryCallOnce(t *testing.T) {
	for seed := range uint64(4) {
		s, rng := serve(t, ragged(t, seed)), rand.New(rand.NewPCG(seed, 1))
		calls, _ := truth(s)
		for width := int64(4e8); width > 1000; width /= 4 {
			const pixels = 400
			from := rng.Int64N(500_000)
			screen := span{from, from + width}
			for _, v := range get[timeline](t, s, fmt.Sprintf("timeline?from=%d&to=%d&width=%d&rows=500", from, screen.End, pixels)).Lanes {
				var boxes []box
				alone := make(map[int]bool)
				for b := range slices.Chunk(v.Boxes, boxFields) {
					one := box{span: span{b[0], b[0] + b[1]}, depth: int(b[2]), seq: int(b[4]), count: int(b[5])}
					c := calls[v.Index][one.seq]
					if c.Depth != one.depth || int64(c.Func) != b[3] || int64(c.State) != b[6] || one.count == 1 && c.span != one.span {
						t.Fatalf("box %v does not stand for %+v", b, c)
					}
					boxes, alone[one.seq] = append(boxes, one), one.count == 1
				}
				if most := 2 * v.Depths * pixels; len(boxes) > most {
					t.Errorf("%d boxes, want at most %d", len(boxes), most)
				}
				left := len(calls[v.Index])
				for _, b := range boxes {
					left -= b.count
				}
				if from-width/8 <= 0 && screen.End >= s.window.End && left != 0 {
					t.Errorf("the boxes of the whole lane miss %d calls", left)
				}
				for _, c := range calls[v.Index] {
					holds := func(b box) bool { return b.depth == c.Depth && b.clip(c.span) == c.span }
					if wide := int64(c.ticks()) > boxWidth*width/pixels; c.overlaps(screen) && (wide && !alone[c.Seq] || c.Seq%7 == 0 && !slices.ContainsFunc(boxes, holds)) {
						t.Fatalf("seed %d, screen %v: %+v is not drawn", seed, screen, c)
					}
				}
			}
		}
	}
}

func TestDetailsMatchAWalk(t *testing.T) {
	s := serve(t, ragged(t, 1))
	calls, _ := truth(s)
	for lane, list := range calls {
		for seq := 0; seq < len(list); seq += 1 + seq/20 {
			d, want := get[details](t, s, fmt.Sprintf("call?lane=%d&seq=%d", lane, seq)), list[seq]
			if d.Call != want || len(d.Callers) != want.Depth || d.Tick != fmt.Sprint(1<<60+1+want.Start) {
				t.Fatalf("got %+v, want %+v", d, want)
			}
			direct := 0
			for i := seq + 1; i < len(list) && list[i].Depth > want.Depth; i++ {
				if list[i].Depth == want.Depth+1 {
					direct++
				}
			}
			for _, e := range d.Callees {
				direct -= e.Count + e.Incomplete
			}
			if direct != 0 {
				t.Fatalf("the callees of %+v miss %d calls", want, direct)
			}
		}
	}
}

func TestACallHasTheTagsOfItsOwnJob(t *testing.T) {
	o := tracetest.NewOwn(records.Info{End: 1000}, "loop", "job")
	b := o.Goroutine(1).Enter(1, 0)
	for job := range uint64(300) {
		b.Note(job, &records.Tag{Key: "job", Value: fmt.Sprint(job)}).Enter(2, job).Exit(2, job)
	}
	b.Note(300, &records.Tag{Key: "pool", Value: "a"})
	var got []string
	for _, tag := range get[details](t, serve(t, o.Bytes(t)), "call?lane=0&seq=251").Inherited {
		got = append(got, tag.Name+"="+tag.Data)
	}
	if want := []string{"job=250", "pool=a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAResumedLoopsTagDoesNotReachBack(t *testing.T) {
	o := tracetest.NewOwn(records.Info{Part: 2, Run: 1, Start: 100, End: 300}, "loop", "job")
	b := o.Goroutine(1, records.OpenCall{ID: 1, Start: 1}).Enter(2, 101).Exit(2, 190)
	b.Note(191, &records.Tag{Key: "job", Value: "8"}).Enter(2, 192).Exit(2, 193)
	s := serve(t, o.Bytes(t))
	before, after := get[details](t, s, "call?lane=0&seq=1"), get[details](t, s, "call?lane=0&seq=2")
	if len(before.Inherited) != 0 || len(after.Inherited) != 1 {
		t.Errorf("the job before the tag has %v, and the one after it %v", before.Inherited, after.Inherited)
	}
}

func TestHistogramAndFlameAgreeWithAccount(t *testing.T) {
	s := serve(t, ragged(t, 2))
	calls, spelled := truth(s)
	for _, in := range []span{s.window, {300_000, 900_000}} {
		query := fmt.Sprintf("from=%d&to=%d", in.Start, in.End)
		rows := get[struct {
			Rows []struct{ Func, Count, Max uint64 }
		}](t, s, "functions?"+query).Rows
		if len(rows) != 5 {
			t.Fatalf("%d rows", len(rows))
		}
		for _, r := range rows {
			h, count := get[histogram](t, s, fmt.Sprintf("histogram?func=%d&%s", r.Func, query)), 0
			for _, b := range h.Bins {
				if count += b.Count; b.Count > 0 && (float64(b.Slowest.ticks()) < b.From || float64(b.Slowest.ticks()) >= b.To) {
					t.Errorf("bin %+v holds a call of %d", b, b.Slowest.ticks())
				}
			}
			if uint64(count) != r.Count || h.Slowest[0].ticks() != r.Max || *h.Bins[len(h.Bins)-1].Slowest != *h.Slowest[0] {
				t.Errorf("%d calls up to %d, want %+v", count, h.Slowest[0].ticks(), r)
			}
		}

		want, got, names := make(map[string]float64), make(map[string]float64), []string{""}
		for i, c := range calls[0] {
			if c.overlaps(in) && c.State.Complete() && c.clip(in).ticks() > 0 {
				want[spelled[0][i]] += float64(c.clip(in).ticks())
			}
		}
		for _, n := range get[flame](t, s, "flame?lane=0&"+query).Nodes {
			if names = append(names, names[n.Parent+1]+string(rune('a'+n.Func))); n.Total > 0 {
				got[names[len(names)-1]] = n.Total
			}
		}
		if len(want) == 0 || !maps.Equal(got, want) {
			t.Errorf("%v: the flame's %d paths differ from the walk's %d", in, len(got), len(want))
		}
	}
}

func TestSearchStepsThroughEveryHit(t *testing.T) {
	o := tracetest.NewOwn(records.Info{End: 100}, "main.Order", "main.other")
	o.Goroutine(1).Enter(1, 10).Enter(1, 10).Exit(1, 10).Exit(1, 20).Enter(2, 30).Note(35, &records.Tag{Key: "order", Value: "7"}).Exit(2, 40)
	o.Goroutine(2).Enter(1, 10).Exit(1, 50)
	s := serve(t, o.Bytes(t))
	place := ""
	for i, want := range []hit{{10, 0, 0, 0}, {10, 0, 1, 0}, {10, 1, 0, 0}, {35, 0, 2, 1}, {10, 0, 0, 0}} {
		f := get[found](t, s, "search?q=+ORDER+"+place)
		if f.Total != 4 || *f.Next != want || f.NextRank != i%4+1 || f.PreviousRank != (i+2)%4+1 && i > 0 {
			t.Fatalf("step %d: %+v (%d of %d), want %+v", i, *f.Next, f.NextRank, f.Total, want)
		}
		place = fmt.Sprintf("&at=%d&lane=%d&seq=%d&event=%d", want.At, want.Lane, want.Seq, want.Event)
	}
	if f := get[found](t, s, "search?q=goroutine+2"); f.Lane != 1 {
		t.Errorf("goroutine 2 is lane %d", f.Lane)
	}
}

func TestOpening(t *testing.T) {
	for name, c := range map[string]struct {
		info      records.Info
		lane, seq int
	}{
		"slowest tagged":  {records.Info{}, 0, 2},
		"crash":           {records.Info{Cause: records.CauseCrash}, 1, 1},
		"trigger":         {records.Info{Trigger: records.Trigger{Function: "f", Goroutine: 1, Start: 110, End: 120}}, 0, 1},
		"open trigger":    {records.Info{Trigger: records.Trigger{Function: "f", Goroutine: 2, Start: 150}}, 1, 0},
		"entry too early": {records.Info{Trigger: records.Trigger{Function: "f", Goroutine: 1, Start: 5, End: 105}}, 0, 0},
	} {
		c.info.Start, c.info.End = 100, 200
		o, tag := tracetest.NewOwn(c.info, "f", "g"), &records.Tag{Key: "id"}
		o.Goroutine(1).Note(105, &records.ExitOnly{ID: 1}).Enter(1, 110).Note(111, tag).Exit(1, 120).Enter(1, 120).Note(121, tag).Exit(1, 140).Enter(2, 141)
		o.Goroutine(2).Enter(1, 150).Note(151, tag).Enter(2, 160)
		if got := serve(t, o.Bytes(t)).summary.Opening; got == nil || got.Lane != c.lane || got.Seq != c.seq {
			t.Errorf("%s: opens on %+v", name, got)
		}
	}
}

func TestLossesAndLargeIDs(t *testing.T) {
	o := tracetest.NewOwn(records.Info{Start: 1000, End: 2000}, "f", "g")
	o.Note(1000, &records.Muted{List: []records.MutedSpan{{ID: 1, From: 1100, To: 1400}, {ID: 2, From: 1300, To: 1400}, {ID: 2, From: 1800, To: 1900}}})
	o.Tally.Gaps = []records.Span{{From: 1500, To: 1600}}
	o.Block(0, 1, 1000).Note(1000, &records.Anchor{Goroutine: 1<<63 + 1}).Enter(1, 1010, 1<<64-1).Exit(1, 1020)
	s := serve(t, o.Bytes(t))
	v := get[timeline](t, s, "timeline")
	if got, want := fmt.Sprint(v.Lanes[0].ID, v.Lost, v.Muted), "9223372036854775809[{500 600}] [{{100 300} 1 [f]} {{300 400} 2 [f g]} {{800 900} 1 [g]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if args := get[details](t, s, "call?lane=0&seq=0").Args; !slices.Equal(args, []string{"18446744073709551615"}) {
		t.Errorf("arguments %q", args)
	}
}

func TestDeepRecursionCostsAScreen(t *testing.T) {
	const depth = 100_000
	o := tracetest.NewOwn(records.Info{End: 2 * depth}, "f")
	b := o.Goroutine(1)
	for i := range uint64(depth) {
		b.Enter(1, i)
	}
	for i := range uint64(depth) {
		b.Exit(1, depth+i)
	}
	v := get[timeline](t, serve(t, o.Bytes(t)), "timeline?rows=40&skip=50000").Lanes[0]
	if n := len(v.Boxes) / boxFields; v.Depths != depth || n < 40 || n > 100 || v.Boxes[2] > 50000 || v.Boxes[2] < 49900 {
		t.Errorf("%d boxes from depth %d of %d", n, v.Boxes[2], v.Depths)
	}
}

func TestBriefGoroutinesAreCountedUntilZoomedTo(t *testing.T) {
	o := tracetest.NewOwn(records.Info{End: 1e6}, "f")
	for id := range uint64(100) {
		length := uint64(100)
		if id%50 == 0 {
			length = 400_000
		}
		o.Goroutine(uint32(id+1)).Enter(1, id*10_000).Exit(1, id*10_000+length)
	}
	s := serve(t, o.Bytes(t))
	v, brief := get[timeline](t, s, "timeline"), 0
	for _, b := range v.Brief {
		brief += b.Count
	}
	if v.Active != 2 || brief != 98 {
		t.Errorf("%d lanes and %d brief ones, want 2 and 98", v.Active, brief)
	}
	if v = get[timeline](t, s, "timeline?from=70000&to=70100"); len(v.Lanes) != 2 || v.Lanes[1].ID != "8" {
		t.Errorf("zoomed to goroutine 8: %+v", v.Lanes)
	}
}

func TestLogsFromLLVMCanBeViewed(t *testing.T) {
	viewed := 0
	err := filepath.WalkDir(testenv.Corpus(t, "."), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".xray") && !strings.HasSuffix(path, ".yaml") {
			return err
		}
		tr, err := trace.Open(path)
		if err != nil {
			return nil // some are maps, or are meant to be refused
		}
		s := serveTrace(t, tr)
		for _, query := range []string{"summary", "timeline", "timeline?from=0&to=0", "functions", "flame", "histogram?func=1", "search?q=1"} {
			get[any](t, s, query)
		}
		viewed++
		return nil
	})
	if err != nil || viewed == 0 {
		t.Errorf("viewed %d logs: %v", viewed, err)
	}
}

func TestMissingPartsAndDamageAreLosses(t *testing.T) {
	dir := t.TempDir()
	for _, part := range []uint64{1, 3} {
		o := tracetest.NewOwn(records.Info{Run: 1, Part: uint32(part), Start: part * 100, End: part*100 + 100}, "f")
		o.Goroutine(1).Enter(1, part*100+10).Exit(1, part*100+20).Note(part*100+30, &records.Event{Name: "cut here"})
		log := o.Bytes(t)
		if part == 3 {
			log, _, _ = bytes.Cut(log, []byte("here"))
		}
		tracetest.FileIn(t, dir, fmt.Sprintf("%d.xray", part), log)
	}
	tr, err := trace.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	v := get[timeline](t, serveTrace(t, tr), "timeline")
	if got, want := fmt.Sprint(v.Lost, v.Lanes[0].Lost), "[{100 200}] [{220 300}]"; got != want {
		t.Errorf("lost %s, want %s", got, want)
	}
}
