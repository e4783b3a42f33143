package trace

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/contrail/contrail/internal/yamltext"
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
	Records yaml.Node
}

type yamlRecord struct {
	Type     uint16
	ID       uint64 `yaml:"func-id"`
	Function string
	Args     []uint64
	CPU      uint16
	Thread   uint64
	Process  uint32
	Kind     string
	TSC      uint64
	Data     string
}

// unset stands in the fields that a record must give.
const unset = math.MaxUint64

var blankRecord = yamlRecord{ID: unset, Thread: unset, TSC: unset}

// isYAML keeps a large file of some other kind from being parsed to its end.
func isYAML(data []byte) bool {
	head := bytes.ReplaceAll(data[:min(len(data), peekSize)], []byte{0}, nil) // so that UTF-16 passes
	return bytes.Contains(head, []byte("cycle-frequency")) || bytes.Contains(head, []byte("func-id"))
}

// indexYAML reads what `convert -f yaml` writes.
func (t *Trace) indexYAML(s *source) ([]Block, error) {
	l := t.newFlatLog(s)
	add := func(line int, r *yamlRecord, err error) {
		if err == nil {
			err = l.addYAML(r)
		}
		if err != nil {
			t.Lacks.addDamage(s.name, fmt.Errorf("line %d: %w", line, err))
		}
	}
	// Read one at a time, records need no tree in memory, and a damaged one costs only itself.
	var r yamlRecord
	rest := yamlItems(s.data, func(line int, item []byte) {
		add(line, &r, r.parse(item))
		t.touch(s, len(item))
	})
	var log yamlLog
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(rest))
	err := decoder.Decode(&document)
	if err == nil {
		err = yamltext.Decode(&document, &log)
	}
	if next := (yamlLog{}); err == nil && decoder.Decode(&next) == nil && next.Header != nil {
		err = errors.New("the file holds more than one YAML trace")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", records.ErrForeign, err)
	}
	h := log.Header
	if h == nil || h.Frequency == nil {
		return nil, fmt.Errorf("%w: a YAML trace needs a header with a cycle-frequency", records.ErrForeign)
	}
	if log.Records.Kind != yaml.SequenceNode && log.Records.Tag != "!!null" {
		return nil, fmt.Errorf("%w: a YAML trace needs a list of records", records.ErrForeign)
	}
	if h.Version > records.MaxFDRVersion {
		return nil, fmt.Errorf("version %d is %w (up to %d); update Contrail", h.Version, records.ErrNewer, records.MaxFDRVersion)
	}
	t.Header = records.Header{Version: h.Version, Type: h.Type, ConstantTSC: h.ConstantTSC, NonstopTSC: h.NonstopTSC, Frequency: *h.Frequency}
	for _, node := range log.Records.Content { // those in some other layout
		r = blankRecord
		add(node.Line, &r, yamltext.Decode(node, &r))
	}
	return l.blocks(), nil
}

func (l *flatLog) addYAML(r *yamlRecord) error {
	kind, id, thread := RecordKind(slices.Index(recordKindNames[:], r.Kind)), uint32(r.ID), uint32(r.Thread)
	switch {
	case kind > TypedEvent:
		return fmt.Errorf("kind %q is none of %s", r.Kind, strings.Join(recordKindNames[:TypedEvent+1], ", "))
	case r.TSC == unset:
		return errors.New("the record needs a tsc")
	case r.Thread > math.MaxUint32:
		return errors.New("the record needs a thread of up to 32 bits")
	case kind == CustomEvent:
		l.at(r.Process, thread, r.CPU, r.TSC, 0)
		l.add(records.CustomEvent{TSC: r.TSC, CPU: r.CPU, Data: []byte(r.Data)})
		return nil
	case kind == TypedEvent:
		l.at(r.Process, thread, r.CPU, r.TSC, 0)
		l.add(records.TypedEvent{Type: r.Type, Data: []byte(r.Data)})
		return nil
	case r.ID > records.MaxFuncID:
		return fmt.Errorf("the record needs a func-id of up to %d", records.MaxFuncID)
	}
	l.function(r.Process, thread, r.CPU, r.TSC, records.FunctionKind(kind), id)
	for _, arg := range r.Args {
		l.add(records.CallArg{Value: arg})
	}
	if r.Function != "" && strings.TrimPrefix(r.Function, "#") != strconv.Itoa(int(id)) && l.trace.functions[id].Name == "" {
		l.trace.functions[id] = Function{ID: id, Name: strings.Clone(r.Function)}
	}
	return nil
}
