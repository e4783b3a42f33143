package export

import (
	"encoding/hex"
	"fmt"
)

// These types are the part of OTLP's ExportTraceServiceRequest that Contrail fills
// in. Their tags give its JSON form, and protobuf.go its binary one.

type request struct {
	ResourceSpans []resourceSpans `json:"resourceSpans"`
}

type resourceSpans struct {
	Resource struct {
		Attributes []attribute `json:"attributes"`
	} `json:"resource"`
	ScopeSpans []scopeSpans `json:"scopeSpans"`
}

type scopeSpans struct {
	Scope struct {
		Name string `json:"name"`
	} `json:"scope"`
	Spans []*span `json:"spans"`
}

type span struct {
	TraceID           traceID     `json:"traceId"`
	SpanID            spanID      `json:"spanId"`
	TraceState        string      `json:"traceState,omitempty"`
	ParentSpanID      spanID      `json:"parentSpanId,omitzero"`
	Flags             uint32      `json:"flags"`
	Name              string      `json:"name"`
	Kind              uint64      `json:"kind"`
	Start             uint64      `json:"startTimeUnixNano,string"`
	End               uint64      `json:"endTimeUnixNano,string"`
	Attributes        []attribute `json:"attributes"`
	DroppedAttributes uint64      `json:"droppedAttributesCount,omitempty"`
	Events            []event     `json:"events,omitempty"`
	DroppedEvents     uint64      `json:"droppedEventsCount,omitempty"`
	Status            status      `json:"status,omitzero"`
}

// Values of a span's fields.
const (
	kindInternal = 1
	statusError  = 2

	flagSampled      = 0x001
	flagKnowsRemote  = 0x100
	flagRemoteParent = 0x200
)

type status struct {
	Message string `json:"message"`
	Code    uint64 `json:"code"`
}

type event struct {
	Time       uint64      `json:"timeUnixNano,string"`
	Name       string      `json:"name"`
	Attributes []attribute `json:"attributes,omitempty"`
}

type attribute struct {
	Key   string `json:"key"`
	Value value  `json:"value"`
}

// A value has one of its fields set.
type value struct {
	String *string `json:"stringValue,omitempty"`
	Bool   *bool   `json:"boolValue,omitempty"`
	Int    *int64  `json:"intValue,omitempty,string"`
	Array  *array  `json:"arrayValue,omitempty"`
}

type array struct {
	Values []value `json:"values"`
}

type (
	traceID [16]byte
	spanID  [8]byte
)

func (id traceID) MarshalText() ([]byte, error)     { return hex.AppendEncode(nil, id[:]), nil }
func (id spanID) MarshalText() ([]byte, error)      { return hex.AppendEncode(nil, id[:]), nil }
func (id *traceID) UnmarshalText(text []byte) error { return decodeID(id[:], text) }
func (id *spanID) UnmarshalText(text []byte) error  { return decodeID(id[:], text) }

func decodeID(id, text []byte) error {
	if len(text) != 2*len(id) {
		return fmt.Errorf("an id has %d digits, want %d", len(text), 2*len(id))
	}
	_, err := hex.Decode(id, text)
	return err
}

func newRequest(resource []attribute, spans []*span) *request {
	scope := scopeSpans{Spans: spans}
	scope.Scope.Name = "github.com/contrail/contrail"
	r := resourceSpans{ScopeSpans: []scopeSpans{scope}}
	r.Resource.Attributes = resource
	return &request{[]resourceSpans{r}}
}
