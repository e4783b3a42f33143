// Package browser tests contrail view in Chromium.
package browser

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/contrail/contrail/internal/testenv"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { testenv.Main(m) }

// A page is a tab on a running viewer. Anything on its console fails the test.
type page struct {
	*testing.T
	ctx context.Context
}

func open(t *testing.T, trace string) *page {
	t.Helper()
	chromium := testenv.Tool(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	view := exec.CommandContext(t.Context(), testenv.Program(t, "cmd/contrail"), "view", trace)
	view.Stderr = t.Output()
	stdout, err := view.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := view.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = view.Wait() }) // the end of the test has killed it
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("contrail view printed no address: %v", err)
	}

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.WindowSize(1400, 1000), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() { closeTab(); quit(); watching.Wait() })
	p := &page{t, ctx}
	p.do(chromedp.EmulateViewport(1400, 900))
	console := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range console {
			if err == nil && t.Context().Err() == nil {
				t.Errorf("console: %v", message)
			}
		}
	})
	p.do(chromedp.Navigate(strings.TrimSpace(url)))
	p.ready()
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

// eval returns an expression's value. It may await, and use the page's state,
// the timeline's scene, and $ for a query of the document.
func eval[T any](p *page, expression string) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](`(async () => {
		const {state} = await import("./state.js"), {scene} = await import("./timeline.js");
		const $ = (selector) => document.querySelector(selector);
		return `+expression+`})()`, chromedp.EvalAwaitPromise))
	if err != nil {
		p.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (p *page) until(format string, args ...any) {
	p.Helper()
	condition := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(patience); !eval[bool](p, "Boolean("+condition+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("never true: %s\n%s", condition, eval[string](p, `location.hash + "\n" + document.body.innerText.slice(0, 3000)`))
		}
	}
}

// ready waits until the timeline has been drawn from the answer for the present view.
func (p *page) ready() {
	p.Helper()
	p.until(`state.account && $("#timeline canvas").ariaBusy === "false" && await new Promise((done) => requestAnimationFrame(done))`)
}

func (p *page) shows(selector string, texts ...string) {
	p.Helper()
	for _, text := range texts {
		p.until(`$(%q)?.textContent.includes(%q)`, selector, text)
	}
}

func (p *page) keys(keys string) { p.Helper(); p.do(chromedp.KeyEvent(keys)) }

// search presses / and types. Unlike a keyboard, chromedp types a character
// even if the page has taken its key, so that one is deleted.
func (p *page) search(keys string) { p.Helper(); p.keys("/" + kb.Backspace + keys) }

func (p *page) wheel(at point, pixels float64, modifiers int64) {
	p.Helper()
	// Chromium wants both deltas, and a zero would be left out.
	p.mouse(input.DispatchMouseEventParams{Type: "mouseWheel", X: at.X, Y: at.Y, DeltaX: 1e-9, DeltaY: pixels, Modifiers: modifiers})
}

type point struct{ X, Y float64 }

func (p *page) clickAt(at point) { p.Helper(); p.do(chromedp.MouseClickXY(at.X, at.Y)) }

func (p *page) click(selector string) {
	p.Helper()
	p.until("$(%q)", selector)
	p.clickAt(eval[point](p, fmt.Sprintf(`((r) => ({X: r.x + r.width / 2, Y: r.y + r.height / 2}))($(%q).getBoundingClientRect())`, selector)))
}

// at returns the point of a time at a depth of a lane.
func (p *page) at(lane, depth int, time int64) point {
	p.Helper()
	p.ready()
	return eval[point](p, fmt.Sprintf(`((r, row) => ({
		X: r.x + r.width * (%d - state.view.start) / (state.view.end - state.view.start),
		Y: r.y + scene.shift + scene.lanes.find((l) => l.index === %d).top + row.TITLE + (%d + 0.5) * row.ROW,
	}))($("#timeline").getBoundingClientRect(), await import("./geometry.js"))`, time, lane, depth))
}

func (p *page) mouse(event input.DispatchMouseEventParams) {
	p.Helper()
	if _, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, event); err != nil {
		p.Fatal(err)
	}
}

// The bits of input.DispatchMouseEventParams.Modifiers.
const ctrl, shift = 2, 8

func (p *page) drag(from, to point, modifiers int64) {
	p.Helper()
	for i, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseMoved", "mouseReleased"} {
		at := []point{from, to, to}[i]
		p.mouse(input.DispatchMouseEventParams{Type: kind, X: at.X, Y: at.Y, Button: "left", Buttons: []int64{1, 1, 0}[i], ClickCount: 1, Modifiers: modifiers})
	}
}

// colors counts the colours in a short stretch of the timeline to the right of a point.
func (p *page) colors(at point) int {
	p.Helper()
	return eval[int](p, fmt.Sprintf(`((copy, canvas) => {
		copy.drawImage(canvas, -Math.round(%f), Math.round(canvas.getBoundingClientRect().y - %f));
		return new Set(new Uint32Array(copy.getImageData(0, 0, 16, 1).data.buffer)).size;
	})(new OffscreenCanvas(16, 1).getContext("2d"), $("#timeline canvas"))`, at.X, at.Y))
}
