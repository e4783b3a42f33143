package browser

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/records"
)

const ms = 1_000_000

// shop returns a trace of 100 ms at ticks above 2^53. Goroutine 7 serves 50 quick
// requests and then, from 50 to 80 ms, a slow one. Goroutine 9 waits from 10 ms on.
func shop(t *testing.T, info records.Info) string {
	const start = 1<<60 + 1
	info.Program, info.Start, info.End = "shop", start, start+100*ms
	if info.Trigger.Function != "" {
		info.Trigger.Start += start
	}
	o := tracetest.NewOwn(info, "main.serve", "main.query", "main.wait")
	o.Note(start, &records.Muted{List: []records.MutedSpan{{ID: 2, From: start + 90*ms, To: start + 99*ms}}})
	o.Tally.Dropped, o.Tally.Gaps = 12, []records.Span{{From: start + 82*ms, To: start + 88*ms}}
	b := o.Goroutine(7)
	for i := range uint64(50) {
		at := start + i*ms
		b.Enter(1, at).Enter(2, at+1000).Exit(2, at+5000+i*999).Exit(1, at+100_000+i*1777)
	}
	b.Enter(1, start+50*ms).Note(start+51*ms, &records.Tag{Key: "order", Value: "613"}).Enter(2, start+55*ms)
	b.Note(start+60*ms, &records.Event{Name: "retry", Data: "503"}).Exit(2, start+75*ms).Exit(1, start+80*ms)
	o.Goroutine(9).Enter(3, start+10*ms)
	return tracetest.File(t, "shop.xray", o.Bytes(t))
}

func TestOpensOnTheTriggerAndKeepsTheViewInTheURL(t *testing.T) {
	p := open(t, shop(t, records.Info{Trigger: records.Trigger{Function: "main.serve", Goroutine: 7, Start: 50 * ms, Limit: 20 * time.Millisecond}}))
	p.shows("aside", "limit of 20ms", "main.serve", "30.0ms", "10.0ms self", "order613", "retry: 503", fmt.Sprint(1<<60+1+50*ms))
	p.clickAt(p.at(0, 1, 65*ms))
	p.shows("#details", "main.query", "20.0ms")
	p.keys("f2t")
	p.until(`location.hash.includes("theme=") && state.view.start > %d`, 52*ms)
	const view = `JSON.stringify([Math.round(state.view.start), Math.round(state.view.end), state.call, state.tab, state.dark])`
	before := eval[string](p, view)
	p.do(chromedp.Reload())
	p.until("%s === %q", view, before)
	p.keys("0")
	p.until("state.view.start < 0")
	eval[bool](p, "(history.back(), true)")
	p.until("%s === %q", view, before)
	eval[string](p, `location.hash = "view=9_x&scroll=-4&sort=%3Cb%3E&tab=7"`)
	p.until(`state.view.end === %d && state.tab === "functions" && $("#error").hidden`, 100*ms)
}

func TestZoomAndPan(t *testing.T) {
	p := open(t, shop(t, records.Info{}))
	p.shows("#details", "The slowest call that has a tag")
	width := func() float64 { return eval[float64](p, "state.view.end - state.view.start") }
	at, before := p.at(0, 0, 60*ms), width()
	p.wheel(at, -120, ctrl)
	p.until("state.view.end - state.view.start < %f", before*0.8)
	if now := p.at(0, 0, 60*ms); math.Abs(now.X-at.X) > 1 || now.Y != at.Y {
		t.Errorf("the time under the pointer moved from %v to %v", at, now)
	}
	p.drag(at, point{at.X + 100, at.Y}, 0)
	if now := p.at(0, 0, 60*ms); math.Abs(now.X-at.X-100) > 2 {
		t.Errorf("a drag of 100 pixels moved %v to %v", at, now)
	}
	for key, change := range map[string]string{"w": "state.view.end - state.view.start <", "s": "state.view.end - state.view.start >", "a": "state.view.start <", kb.ArrowRight: "state.view.start >"} {
		before := eval[float64](p, change[:len(change)-1])
		p.keys(key)
		p.until("%s %f", change, before)
	}
	p.keys("]")
	p.shows("#details h2", "main.query")
	p.keys("[")
	p.shows("#details h2", "main.serve")
}

