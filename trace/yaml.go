package trace

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/contrail/contrail/records"
)

type yamlLog struct {
	Header *struct {
		Version     uint16
		Type        records.LogType
		ConstantTSC bool    `yaml:"constant-tsc"`
		NonstopTSC  bool    `yaml:"nonstop-tsc"`
		Frequency   *uint64 `yaml:"cycle-frequency"`
	}
	Records []yaml.Node
}

type yamlRecord struct {
	Type     uint16
	ID       uint32 `yaml:"func-id"`
	Function string
	Args     []uint64
	CPU      uint16
	Thread   uint32
	Process  uint32
	Kind     string
	TSC      *uint64
	Data     string
}

// indexYAML reads what `convert -f yaml` writes.
func (t *Trace) indexYAML(s *source) ([]Block, error) {
	// Without this, a large file of some other kind would be parsed to its end.
	// Dropping zeros lets UTF-16 pass.
	if head := s.data[:min(len(s.data), peekSize)]; !hasYAMLKey(bytes.ReplaceAll(head, []byte{0}, nil)) {
		return nil, records.ErrForeign
	}
	var log yamlLog
	if err := yaml.Unmarshal(s.data, &log); err != nil {
		return nil, err
	}
	h := log.Header
	if h == nil || h.Frequency == nil {
		return nil, fmt.Errorf("%w: a YAML trace needs a header with a cycle-frequency", records.ErrForeign)
	}
	if h.Version > records.MaxFDRVersion {
		return nil, fmt.Errorf("version %d is %w (up to %d); update Contrail", h.Version, records.ErrNewer, records.MaxFDRVersion)
	}
	t.Header = records.Header{Version: h.Version, Type: h.Type, ConstantTSC: h.ConstantTSC, NonstopTSC: h.NonstopTSC, Frequency: *h.Frequency}
	l := t.newFlatLog(s)
	for i := range log.Records {
		var r yamlRecord
		err := log.Records[i].Decode(&r)
		if err == nil {
			err = l.addYAML(&r)
		}
		if err != nil {
			t.Lacks.addDamage(s.name, fmt.Errorf("line %d: %w", log.Records[i].Line, err))
		}
	}
	return l.blocks(), nil
}

func hasYAMLKey(head []byte) bool {
	return bytes.Contains(head, []byte("cycle-frequency")) || bytes.Contains(head, []byte("func-id"))
}

func (l *flatLog) addYAML(r *yamlRecord) error {
	kind := RecordKind(slices.Index(recordKindNames[:], r.Kind))
	switch {
	case kind > TypedEvent:
		return fmt.Errorf("kind %q is none of %s", r.Kind, strings.Join(recordKindNames[:TypedEvent+1], ", "))
	case r.TSC == nil:
		return errors.New("the record has no tsc")
	case r.ID > records.MaxFuncID:
		return fmt.Errorf("func-id %d is above %d", r.ID, records.MaxFuncID)
	case kind == CustomEvent:
		l.at(r.Process, r.Thread, r.CPU, *r.TSC, 0)
		l.add(records.CustomEvent{TSC: *r.TSC, CPU: r.CPU, Data: []byte(r.Data)})
		return nil
	case kind == TypedEvent:
		l.at(r.Process, r.Thread, r.CPU, *r.TSC, 0)
		l.add(records.TypedEvent{Type: r.Type, Data: []byte(r.Data)})
		return nil
	}
	l.function(r.Process, r.Thread, r.CPU, *r.TSC, records.FunctionKind(kind), r.ID)
	for _, arg := range r.Args {
		l.add(records.CallArg{Value: arg})
	}
	if number := strconv.Itoa(int(r.ID)); r.Function != "" && strings.TrimPrefix(r.Function, "#") != number {
		l.trace.functions[r.ID] = Function{ID: r.ID, Name: r.Function}
	}
	return nil
}
