package viewer

import (
	"slices"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// A mark is an event or a tag. On the timeline it stands for Count that are too close to tell apart.
type mark struct {
	At    int64  `json:"at"`
	Lane  int    `json:"lane"`
	Seq   int    `json:"seq"`
	Tag   bool   `json:"tag"`
	Name  string `json:"name"`
	Data  string `json:"data"`
	Count int    `json:"count"`
}

// mark cuts the texts of one of the lane's events to a length.
func (l *lane) mark(e *event, length int) mark {
	return mark{e.at, l.goroutine.Index, e.owner, e.Kind == trace.EventTag, text(display.EventName(e.Event), length), text(e.Data, length), 1}
}

// marks returns those to draw in a view, in which a pixel is so many ticks wide.
func (l *lane) marks(view span, pixel float64) []mark {
	const markWidth, markText = 8, 100
	marks := []mark{}
	for i := range l.events {
		switch e, n := &l.events[i], len(marks); {
		case e.at < view.Start || e.at > view.End:
		case n > 0 && float64(e.at-marks[n-1].At) < markWidth*pixel:
			marks[n-1].Count++
		default:
			marks = append(marks, l.mark(e, markText))
		}
	}
	return marks
}

// addMarks fills in the marks of a call whose callers are known.
func (d *details) addMarks(l *lane) {
	d.Marks, d.Inherited = []mark{}, []mark{}
	var inherited []*event
	for i := range l.events {
		e := &l.events[i]
		isTag := e.Kind == trace.EventTag
		if d.Call.holds(e.owner) {
			// Its own tags say which request it is, so its events must not crowd them out.
			if d.MarkCount++; len(d.Marks) < listed || isTag && e.owner == d.Call.Seq && len(d.Marks) < 2*listed {
				d.Marks = append(d.Marks, l.mark(e, longText))
			}
			continue
		}
		if _, ofCaller := slices.BinarySearchFunc(d.Callers, e.owner, func(c call, seq int) int { return seq - c.Seq }); !isTag || !ofCaller {
			continue
		}
		// A worker's loop may tag itself anew for each job.
		switch old := slices.IndexFunc(inherited, func(o *event) bool { return o.owner == e.owner && o.Name == e.Name }); {
		case old < 0 && len(inherited) < listed && (!e.resumed || e.next <= d.Call.Seq):
			inherited = append(inherited, e)
		case old >= 0 && e.next <= d.Call.Seq:
			inherited[old] = e
		}
	}
	for _, e := range inherited {
		d.Inherited = append(d.Inherited, l.mark(e, longText))
	}
}
