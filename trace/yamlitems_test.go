package trace

import (
	"reflect"
	"testing"

	"go.yaml.in/yaml/v3"
)

// FuzzPlainYAML checks that the shortcut reads a record as the library does.
func FuzzPlainYAML(f *testing.F) {
	f.Add("  - { type: 0, func-id: 1, function: 'f(a, b)', cpu: 1, thread: 7, process: 3, kind: function-enter, tsc: 100, data: '' }\n")
	f.Add("- { func-id: 010, function: main.f, data: 'it''s' }")
	f.Add("- { function: null, data: 1.50 }")
	f.Fuzz(func(t *testing.T, item string) {
		var got yamlRecord
		var want []yamlRecord
		// The library refuses a key that stands twice, where the shortcut takes the last.
		if got.parsePlain(item) && yaml.Unmarshal([]byte(item), &want) == nil && !reflect.DeepEqual([]yamlRecord{got}, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
