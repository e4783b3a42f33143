package display

import (
	"strconv"

	"github.com/contrail/contrail/trace"
)

// EventName returns an event's name or a tag's key, and makes one up for XRay's events, which have none.
func EventName(e trace.Event) string {
	switch {
	case e.Kind == trace.EventTyped:
		return "typed event " + strconv.Itoa(int(e.Type))
	case e.Name == "" && e.Kind != trace.EventTag:
		return "event"
	}
	return e.Name
}
