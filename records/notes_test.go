package records_test

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/contrail/contrail/records"
)

// filledNotes returns one note of each kind with every field set, so that a
// field that the codec forgets shows.
func filledNotes() []records.Note {
	notes := []records.Note{
		&records.Info{}, &records.Functions{}, &records.Muted{}, &records.Tally{}, &records.Anchor{}, &records.Resume{},
		&records.Return{}, &records.EntryOnly{}, &records.ExitOnly{}, &records.Event{}, &records.Tag{},
	}
	n := 0
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			fill(v.Index(0))
			fill(v.Index(1))
		case reflect.String:
			v.SetString(strings.Repeat("\x00é", n%50+1))
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Int64:
			v.SetInt(math.MaxInt64 - int64(n))
		default:
			v.SetUint(math.MaxUint64>>(64-v.Type().Bits()) - uint64(n))
		}
	}
	for _, note := range notes {
		fill(reflect.ValueOf(note).Elem())
	}
	return notes
}

func TestNotesRoundTrip(t *testing.T) {
	for _, want := range filledNotes() {
		payload := records.AppendNote(nil, want)
		if got, err := records.ParseNote(payload); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		event := records.CustomEvent{TSC: 9, CPU: 3, Data: payload}
		if got := records.AppendNoteEvent([]byte("x"), 9, 3, want); string(got) != string(event.Append([]byte("x"))) {
			t.Errorf("%T as an event is %q", want, got)
		}
		if payload[0] == records.NoteEvent || payload[0] == records.NoteTag {
			continue // their last field runs to the end
		}
		if got, err := records.ParseNote(append(payload, "a later field"...)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with a field added: got %+v, %v; want %+v", got, err, want)
		}
		for size := range payload {
			if _, err := records.ParseNote(payload[:size]); err == nil {
				t.Errorf("%T cut to %d of %d bytes is accepted", want, size, len(payload))
			}
		}
	}
}

func TestOddNotes(t *testing.T) {
	if _, err := records.ParseNote([]byte("?")); !errors.Is(err, records.ErrUnknownNote) {
		t.Errorf("unknown kind: got %v", err)
	}
	for _, payload := range []string{"N\xff\xff\xff\xff\xff\xff\xff\x7f", "B\x80\x80\x80\x80\x10", "L\x05abc"} {
		if n, err := records.ParseNote([]byte(payload)); err == nil {
			t.Errorf("%q is read as %+v", payload, n)
		}
	}
	long := strings.Repeat("k", 300)
	got, err := records.ParseNote(records.AppendNote(nil, &records.Tag{Key: long, Value: "v"}))
	if want := (&records.Tag{Key: long[:records.MaxLabel], Value: "v"}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("long key: got %+v, %v", got, err)
	}
}

func FuzzNote(f *testing.F) {
	for _, n := range filledNotes() {
		f.Add(records.AppendNote(nil, n))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		want, err := records.ParseNote(payload)
		if err != nil {
			return
		}
		if got, err := records.ParseNote(records.AppendNote(nil, want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}
