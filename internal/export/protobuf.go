package export

import "google.golang.org/protobuf/encoding/protowire"

// A message is a protocol buffer in its wire form. The field numbers in this file
// are those of opentelemetry-proto's trace.proto, common.proto and trace_service.proto.
type message []byte

func (m message) bytes(field protowire.Number, b []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), b)
}

func (m message) text(field protowire.Number, s string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), s)
}

func (m message) varint(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) fixed64(field protowire.Number, v uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), v)
}

func repeated[T interface{ encode() message }](m message, field protowire.Number, list []T) message {
	for _, item := range list {
		m = m.bytes(field, item.encode())
	}
	return m
}

func (r *request) encode() message { return repeated(nil, 1, r.ResourceSpans) }

func (r resourceSpans) encode() message {
	return repeated(message{}.bytes(1, repeated(nil, 1, r.Resource.Attributes)), 2, r.ScopeSpans)
}

func (s scopeSpans) encode() message {
	return repeated(message{}.bytes(1, message{}.text(1, s.Scope.Name)), 2, s.Spans)
}

func (s *span) encode() message {
	m := make(message, 0, 512).bytes(1, s.TraceID[:]).bytes(2, s.SpanID[:]).text(3, s.TraceState)
	if s.ParentSpanID != (spanID{}) {
		m = m.bytes(4, s.ParentSpanID[:])
	}
	m = m.text(5, s.Name).varint(6, s.Kind).fixed64(7, s.Start).fixed64(8, s.End)
	m = repeated(m, 9, s.Attributes).varint(10, s.DroppedAttributes)
	m = repeated(m, 11, s.Events).varint(12, s.DroppedEvents)
	m = m.bytes(15, message{}.text(2, s.Status.Message).varint(3, s.Status.Code))
	return protowire.AppendFixed32(protowire.AppendTag(m, 16, protowire.Fixed32Type), s.Flags)
}

func (e event) encode() message {
	return repeated(message{}.fixed64(1, e.Time).text(2, e.Name), 3, e.Attributes)
}

func (a attribute) encode() message { return message{}.text(1, a.Key).bytes(2, a.Value.encode()) }

func (v value) encode() (m message) {
	switch {
	case v.String != nil:
		return m.text(1, *v.String)
	case v.Bool != nil:
		return m.varint(2, protowire.EncodeBool(*v.Bool))
	case v.Int != nil:
		return m.varint(3, uint64(*v.Int))
	case v.Array != nil:
		return m.bytes(5, repeated(nil, 1, v.Array.Values))
	}
	return m
}

// field returns the value of a field that is a number, text or a message. Either is empty if it is not
// there, or if m is no protocol buffer.
func (m message) field(want protowire.Number) (number uint64, inner message) {
	for len(m) > 0 {
		field, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			return 0, nil
		}
		_, _, tag := protowire.ConsumeTag(m)
		if field == want && kind == protowire.VarintType {
			number, _ = protowire.ConsumeVarint(m[tag:])
		} else if field == want && kind == protowire.BytesType {
			inner, _ = protowire.ConsumeBytes(m[tag:])
		}
		m = m[size:]
	}
	return number, inner
}