func TestTableHistogramAndFlameGraph(t *testing.T) {
	trace := shop(t, records.Info{Cause: records.CauseCrash})
	p := open(t, trace)
	agrees := func(flags ...string) {
		t.Helper()
		out, err := exec.Command(testenv.Program(t, "cmd/contrail"), append([]string{"account", trace}, flags...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for line := range strings.Lines(string(out)) {
			// Its columns are id, calls, total, self, min, med, 90p, 99p, max, then maybe incomplete, function and where.
			if f := strings.Fields(line); strings.Contains(line, "main.go:") {
				want = append(want, strings.Join(slices.Concat(f[len(f)-2:len(f)-1], f[1:4], f[5:len(f)-2]), " "))
			}
		}
		p.until(`[...$("tbody").rows].map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").trim()).join("|") === %q`, strings.Join(want, "|"))
	}
	agrees()
	p.click("th:first-child button")
	p.shows("tbody tr:first-child", "main.query")
	p.click("th:nth-child(3) button")
	p.click("tbody tr:first-child td")
	p.shows("#latency", "Latency of 51 calls")
	p.click(".histogram button:last-child")
	p.shows("#details", "30.0ms", "order613")

	p.drag(p.at(0, 0, 60*ms), p.at(0, 0, 70*ms), shift)
	p.until("Math.abs(state.range?.start - %d) < 1e5", 60*ms)
	agrees("--from", "60ms", "--to", "70ms")
	p.keys("2")
	p.until(`$("#flame canvas").clientHeight > 60 && $("#flame canvas").clientHeight < 70`)
	second := eval[point](p, `({X: 300, Y: $("#flame").getBoundingClientRect().y + 50})`)
	p.mouse(input.DispatchMouseEventParams{Type: "mouseMoved", X: second.X, Y: second.Y})
	p.shows("#tooltip", "main.query", "in 1 call, 100.0%")
	p.clickAt(second)
	p.until(`location.hash.includes("focus=1_2")`)
}

func TestCrashAndLosses(t *testing.T) {
	p := open(t, shop(t, records.Info{Cause: records.CauseCrash}))
	p.shows("aside", "Open when the process died", "main.wait", "≥ 90.0ms", "in no latency figure", "12 records lost")
	p.keys(kb.Escape + "0")
	if whole, open, lost := p.colors(p.at(0, 0, 71*ms)), p.colors(p.at(1, 0, 71*ms)), p.colors(p.at(1, 3, 84*ms)); whole != 1 || open < 2 || lost < 2 {
		t.Errorf("colours in a complete call, an open one and a gap: %d, %d, %d; want stripes in the last two only", whole, open, lost)
	}
	p.keys("2")
	p.shows("#range", "The 100ms in view") // without the margins around the trace
	muted := p.at(0, 0, 95*ms)
	p.mouse(input.DispatchMouseEventParams{Type: "mouseMoved", X: muted.X, Y: eval[float64](p, `$("#timeline").getBoundingClientRect().y + scene.top - 8`)})
	p.shows("#tooltip", "1 function muted", "main.query")
}

func TestSearch(t *testing.T) {
	p := open(t, shop(t, records.Info{Cause: records.CauseCrash}))
	p.search("order=613" + kb.Enter)
	p.shows("#details", "main.serve", "30.0ms")
	p.keys(kb.Escape + "0")
	p.search("QUERY")
	p.shows("#hits", "51 found")
	p.click("#next")
	p.shows("#hits", "1 of 51")
	p.keys("N")
	p.shows("#hits", "51 of 51")
	p.shows("#details", "main.query", "20.0ms")
}

func TestScrollsThroughManyGoroutines(t *testing.T) {
	o := tracetest.NewOwn(records.Info{End: ms}, "main.work")
	for id := range uint32(100_000) {
		o.Goroutine(id+1).Enter(1, 0).Exit(1, ms)
	}
	p := open(t, tracetest.File(t, "many.xray", o.Bytes(t)))
	p.wheel(point{300, 300}, 450, 0)
	p.until("state.scroll.lane === 10")
	p.keys(kb.End)
	p.until(`scene.lanes.at(-1).id === "100000" && scene.lanes.length < 100`)
	p.search("goroutine 54321" + kb.Enter)
	p.until(`state.scroll.lane === 54320 && scene.lanes.some((lane) => lane.id === "54321")`)
}

func TestHostileNamesStayText(t *testing.T) {
	names := []string{`<img src=x onerror="document.title='owned'">`, `</script><b>"'&amp;`, "__proto__", "a\u202eb\x00\x1b[2J\xff", "", strings.Repeat("wide", 20_000)}
	o := tracetest.NewOwn(records.Info{Program: names[0], Reason: names[1], End: ms}, names...)
	b := o.Goroutine(1)
	for i, name := range names {
		b.Enter(uint32(i+1), uint64(i)).Note(uint64(i), &records.Tag{Key: names[1], Value: name[:min(len(name), 999)]})
	}
	for i := range slices.Backward(names) {
		b.Exit(uint32(i+1), uint64(ms-i))
	}
	p := open(t, tracetest.File(t, "hostile.xray", o.Bytes(t)))
	p.shows("tbody", names[0], names[1], names[2], `a\u202eb\x00\x1b[2J\xff`)
	for depth, name := range names {
		at := p.at(0, depth, ms/2)
		p.mouse(input.DispatchMouseEventParams{Type: "mouseMoved", X: at.X, Y: at.Y})
		p.shows("#tooltip", display.Safe(name[:min(len(name), 60)]))
		p.clickAt(at)
		p.until("state.details?.call.depth === %d", depth)
	}
	p.keys("2")
	p.search("<")
	p.shows("#results", names[0])
	p.until(`!$("main img, #finder img, h1 img, b") && document.title.startsWith("<img") && document.body.scrollWidth <= innerWidth`)
}

func TestThemeFollowsTheSystem(t *testing.T) {
	p := open(t, shop(t, records.Info{}))
	for _, scheme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, media); err != nil {
			t.Fatal(err)
		}
		p.until(`getComputedStyle(document.body).colorScheme === %q`, scheme)
	}
}

