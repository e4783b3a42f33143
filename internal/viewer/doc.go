// Package viewer serves a trace to a browser. The page, in static, draws what
// this package selects, and never holds more than about a screenful.
//
// One walk cuts each goroutine into chunks of about a thousand calls. A chunk
// keeps a checkpoint from which it can be walked again, and one box for each
// depth that sums it up. The few calls that outlast their chunk are kept whole.
// To draw a range of time, chunks that are a pixel or two wide give their boxes
// and the others are walked, so the work goes by the screen's size and not by
// the trace's.
//
// JavaScript's numbers are exact only up to 2^53. So times go to the page as
// ticks from the start of the window, ids and raw ticks go as strings, and a
// call is known by its goroutine's index and its place in the order of entries.
package viewer