func TestDurationsAreSpelledAsInTheTerminal(t *testing.T) {
	p, rng := open(t, shop(t, records.Info{})), rand.New(rand.NewPCG(1, 2))
	lengths := []int64{0, 999, 1125, 12250, 100_500, 999_500, 59_950 * ms, 3_599_500 * ms}
	for range 3000 {
		lengths = append(lengths, int64(math.Exp(rng.Float64()*32)), rng.Int64N(8000)*125)
	}
	got := eval[[]string](p, strings.ReplaceAll(fmt.Sprint(lengths), " ", ",")+`.map((await import("./format.js")).duration)`)
	for i, n := range lengths {
		if want := display.Seconds(float64(n) / 1e9); got[i] != want {
			t.Errorf("%d ns is %s, want %s", n, got[i], want)
		}
	}
}

// The walk-through of the manual, on a trace from the recorder.
func TestFindsTheExamplesSlowRequest(t *testing.T) {
	service := exec.Command(testenv.Program(t, "examples/shop"))
	service.Dir, service.Env = t.TempDir(), append(os.Environ(), "CONTRAIL=dir=.")
	if out, err := service.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	p := open(t, service.Dir)
	p.search("fetchTaxRate" + kb.Enter)
	p.shows("#details", "main.fetchTaxRate", "order613")
	p.shows("#relatives", "time.Sleep", "503 Service Unavailable", "main.(*shop).checkout")
}
